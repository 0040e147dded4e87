#include "kernels/cpu/conv/depthwise_conv.h"

#include <algorithm>

#include "kernels/common/tasks.h"
#include "kernels/cpu/conv/conv_loops.h"
#include "kernels/cpu/gemm/epilogue.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/partition.h"

namespace preheat {
namespace {

constexpr int64_t kWidth = kDepthwisePanelWidth;
constexpr int64_t kBlockChannels = Epilogue::kBlockCapacity / kDepthwiseOutputs / kWidth * kWidth;
constexpr int64_t kMinTaskMacs = 100'000;
constexpr int64_t kTasksPerWorker = 4;
// This bounds sizeof(DepthwiseArgs::Line), so that 32-bit and 64-bit hosts plan the same scratch.
constexpr int64_t kLineBytes = 16;

template <typename T>
Status InferDepthwise(const Call& call, Results& results) {
  const auto attributes = call.attributes<PackedConvAttributes>();
  PREHEAT_TRY(InferFloatConv(call, attributes, kGemmTypeOf<T>, results));
  const LocalTensor weight = UnpackedWeight(call, attributes.weight_sizes);
  if (weight.size(-1) != 1) return Invalid("the conv is not depthwise");
  return CheckPackedConv(call, {kGemmTypeOf<T>, kWidth}, DepthwisePacking(attributes.conv).Conv(), weight);
}

int64_t Multiplier(const Call& call, const PackedConvAttributes& attributes) {
  return DivideRoundingUp(call.output().size(-1), attributes.conv.groups);
}

template <typename T>
int64_t RepeatedBytes(const Call& call, int64_t multiplier) {
  return multiplier > 1 ? RoundUp(SaturatingMultiply(call.input(0).ElementCount() * sizeof(T), multiplier), kAlignment)
                        : 0;
}

template <typename T>
Scratch DepthwiseScratch(const Call& call) {
  const auto attributes = call.attributes<PackedConvAttributes>();
  const int64_t taps = ColumnLength(UnpackedWeight(call, attributes.weight_sizes));
  return {SaturatingAdd(RepeatedBytes<T>(call, Multiplier(call, attributes)), GemmInputBytes(call, kGemmTypeOf<T>)),
          SaturatingAdd(Epilogue::ScratchBytes(call), SaturatingMultiply(taps, kLineBytes))};
}

// The input as a GEMM reads it, with each channel repeated for each filter that reads it.
template <typename T>
LocalTensor InputByFilter(const Call& call, int64_t multiplier) {
  const LocalTensor x = GemmInput(call, kGemmTypeOf<T>, call.shared_scratch + RepeatedBytes<T>(call, multiplier));
  if (multiplier == 1) return x;
  const int64_t channels = x.size(-1);
  TensorType type = TensorType::Of(x.dtype, x.shape());
  type.sizes[type.rank - 1] *= multiplier;
  const LocalTensor repeated(type, call.shared_scratch);
  const Tensor pixels[] = {RowsOf(repeated), RowsOf(x)};
  const StridedWalk walk({&pixels[0], &pixels[1]});
  ForEachRange(call, walk.element_count(), repeated.size(-1), [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    walk.ForEachElement(begin, end, [&](const int64_t* offsets) {
      T* to = repeated.as<T>() + offsets[0];
      const T* from = x.as<T>() + offsets[1];
      for (int64_t i = 0; multiplier == 2 && i < channels; ++i) to[2 * i] = to[2 * i + 1] = from[i];
      for (int64_t i = 0; multiplier != 2 && i < channels; ++i) std::fill_n(to + i * multiplier, multiplier, from[i]);
    });
  });
  return repeated;
}

// A block has fewer channels if the taps are far apart, so that it has enough outputs to share their inputs.
int64_t MostChannels(const WindowAxis& along) {
  const int64_t gap = std::clamp<int64_t>(along.dilation, 1, kBlockChannels / kWidth);
  return kBlockChannels / gap / kWidth * kWidth;
}

// Computes one phase of a call.
template <typename T>
class Depthwise {
 public:
  using Line = typename DepthwiseArgs<T>::Line;

  Depthwise(const Call& call, const Epilogue& epilogue, const Phase& phase, const Tensor& x, const T* panels)
      : epilogue_(epilogue),
        phase_(phase),
        x_(x),
        out_(phase.OutputsOf(call.output())),
        residual_(phase.OutputsOf(epilogue.residual())),
        panels_(panels),
        line_scratch_(Epilogue::ScratchBytes(call)),
        block_channels_(std::min(out_.sizes[4], MostChannels(phase.axis(2)))),
        block_outputs_(Epilogue::kBlockCapacity / block_channels_ / kDepthwiseOutputs * kDepthwiseOutputs),
        line_blocks_(DivideRoundingUp(out_.sizes[3], block_outputs_)) {}

