#include "kernels/portable/concat.h"

#include <algorithm>

#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"
#include "kernels/portable/block_copies.h"

namespace preheat {
namespace {

Status InferConcat(const Call& call, Results& results) {
  const Tensor& first = call.input(0);
  const int64_t along = call.attributes<AxisAttributes>().axis;
  PREHEAT_TRY(CheckAxis(along, first.rank));
  TensorType& type = results.Add(first.dtype, first.shape());
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    const Tensor& part = call.input(i);
    if (part.dtype != first.dtype || part.rank != first.rank) {
      return Invalid("operand {} differs from the first in dtype or rank", i);
    }
    for (int axis = 0; axis < part.rank; ++axis) {
      int64_t& size = type.sizes[axis];
      if (axis != along && !call.Agree(part.sizes[axis], size)) {
        return Invalid("axis {} of operand {} has size {}, not {}", axis, i, part.sizes[axis], size);
      }
      size = axis == along ? SaturatingAdd(size, part.sizes[axis]) : std::max(size, part.sizes[axis]);
    }
  }
  return Ok();
}

}  // namespace

Status ConcatWith(const Call& call, CopyFunction copy) {
  const int64_t axis = call.attributes<AxisAttributes>().axis;
  int64_t start = 0;
  for (const Tensor& part : call.inputs) {
    copy(call, part, LocalTensor(call.output()).Slice(axis, start, part.sizes[axis]));
    start += part.sizes[axis];
  }
  return Ok();
}

constexpr Kernel kConcat = Kernel("concat")
                               .Attributes<AxisAttributes>("axis")
                               .Inputs(1, kMaxInputs - 1)
                               .Infer(InferConcat)
                               .Run([](const Call& call) { return ConcatWith(call, CopyPlainly); })
                               .KeepsDimOrder();

}  // namespace preheat
