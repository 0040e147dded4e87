#include "kernels/portable/stack_row.h"

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/local_tensor.h"

namespace preheat {
namespace {

Status InferStackRow(const Call& call, Results& results) {
  const Tensor& stack = call.input(0);
  const Tensor& row = call.input(1);
  const auto [index, count] = call.attributes<StackRowAttributes>();
  if (stack.dtype != row.dtype || stack.rank != row.rank + 1) {
    return Invalid("the stack must have the row's dtype, and one axis more");
  }
  results.Add(row.dtype, LocalTensor(row).InsertAxis(0, std::max<int64_t>(count, 0)).shape());
  if (call.sizes_are_bounds) return Ok();
  if (index < 0 || index >= count) return Invalid("there is no row {} among {}", index, count);
  if (index == 0) return Ok();
  if (stack.sizes[0] < index) return Invalid("row {} cannot follow a stack of {}", index, stack.sizes[0]);
  for (int axis = 0; axis < row.rank; ++axis) {
    if (row.sizes[axis] != stack.sizes[axis + 1]) {
      return Invalid("axis {} of row {} has size {}, but {} in the rows before", axis, index, row.sizes[axis],
                     stack.sizes[axis + 1]);
    }
  }
  return Ok();
}

Status RunStackRow(const Call& call) {
  const int64_t index = call.attributes<StackRowAttributes>().index;
  if (index > 0) {
    CopyElements(LocalTensor(call.input(0)).Slice(0, 0, index), LocalTensor(call.output()).Slice(0, 0, index));
  }
  CopyElements(call.input(1), LocalTensor(call.output()).Select(0, index));
  return Ok();
}

}  // namespace

constexpr Kernel kStackRow = Kernel("stack_row")
                                 .Attributes<StackRowAttributes>("index count")
                                 .Inputs(2)
                                 .Infer(InferStackRow)
                                 .Run(RunStackRow)
                                 .MayOverwriteInput(0);

}  // namespace preheat
