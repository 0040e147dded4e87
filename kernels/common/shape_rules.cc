#include "kernels/common/shape_rules.h"

#include <algorithm>

namespace preheat {

Status InferSame(const Call& call, Results& results) {
  results.Add(call.input(0).dtype, call.input(0).shape());
  return Ok();
}

Status CheckAxis(int64_t axis, int rank) {
  return axis >= 0 && axis < rank ? Ok() : Invalid("there is no axis {} in a tensor of rank {}", axis, rank);
}

Status BroadcastWith(const Call& call, Span<const int64_t> other, TensorType& type) {
  const int other_rank = static_cast<int>(other.size());
  if (other_rank > type.rank) {
    std::copy_backward(type.sizes, type.sizes + type.rank, type.sizes + other_rank);
    std::fill_n(type.sizes, other_rank - type.rank, 1);
    type.rank = other_rank;
  }
  for (int i = 0; i < other_rank; ++i) {
    const int axis = type.rank - other_rank + i;
    int64_t& size = type.sizes[axis];
    if (other[i] == 1) continue;
    if (size != 1 && !call.Agree(size, other[i])) {
      return Invalid("sizes {} and {} do not broadcast along axis {}", size, other[i], axis);
    }
    size = size == 1 ? other[i] : std::max(size, other[i]);
  }
  return Ok();
}

Status AddBroadcastResult(const Call& call, DType dtype, Results& results) {
  TensorType& type = results.Add(dtype);
  for (const Tensor& input : call.inputs) PREHEAT_TRY(BroadcastWith(call, input.shape(), type));
  return Ok();
}

Status CheckBroadcastsTo(const Call& call, size_t input, DType dtype, Span<const int64_t> shape) {
  const Tensor& tensor = call.input(input);
  if (!tensor.present()) return Ok();
  if (tensor.dtype != dtype) return Invalid("operand {} has the wrong dtype", input);
  const int extra = static_cast<int>(shape.size()) - tensor.rank;
  if (extra < 0) return Invalid("operand {} has rank {}, more than {}", input, tensor.rank, shape.size());
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.sizes[axis] != 1 && !call.Agree(tensor.sizes[axis], shape[extra + axis])) {
      return Invalid("axis {} of operand {} has size {}, which does not broadcast to {}", axis, input,
                     tensor.sizes[axis], shape[extra + axis]);
    }
  }
  return Ok();
}

int LastAxisOfEach(const Call& call, size_t operand) {
  const int rank = operand < call.inputs.size() ? call.inputs[operand].rank : call.output().rank;
  return rank > 0 ? rank - 1 : kAnyAxis;
}

int LastAxisOfResult(const Call& call, size_t operand) {
  return operand < call.inputs.size() ? kAnyAxis : call.output().rank - 1;
}

}  // namespace preheat