  void Run(const Call& call) const {
    const int64_t blocks = out_.sizes[0] * out_.sizes[1] * out_.sizes[2] * line_blocks_;
    if (blocks == 0) return;
    const int64_t work = SaturatingMultiply(out_.ElementCount(), phase_.tap_count());
    const Partition tasks{
        blocks, 1, std::clamp<int64_t>(work / kMinTaskMacs, 1, std::min(blocks, TasksWanted(call, kTasksPerWorker)))};
    call.ParallelFor(tasks.parts, [&](int64_t task, std::byte* scratch) {
      RunBlocks(tasks.Start(task), tasks.Start(task + 1), scratch);
    });
  }

 private:
  // A block is part of a line of the result.
  void RunBlocks(int64_t begin, int64_t end, std::byte* scratch) const {
    const WindowAxis& along = phase_.axis(2);
    auto* lines = reinterpret_cast<Line*>(scratch + line_scratch_);
    DepthwiseArgs<T> run{};
    run.lines = lines;
    run.line_length = x_.sizes[3];
    run.pixel_stride = x_.strides[3];
    run.taps = along.taps;
    run.stride = along.stride;
    run.dilation = along.dilation;
    run.panel_stride = PanelFloats(phase_.tap_count(), kWidth);
    for (int64_t block = begin; block < end; ++block) {
      const Pixel pixel =
          Pixel::Numbered(block / line_blocks_ * out_.sizes[3] + block % line_blocks_ * block_outputs_, out_);
      run.start = along.start + pixel.at[2] * along.stride;
      run.outputs = std::min(block_outputs_, out_.sizes[3] - pixel.at[2]);
      const Epilogue::Rows rows{run.outputs, out_.at(pixel.OffsetIn(out_)), out_.strides[3],
                                residual_.at(pixel.OffsetIn(residual_)), residual_.strides[3]};
      for (int64_t channel = 0; channel < out_.sizes[4]; channel += block_channels_) {
        run.line_count = FindLines(pixel, channel, lines);
        run.channels = std::min(block_channels_, out_.sizes[4] - channel);
        run.panels = panels_ + channel / kWidth * run.panel_stride;
        epilogue_.Block<T>(rows, channel, run.channels, scratch, [&](const Output<T>& to) {
          run.to = to;
          depthwise_(run);
        });
      }
    }
  }

  // Lists the lines under the pixel's window that are not padding, and gives their number.
  int64_t FindLines(const Pixel& pixel, int64_t channel, Line* lines) const {
    int64_t count = 0;
    phase_.ForEachLine(x_, pixel, [&](int64_t number, int64_t offset) {
      if (offset != kOutside) lines[count++] = {x_.as<T>() + offset + channel, number * phase_.axis(2).taps};
    });
    return count;
  }

  void (*depthwise_)(const DepthwiseArgs<T>&) = HostConvLoops<T>().depthwise;
  const Epilogue& epilogue_;
  const Phase& phase_;
  const Tensor& x_;
  LocalTensor out_;
  LocalTensor residual_;
  const T* panels_;
  int64_t line_scratch_;
  int64_t block_channels_;
  int64_t block_outputs_;
  int64_t line_blocks_;
};

template <typename T>
Status RunDepthwise(const Call& call) {
  if (kGemmTypeOf<T> == GemmType::kF16 && HostF16Loops() == nullptr) {
    return Failure(Code::kUnsupported, "this CPU has no arithmetic in f16");
  }
  const auto attributes = call.attributes<PackedConvAttributes>();
  const LocalTensor weight = UnpackedWeight(call, attributes.weight_sizes);
  const int spatial_rank = ActiveSpatialRank(call, weight, attributes.conv.window);
  const LocalTensor x = AsVolume(InputByFilter<T>(call, Multiplier(call, attributes)), spatial_rank);
  const Epilogue epilogue(call, attributes.conv.activation);
  const T* panels = call.input(1).as<T>();
  for (int64_t index = 0; index < Phase::Count(attributes.conv, spatial_rank); ++index) {
    const Phase phase(attributes.conv, weight, spatial_rank, index);
    Depthwise<T>(call, epilogue, phase, x, panels).Run(call);
    panels += PackedFloats(weight.sizes[0], phase.tap_count(), kWidth);
  }
  return Ok();
}

template <typename T>
constexpr Kernel DepthwiseKernel(const char* name) {
  return WithFormula(FloatGemmKernel(name)
                         .Attributes<PackedConvAttributes>(PREHEAT_PACKED_CONV_FIELDS)
                         .Infer(InferDepthwise<T>)
                         .NeedsScratch(DepthwiseScratch<T>)
                         .Run(RunDepthwise<T>)
                         .CountsMacs(FloatConvMacs));
}

}  // namespace

PackConvAttributes DepthwisePacking(const ConvAttributes& conv) {
  PackConvAttributes pack = PackConvAttributes::For(conv, kWidth);
  pack.groups = 1;
  return pack;
}

constexpr Kernel kDepthwiseConv = DepthwiseKernel<float>("depthwise_conv");
constexpr Kernel kF16DepthwiseConv = DepthwiseKernel<Float16>("f16_depthwise_conv");

}  // namespace preheat
