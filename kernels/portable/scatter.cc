#include "kernels/portable/scatter.h"

#include "kernels/common/elements.h"
#include "kernels/common/ordering.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/strided_walk.h"
#include "kernels/common/wrapping.h"

namespace preheat {
namespace {

Selection SelectionOf(const Call& call) { return {call, call.attributes<ScatterAttributes>().indexing, 2}; }

Status InferScatter(const Call& call, Results& results) {
  const Tensor& x = call.input(0);
  const Tensor& values = call.input(1);
  const auto scatter = call.attributes<ScatterAttributes>();
  if (!InRange(scatter.op, ScatterOp::kMaximum)) return Invalid("there is no scatter operation {}", scatter.op);
  if (scatter.op != ScatterOp::kReplace && !IsReal(x.dtype)) return Invalid("complex values can only be replaced");
  TensorType selection;
  PREHEAT_TRY(SelectionOf(call).Infer(selection));
  results.Add(x.dtype, x.shape());
  if (scatter.indexing.per_element == 0 || values.rank == 0) {
    return CheckBroadcastsTo(call, 1, x.dtype, selection.shape());
  }
  if (values.dtype != x.dtype || values.rank != x.rank) return Invalid("the values differ in dtype or rank");
  for (int axis = 0; axis < x.rank && !call.sizes_are_bounds && selection.ElementCount() != 0; ++axis) {
    if (values.sizes[axis] < selection.sizes[axis]) {
      return Invalid("axis {} has {} indices, but only {} values", axis, selection.sizes[axis], values.sizes[axis]);
    }
  }
  return Ok();
}

Scratch ScatterScratch(const Call& call) { return SelectionOf(call).ScratchNeed(); }

template <typename Working>
Working Combine(ScatterOp op, Working old, Working value) {
  if (op == ScatterOp::kAdd) return WrappingAdd(old, value);
  if (op == ScatterOp::kMultiply) return WrappingMultiply(old, value);
  return op == ScatterOp::kMinimum ? Minimum(old, value) : Maximum(old, value);
}

// Combines up to kRunCapacity values with the old elements of the result, which must all be different ones.
template <typename Working>
void CombineRun(ScatterOp op, const StridedWalk& walk, const Tensor& values, int64_t from, const Tensor& out,
                int64_t to, int64_t length) {
  Working old[kRunCapacity];
  Working run[kRunCapacity];
  LoadRun(out, to, walk.run_stride(0), length, old);
  LoadRun(values, from, walk.run_stride(1), length, run);
  for (int64_t i = 0; i < length; ++i) run[i] = Combine(op, old[i], run[i]);
  StoreRun(run, length, out, to, walk.run_stride(0));
}

// If an index is out of range, nothing is visited, since the kernel then fails before it writes.
int64_t VisitSelection(const Call& call, WriteVisitor* visitor) {
  TensorType selection;
  if (visitor == nullptr) return SelectionOf(call).Infer(selection).ok() ? selection.ElementCount() : kTooLarge;
  LocalTensor base;
  LocalTensor offsets;
  if (!SelectionOf(call).Resolve(call.output(), base, offsets).ok()) return 0;
  const StridedWalk walk({&base, &offsets}, StridedWalk::Order::kRowMajor);
  const int64_t max_length = walk.run_stride(1) != 0 ? 1 : walk.run_length();
  walk.ForEachRun(0, walk.element_count(), max_length, [&](const int64_t* at, int64_t length) {
    VisitRun(base, at[0] + offsets.as<int64_t>()[at[1]], walk.run_stride(0), length, *visitor);
  });
  return walk.element_count();
}

Status RunScatter(const Call& call) {
  const Tensor& values = call.input(1);
  const Tensor& out = call.output();
  const ScatterOp op = call.attributes<ScatterAttributes>().op;
  LocalTensor base;
  LocalTensor offsets;
  PREHEAT_TRY(SelectionOf(call).Resolve(out, base, offsets));
  CopyElements(call.input(0), out);

  const StridedWalk walk({&base, &values, &offsets}, StridedWalk::Order::kRowMajor);
  const int64_t max_length = walk.run_stride(2) != 0 ? 1 : op == ScatterOp::kReplace ? walk.run_length() : kRunCapacity;
  const auto combine_run = WithWorkingType(out.dtype, [](auto zero) { return &CombineRun<decltype(zero)>; });
  walk.ForEachRun(0, walk.element_count(), max_length, [&](const int64_t* at, int64_t length) {
    const int64_t to = at[0] + offsets.as<int64_t>()[at[2]];
    if (op != ScatterOp::kReplace) return combine_run(op, walk, values, at[1], out, to, length);
    CopyRun(values.at(at[1]), walk.run_stride(1), out.at(to), walk.run_stride(0), length, ElementBytes(out.dtype));
  });
  return Ok();
}

}  // namespace

constexpr Kernel kScatter = Kernel("scatter")
                                .Attributes<ScatterAttributes>(PREHEAT_SCATTER_FIELDS)
                                .Inputs(3, kMaxRank - 1)
                                .Infer(InferScatter)
                                .NeedsScratch(ScatterScratch)
                                .Run(RunScatter)
                                .CanFail()
                                .UpdatesPartly(VisitSelection)
                                .KeepsDimOrder();

}  // namespace preheat
