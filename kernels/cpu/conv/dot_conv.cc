#include "kernels/cpu/conv/dot_conv.h"

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/strided_walk.h"
#include "kernels/cpu/conv/conv_loops.h"
#include "kernels/cpu/conv/dot_loops.h"
#include "kernels/cpu/gemm/epilogue.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/im2col.h"
#include "kernels/cpu/gemm/partition.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {
namespace {

constexpr int64_t kMinTaskMacs = 100'000;
constexpr int64_t kTasksPerWorker = 4;

// The packed weights of one phase. The sizes count floats, and saturate.
struct Layout {
  Layout(const Tensor& weight, int64_t groups, const Phase& phase)
      : filters(weight.sizes[0] / groups),
        channels(weight.size(-1)),
        together(InterleavesGroups(groups, channels) ? kDotWidth / channels : 1),
        row_size(SaturatingAdd(kDotWidth, SaturatingMultiply(phase.tap_count(), together * channels))),
        size(SaturatingMultiply(DivideRoundingUp(groups, together) * filters, row_size)) {}

  int64_t filters;  // These two are for one group.
  int64_t channels;
  int64_t together;  // So many groups share their rows.
  int64_t row_size;
  int64_t size;
};

// Checks that a weight can be packed for a conv, and gives its size.
Status CountPackedFloats(const Call& call, const ConvAttributes& conv, const Tensor& weight, int64_t& floats) {
  PREHEAT_TRY(PackedConvBytes(call, {GemmType::kF32, kDotWidth}, conv, weight, floats));
  floats = 0;
  for (int64_t index = 0; index < Phase::Count(conv, weight.rank - 2); ++index)
    floats = SaturatingAdd(floats, Layout(weight, conv.groups, Phase(conv, weight, weight.rank - 2, index)).size);
  return Ok();
}

Status InferPack(const Call& call, Results& results) {
  const Tensor& weight = call.input(0);
  PREHEAT_TRY(CheckSpatialRank(weight));
  PREHEAT_TRY(CheckPackOperands(call, weight.sizes[0], kDotWidth));
  int64_t floats[1];
  PREHEAT_TRY(CountPackedFloats(call, call.attributes<PackConvAttributes>().Conv(), weight, floats[0]));
  results.Add(DType::kF32, floats);
  return Ok();
}

Status RunPack(const Call& call) {
  const ConvAttributes conv = call.attributes<PackConvAttributes>().Conv();
  const Tensor& weight = call.input(0);
  auto* packed = call.output().as<float>();
  std::fill_n(packed, call.output().sizes[0], 0.0F);
  for (int64_t index = 0; index < Phase::Count(conv, weight.rank - 2); ++index) {
    const Phase phase(conv, weight, weight.rank - 2, index);
    const Layout layout(weight, conv.groups, phase);
    for (int64_t group = 0; group < conv.groups; ++group) {
      float* row = packed + group / layout.together * layout.filters * layout.row_size +
                   group % layout.together * layout.channels;
      const LocalTensor from = phase.TapsOf(weight).Slice(0, group * layout.filters, layout.filters);
      LocalTensor to(TensorType::Of(DType::kF32, from.shape()), row + kDotWidth);
      to.own_strides[0] = layout.row_size;
      for (int axis = 1; axis <= kMaxSpatialRank; ++axis) to.own_strides[axis] *= layout.together;
      CopyElements(from, to);
      if (!call.input(1).present()) continue;
      CopyElements(LocalTensor(call.input(1)).Slice(0, group * layout.filters, layout.filters),
                   {row, DType::kF32, 1, to.sizes, to.strides});
    }
    packed += layout.size;
  }
  return Ok();
}

Status InferDot(const Call& call, Results& results) {
  const auto attributes = call.attributes<PackedConvAttributes>();
  PREHEAT_TRY(InferFloatConv(call, attributes, GemmType::kF32, results));
  int64_t floats = 0;
  PREHEAT_TRY(CountPackedFloats(call, attributes.conv, UnpackedWeight(call, attributes.weight_sizes), floats));
  return CheckPackedSize(call, DType::kF32, floats);
}

// The sums of a block of pixels go through the epilogue together. The worker scratch is the epilogue's, then those
// sums, and then the pointers of the im2col.
struct Blocks {
  explicit Blocks(const Call& call)
      : stride(RoundUp(call.output().size(-1), kDotWidth) + kDotWidth),
        pixels(std::max<int64_t>(Epilogue::kBlockCapacity / stride / kDotPixels, 1) * kDotPixels),
        sums_at(Epilogue::ScratchBytes(call)),
        pointers_at(SaturatingAdd(
            sums_at, SaturatingMultiply(std::max(Epilogue::kBlockCapacity, SaturatingMultiply(kDotPixels, stride)),
                                        sizeof(float)))) {}

