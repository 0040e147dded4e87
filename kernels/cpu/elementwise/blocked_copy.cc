#include "kernels/cpu/elementwise/blocked_copy.h"

#include <cstdlib>

#include "kernels/common/local_tensor.h"
#include "kernels/common/partial_walk.h"
#include "kernels/common/shape_rules.h"
#include "kernels/cpu/elementwise/blocks.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/block_copies.h"
#include "kernels/portable/complex.h"
#include "kernels/portable/concat.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/slice_update.h"

namespace preheat {
namespace {

constexpr int64_t kBlockCapacity = 4096;

// Copies by a table of where each element of a short stretch of the result comes from. That is quicker than a call for
// each of many tiny grids. It does nothing, and gives false, unless such a stretch is dense.
bool CopyByTable(const Call& call, const StridedWalk& walk, const Tensor& from, const Tensor& to) {
  constexpr int64_t kCapacity = 512;
  constexpr int64_t kMinLength = 8;
  const int64_t bytes = ElementBytes(to.dtype);
  int64_t table[kCapacity];
  table[0] = 0;
  int64_t length = 1;
  int axes = 0;
  for (; axes < walk.rank() && walk.stride(axes, 0) == length && walk.size(axes) <= kCapacity / length; ++axes) {
    for (int64_t i = length; i < length * walk.size(axes); ++i) table[i] = table[i - length] + walk.stride(axes, 1);
    length *= walk.size(axes);
  }
  int64_t reach = 0;
  for (int axis = 0; axis < walk.rank(); ++axis) reach += std::abs(walk.stride(axis, 1)) * (walk.size(axis) - 1);
  if (length < kMinLength || reach > INT32_MAX / bytes) return false;
  const StridedWalk stretches = WalkWithout(walk, 2, (1U << axes) - 1);
  const int64_t together = stretches.run_stride(0) == length ? std::min(kCapacity / length, stretches.run_length()) : 1;
  for (int64_t i = length; i < length * together; ++i) table[i] = table[i - length] + stretches.run_stride(1);
  ForEachRange(call, stretches.element_count(), length, [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    stretches.ForEachRun(begin, end, together, [&](const int64_t* offsets, int64_t count) {
      HostLoops<CopyLoops>().gather(
          {from.at(offsets[1]), 0, to.at(offsets[0]), bytes, table, 1, bytes, count * length, bytes});
    });
  });
  return true;
}

// Copies many grids of one shape, as in a pixel shuffle or a channel shuffle. Their columns are the walk's first axis.
void CopySmallGrids(const Call& call, const StridedWalk& walk, int row_axis, const Tensor& from, const Tensor& to) {
  const int64_t bytes = ElementBytes(to.dtype);
  const auto strides = [&](int tensor) {
    return Grid{nullptr, walk.stride(row_axis, tensor), walk.run_stride(tensor)};
  };
  const GridCopy copy(strides(1), strides(0), walk.size(row_axis), walk.run_length(), bytes);
  constexpr int64_t kTinyGrid = 64;
  const bool is_tiny = walk.size(row_axis) * walk.run_length() < kTinyGrid && walk.run_stride(1) != 1;
  if (is_tiny && !copy.is_shuffle() && CopyByTable(call, walk, from, to)) return;
  const StridedWalk grids = WalkWithout(walk, 2, 1U | 1U << row_axis);
  const int64_t from_step = grids.run_stride(1) * bytes;
  const int64_t to_step = grids.run_stride(0) * bytes;
  const int64_t work = walk.size(row_axis) * walk.run_length() / 2;
  ForEachRange(call, grids.element_count(), work, [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    grids.ForEachRun(begin, end, end, [&](const int64_t* offsets, int64_t count) {
      const std::byte* source = from.at(offsets[1]);
      std::byte* target = to.at(offsets[0]);
      for (int64_t i = 0; i < count; ++i) copy(source + i * from_step, target + i * to_step);
    });
  });
}

Status RunCopy(const Call& call) {
  CopyInBlocks(call, call.input(0), call.output());
  return Ok();
}

// Two parts with one layout are the two planes of one tensor, which a single copy interleaves.
Status RunComplex(const Call& call) {
  const Tensor& real = call.input(0);
  const Tensor& imaginary = call.input(1);
  if (real.rank == kMaxRank || !SameShape(real.shape(), imaginary.shape()) ||
      !std::equal(real.strides, real.strides + real.rank, imaginary.strides)) {
    return kComplex.run(call);
  }
  const auto gap =
      static_cast<intptr_t>(reinterpret_cast<uintptr_t>(imaginary.data) - reinterpret_cast<uintptr_t>(real.data));
  LocalTensor pairs(call.output());
  pairs.dtype = real.dtype;
  for (int axis = 0; axis < pairs.rank; ++axis) pairs.own_strides[axis] *= pairs.sizes[axis] > 1 ? 2 : 0;
  CopyInBlocks(call, LocalTensor(real).InsertAxis(real.rank, 2, gap / ElementBytes(real.dtype)),
               pairs.InsertAxis(real.rank, 2, 1));
  return Ok();
}

}  // namespace

void CopyInBlocks(const Call& call, const Tensor& from, const Tensor& to) {
  const StridedWalk walk({&to, &from});
  bool same = from.data == to.data;
  for (int axis = 0; axis < walk.rank(); ++axis) same = same && walk.stride(axis, 0) == walk.stride(axis, 1);
  if (same || walk.element_count() == 0) return;
  const Blocks blocks(walk, 2, kBlockCapacity);
  for (int axis = 1; axis < walk.rank() && walk.rank() > 2; ++axis) {
    if (walk.stride(axis, 0) == blocks.row_stride(0) && walk.size(axis) * walk.run_length() <= kBlockCapacity) {
      return CopySmallGrids(call, walk, axis, from, to);
    }
  }
  blocks.ForEach(call, [&](const auto& block) {
    CopyGrid({from.at(block.offsets[1]), blocks.row_stride(1), blocks.column_stride(1)},
             {to.at(block.offsets[0]), blocks.row_stride(0), blocks.column_stride(0)}, block.rows, block.columns,
             ElementBytes(to.dtype));
  });
}

constexpr Kernel kBlockedCopy = Kernel("blocked_copy")
                                    .Replaces(kCopy)
                                    .Inputs(1)
                                    .Infer(InferAsReplaced)
                                    .Run(RunCopy)
                                    .KeepsDimOrder()
                                    .UpdatesPartly(WritesNothing);

constexpr Kernel kBlockedComplex =
    Kernel("blocked_complex").Replaces(kComplex).Inputs(2).Infer(InferAsReplaced).Run(RunComplex).Elementwise();

constexpr Kernel kBlockedConcat = Kernel("blocked_concat")
                                      .Replaces(kConcat)
                                      .Attributes<AxisAttributes>("axis")
                                      .Inputs(1, kMaxInputs - 1)
                                      .Infer(InferAsReplaced)
                                      .Run([](const Call& call) { return ConcatWith(call, CopyInBlocks); })
                                      .KeepsDimOrder();

constexpr Kernel kBlockedPad = Kernel("blocked_pad")
                                   .Replaces(kPad)
                                   .Attributes<PadAttributes>(PREHEAT_PAD_FIELDS)
                                   .Inputs(1, 1)
                                   .Infer(InferAsReplaced)
                                   .Run([](const Call& call) { return PadWith(call, CopyInBlocks); })
                                   .KeepsDimOrder();

constexpr Kernel kBlockedSliceUpdate = Kernel("blocked_slice_update")
                                           .Replaces(kSliceUpdate)
                                           .Attributes<SliceUpdateAttributes>("axis start step")
                                           .Inputs(2)
                                           .Infer(InferAsReplaced)
                                           .Run([](const Call& call) { return UpdateSliceWith(call, CopyInBlocks); })
                                           .UpdatesPartly([](const Call& call, WriteVisitor* visitor) {
                                             return kSliceUpdate.partial_update(call, visitor);
                                           })
                                           .KeepsDimOrder();

}  // namespace preheat
