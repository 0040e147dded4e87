#include <algorithm>
#include <cstring>

#include "kernels/common/tasks.h"
#include "kernels/cpu/conv/int8_conv.h"
#include "kernels/cpu/gemm/conv_geometry.h"
#include "kernels/cpu/gemm/epilogue.h"

namespace preheat {
namespace {

class Convolution {
 public:
  // `padding` is a pixel of zero points.
  Convolution(const Call& call, const Int8DepthwiseAttributes& attributes, const int8_t* padding)
      : attributes_(attributes),
        microkernel_(FindInt8Depthwise(attributes.tile)),
        spatial_rank_(ActiveSpatialRank(call, attributes.Weight(call.input(0).rank), attributes.quantized.conv.window)),
        phase_(attributes.quantized.conv, attributes.Weight(call.input(0).rank), spatial_rank_, 0),
        x_(AsVolume(call.input(0), spatial_rank_)),
        out_(AsVolume(call.output(), spatial_rank_)),
        panels_(call.input(1).as<std::byte>()),
        padding_(padding) {}

  void Run(const Call& call) const {
    const int64_t length = out_.sizes[3];
    ForEachRange(call, Pixel::CountIn(out_), out_.sizes[4], [&](int64_t begin, int64_t end, std::byte*) {
      while (begin < end) {
        const Pixel first = Pixel::Numbered(begin, out_);
        const int64_t count = std::min(end - begin, length - first.at[2]);
        RunLine(first, count);
        begin += count;
      }
    });
  }

 private:
  // Outputs whose windows lie within the image make one run. Any other is a run of its own.
  void RunLine(const Pixel& first, int64_t count) const {
    const WindowAxis& deep = phase_.axis(0);
    const WindowAxis& down = phase_.axis(1);
    const WindowAxis& along = phase_.axis(2);
    const int8_t* taps[kMaxInt8DepthwiseTaps];
    Int8DepthwiseRun run{attributes_.tile,
                         taps,
                         along.stride * x_.strides[3],
                         0,
                         out_.sizes[4],
                         panels_,
                         out_.as<int8_t>() + first.OffsetIn(out_),
                         out_.strides[3],
                         attributes_.quantized.result};
    const int8_t* image = x_.as<int8_t>() + first.batch * x_.strides[0];
    for (int64_t output = first.at[2], end = output + count; output < end; output += run.outputs) {
      bool is_clear = true;
      const int8_t** tap = taps;
      for (int64_t i = 0; i < deep.taps; ++i) {
        const int64_t z = deep.Position(first.at[0], i);
        for (int64_t j = 0; j < down.taps; ++j) {
          const int64_t y = down.Position(first.at[1], j);
          const int64_t length = Within(z, x_.sizes[1]) && Within(y, x_.sizes[2]) ? x_.sizes[3] : 0;
          for (int64_t k = 0; k < along.taps; ++k) {
            const int64_t position = along.Position(output, k);
            const bool inside = Within(position, length);
            *tap++ = inside ? image + z * x_.strides[1] + y * x_.strides[2] + position * x_.strides[3] : padding_;
            is_clear = is_clear && inside;
          }
        }
      }
      std::fill(tap, taps + attributes_.tile.taps, taps[0]);  // Their weights are 0.
      const int64_t room = x_.sizes[3] - along.Position(output, along.taps - 1);
      run.outputs = is_clear ? std::min(DivideRoundingUp(room, along.stride), end - output) : 1;
      microkernel_(run);
      run.out += run.outputs * run.out_stride;
    }
  }

  const Int8DepthwiseAttributes& attributes_;
  Int8Depthwise microkernel_;
  int spatial_rank_;
  Phase phase_;
  LocalTensor x_;
  LocalTensor out_;
  const std::byte* panels_;
  const int8_t* padding_;
};

Scratch DepthwiseScratch(const Call& call) { return {call.output().size(-1), 0}; }

Status RunDepthwise(const Call& call) {
  PREHEAT_TRY(CheckInt8PanelAlignment(call.input(1)));
  const auto attributes = call.attributes<Int8DepthwiseAttributes>();
  std::memset(call.shared_scratch, static_cast<int>(attributes.quantized.input_zero_point), call.output().size(-1));
  Convolution(call, attributes, reinterpret_cast<const int8_t*>(call.shared_scratch)).Run(call);
  return Ok();
}

}  // namespace

constexpr Kernel kInt8Depthwise = Kernel("int8_depthwise")
                                      .Attributes<Int8DepthwiseAttributes>(PREHEAT_INT8_DEPTHWISE_FIELDS)
                                      .Inputs(2)
                                      .Infer(InferPackedInt8<Int8DepthwiseAttributes>)
                                      .NeedsScratch(DepthwiseScratch)
                                      .NeedsUnitAxis(LastAxisOfEach)
                                      .Run(RunDepthwise)
                                      .CountsMacs(Int8FilterLength<Int8DepthwiseAttributes>);

}  // namespace preheat