  int64_t stride;
  int64_t pixels;
  int64_t sums_at;
  int64_t pointers_at;
};

// The padding stands for the channels of all groups.
int64_t ZeroBytes(const Call& call, const Tensor& weight) {
  return std::max(Im2col::ZeroBytes(weight),
                  RoundUp(SaturatingMultiply(call.input(gemm_input::kX).size(-1), sizeof(float)), kAlignment));
}

Scratch DotScratch(const Call& call) {
  const LocalTensor weight = UnpackedWeight(call, call.attributes<PackedConvAttributes>().weight_sizes);
  return {SaturatingAdd(ZeroBytes(call, weight), InputAsF32Bytes(call)),
          SaturatingAdd(Blocks(call).pointers_at, Im2col::PointerBytes(weight, kDotPixels))};
}

// Computes one phase of a call. `described` has its weights and groups.
void RunPhase(const Call& call, const Epilogue& epilogue, const Phase& phase, const Tensor& x,
              const DotArgs& described) {
  const LocalTensor out = phase.OutputsOf(call.output());
  const LocalTensor residual = phase.OutputsOf(epilogue.residual());
  const Tensor rows[] = {RowsOf(out), RowsOf(residual)};
  const StridedWalk walk({&rows[0], &rows[1]}, StridedWalk::Order::kRowMajor);
  if (walk.element_count() == 0) return;
  const Im2col im2col(x, out, phase, described.groups, call.shared_scratch);
  const Blocks blocks(call);
  const int64_t stride = described.groups == 1 && described.filters <= 4 ? described.filters : blocks.stride;
  const auto convolve = HostLoops<DotLoops>().convolve;
  const auto store_sums = HostConvLoops<float>().store_sums;
  Partition tasks{walk.element_count(), kDotPixels, 1};
  const int64_t macs = SaturatingMultiply(out.ElementCount(), phase.tap_count() * described.channels);
  tasks.parts =
      std::clamp<int64_t>(macs / kMinTaskMacs, 1, std::min(tasks.units(), TasksWanted(call, kTasksPerWorker)));
  call.ParallelFor(tasks.parts, [&](int64_t task, std::byte* scratch) {
    auto* const sums = reinterpret_cast<float*>(scratch + blocks.sums_at);
    Im2col::Cursor cursor = im2col.Seek(tasks.Start(task));
    DotArgs args = described;
    args.sum_stride = stride;
    GemmArgs patches;
    walk.ForEachRun(tasks.Start(task), tasks.Start(task + 1), blocks.pixels, [&](const int64_t* at, int64_t count) {
      for (int64_t done = 0; done < count; done += kDotPixels) {
        args.pixels = patches.m = std::min(kDotPixels, count - done);
        im2col.Point(cursor, kDotPixels, scratch + blocks.pointers_at, patches);
        args.pointers = patches.pointers;
        args.segments = patches.segments;
        args.length = patches.k;
        args.sums = sums + done * stride;
        convolve(args);
      }
      const Epilogue::Rows block{count, out.at(at[0]), walk.run_stride(0), residual.at(at[1]), walk.run_stride(1)};
      const int64_t most = Epilogue::kBlockCapacity / count / kDotWidth * kDotWidth;
      for (int64_t column = 0; column < out.size(-1); column += most) {
        const int64_t columns = std::min(most, out.size(-1) - column);
        epilogue.Block(block, column, columns, scratch, [&](const FloatOutput& to) {
          const bool is_one_run =
              stride == columns && to.stride == columns && (to.addend == nullptr || to.addend_stride == columns);
          store_sums(sums + column, stride, is_one_run ? 1 : count, is_one_run ? count * columns : columns, to);
        });
      }
    });
  });
}

Status RunDot(const Call& call) {
  const auto attributes = call.attributes<PackedConvAttributes>();
  const ConvAttributes& conv = attributes.conv;
  const LocalTensor weight = UnpackedWeight(call, attributes.weight_sizes);
  const int spatial_rank = ActiveSpatialRank(call, weight, conv.window);
  std::byte* const after_zeros = std::fill_n(call.shared_scratch, ZeroBytes(call, weight), std::byte{0});
  const LocalTensor x = AsVolume(InputAsF32(call, after_zeros), spatial_rank);
  const Epilogue epilogue(call, conv.activation);
  DotArgs args{};
  args.groups = conv.groups;
  args.weights = call.input(gemm_input::kWeight).as<float>();
  for (int64_t index = 0; index < Phase::Count(conv, spatial_rank); ++index) {
    const Phase phase(conv, weight, spatial_rank, index);
    const Layout layout(weight, conv.groups, phase);
    args.channels = layout.channels;
    args.filters = layout.filters;
    args.is_interleaved = layout.together > 1;
    args.filter_stride = layout.row_size;
    RunPhase(call, epilogue, phase, x, args);
    args.weights += layout.size;
  }
  return Ok();
}

}  // namespace

constexpr Kernel kDotConv = WithFormula(FloatGemmKernel("dot_conv")
                                            .Attributes<PackedConvAttributes>(PREHEAT_PACKED_CONV_FIELDS)
                                            .Infer(InferDot)
                                            .NeedsScratch(DotScratch)
                                            .Run(RunDot)
                                            .CountsMacs(FloatConvMacs));

constexpr Kernel kPackDotConv = PackKernel("pack_dot_conv")
                                    .Attributes<PackConvAttributes>(PREHEAT_PACK_CONV_FIELDS)
                                    .Inputs(1, 1)
                                    .Infer(InferPack)
                                    .Run(RunPack);

}  // namespace preheat
