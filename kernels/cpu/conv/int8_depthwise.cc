#include "kernels/cpu/conv/int8_depthwise.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/tasks.h"

namespace preheat {
namespace {

class Convolution {
 public:
  // `padding` is a pixel of zero points.
  Convolution(const Call& call, const Int8DepthwiseAttributes& attributes, const Int8DepthwiseMicrokernel& microkernel,
              const int8_t* padding)
      : attributes_(attributes),
        microkernel_(microkernel),
        spatial_rank_(
            ActiveSpatialRank(call, UnpackedWeight(call, attributes.weight_sizes), attributes.quantized.conv.window)),
        phase_(attributes.quantized.conv, UnpackedWeight(call, attributes.weight_sizes), spatial_rank_, 0),
        x_(AsVolume(call.input(0), spatial_rank_)),
        out_(AsVolume(call.output(), spatial_rank_)),
        panels_(call.input(gemm_input::kWeight).as<std::byte>()),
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
    const WindowAxis& along = phase_.axis(2);
    const int8_t* taps[kMaxInt8DepthwiseTaps];
    Int8DepthwiseArgs run{taps,
                          attributes_.tile.taps,
                          along.stride * x_.strides[3],
                          0,
                          out_.sizes[4],
                          panels_,
                          {out_.as<int8_t>() + first.OffsetIn(out_), out_.strides[3], attributes_.quantized.result}};
    for (int64_t output = first.at[2], end = output + count; output < end; output += run.outputs) {
      bool is_clear = true;
      const int8_t** tap = taps;
      phase_.ForEachLine(x_, first, [&](int64_t /*number*/, int64_t offset) {
        for (int64_t i = 0; i < along.taps; ++i) {
          const int64_t position = along.Position(output, i);
          const bool inside = offset != kOutside && Within(position, x_.sizes[3]);
          *tap++ = inside ? x_.as<int8_t>() + offset + position * x_.strides[3] : padding_;
          is_clear = is_clear && inside;
        }
      });
      std::fill(tap, taps + attributes_.tile.taps, taps[0]);  // The extra taps have weights of 0.
      const int64_t room = x_.sizes[3] - along.Position(output, along.taps - 1);
      run.outputs = is_clear ? std::min(DivideRoundingUp(room, along.stride), end - output) : 1;
      microkernel_.convolve(run);
      run.out.data += run.outputs * run.out.stride;
    }
  }

  const Int8DepthwiseAttributes& attributes_;
  const Int8DepthwiseMicrokernel& microkernel_;
  int spatial_rank_;
  Phase phase_;
  LocalTensor x_;
  LocalTensor out_;
  const std::byte* panels_;
  const int8_t* padding_;
};

Scratch DepthwiseScratch(const Call& call) { return {call.output().size(-1), 0}; }

int64_t TapCount(const Call& call) {
  return ColumnLength(UnpackedWeight(call, call.attributes<Int8DepthwiseAttributes>().weight_sizes));
}

Status RunDepthwise(const Call& call) {
  const auto attributes = call.attributes<Int8DepthwiseAttributes>();
  const Int8DepthwiseMicrokernel* microkernel = FindInt8Depthwise(HostCpuFeatures(), attributes.tile);
  if (microkernel == nullptr) {
    return Failure(Code::kUnsupported, "this CPU has no depthwise microkernel for {} channels and {} taps",
                   attributes.tile.channels, attributes.tile.taps);
  }
  if (reinterpret_cast<uintptr_t>(call.input(gemm_input::kWeight).data) % kAlignment != 0) {
    return Failure(Code::kInvalidModel, "packed weights are not aligned");
  }
  std::memset(call.shared_scratch, static_cast<int>(attributes.quantized.input_zero_point), call.output().size(-1));
  Convolution(call, attributes, *microkernel, reinterpret_cast<const int8_t*>(call.shared_scratch)).Run(call);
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
                                      .CountsMacs(TapCount);

}  // namespace preheat
