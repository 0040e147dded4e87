#include "kernels/portable/slice_update.h"

#include "kernels/common/elements.h"
#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/strided_walk.h"
#include "kernels/portable/block_copies.h"

namespace preheat {
namespace {

Status InferSliceUpdate(const Call& call, Results& results) {
  const Tensor& x = call.input(0);
  const Tensor& update = call.input(1);
  const auto slice = call.attributes<SliceUpdateAttributes>();
  PREHEAT_TRY(CheckAxis(slice.axis, x.rank));
  if (update.dtype != x.dtype || update.rank != x.rank) return Invalid("the update differs in dtype or rank");
  results.Add(x.dtype, x.shape());
  if (call.sizes_are_bounds) return Ok();
  for (int axis = 0; axis < x.rank; ++axis) {
    if (axis != slice.axis && update.sizes[axis] != x.sizes[axis]) {
      return Invalid("axis {} of the update has size {}, not {}", axis, update.sizes[axis], x.sizes[axis]);
    }
  }
  if (slice.step <= 0) return Invalid("the step must be positive, not {}", slice.step);
  const int64_t count = update.sizes[slice.axis];
  if (count > 0 && SaturatingAdd(slice.start, SaturatingMultiply(count - 1, slice.step)) >= x.sizes[slice.axis]) {
    return Invalid("writing {} positions from position {} on is out of range for axis {}, of size {}", count,
                   slice.start, slice.axis, x.sizes[slice.axis]);
  }
  return Ok();
}

// The positions of the result that receive the update.
LocalTensor UpdatedSlice(const Call& call) {
  const auto slice = call.attributes<SliceUpdateAttributes>();
  const int64_t count = call.input(1).sizes[slice.axis];
  LocalTensor target(call.output());
  target.Slice(slice.axis, count > 0 ? slice.start : 0, count);
  if (count > 1) target.own_strides[slice.axis] *= slice.step;
  return target;
}

int64_t VisitUpdatedSlice(const Call& call, WriteVisitor* visitor) {
  if (visitor == nullptr) return call.input(1).ElementCount();
  const LocalTensor target = UpdatedSlice(call);
  const StridedWalk walk({&target});
  walk.ForEachRun([&](const int64_t* at, int64_t n) { VisitRun(target, at[0], walk.run_stride(0), n, *visitor); });
  return walk.element_count();
}

}  // namespace

Status UpdateSliceWith(const Call& call, CopyFunction copy) {
  copy(call, call.input(0), call.output());
  copy(call, call.input(1), UpdatedSlice(call));
  return Ok();
}

constexpr Kernel kSliceUpdate = Kernel("slice_update")
                                    .Attributes<SliceUpdateAttributes>("axis start step")
                                    .Inputs(2)
                                    .Infer(InferSliceUpdate)
                                    .Run([](const Call& call) { return UpdateSliceWith(call, CopyPlainly); })
                                    .UpdatesPartly(VisitUpdatedSlice)
                                    .KeepsDimOrder();

}  // namespace preheat
