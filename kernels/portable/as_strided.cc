#include "kernels/portable/as_strided.h"

#include <algorithm>

namespace preheat {
namespace {

Status InferAsStrided(const Call& call, Results& results) {
  const Tensor& x = call.input(0);
  const auto view = call.attributes<AsStridedAttributes>();
  if (x.rank != 1) return Invalid("the input must have rank 1, not {}", x.rank);
  if (!view.sizes.IsValid() || view.strides.count != view.sizes.count) {
    return Invalid("{} sizes and {} strides do not make a tensor", view.sizes.count, view.strides.count);
  }
  TensorType& type = results.Add(x.dtype, view.sizes.span());
  if (call.sizes_are_bounds) {
    for (int axis = 0; axis < type.rank; ++axis) type.sizes[axis] = std::max<int64_t>(type.sizes[axis], 0);
    return Ok();
  }
  if (!type.IsValid() || type.ElementCount() == 0) return Ok();
  int64_t last = SaturatingAdd(view.offset, 0);
  for (int axis = 0; axis < type.rank; ++axis) {
    last = SaturatingAdd(last, SaturatingMultiply(type.sizes[axis] - 1, view.strides.items[axis]));
  }
  if (last == kTooLarge) return Invalid("a stride or the offset is negative, or far too large");
  return last < x.sizes[0] ? Ok() : Invalid("the view reaches element {} of only {}", last, x.sizes[0]);
}

bool ViewAsStrided(const Call& call, ViewLayout& layout) {
  const Tensor& x = call.input(0);
  const Tensor& out = call.output();
  const auto view = call.attributes<AsStridedAttributes>();
  layout = {};
  if (out.ElementCount() == 0) return true;
  layout.offset_bytes = SaturatingMultiply(SaturatingMultiply(view.offset, x.strides[0]), ElementBytes(x.dtype));
  for (int axis = 0; axis < out.rank; ++axis) {
    layout.strides[axis] = out.sizes[axis] > 1 ? SaturatingMultiply(view.strides.items[axis], x.strides[0]) : 1;
  }
  return true;
}

}  // namespace

constexpr Kernel kAsStrided = Kernel("as_strided")
                                  .Attributes<AsStridedAttributes>("sizes:[] strides:[] offset")
                                  .Inputs(1)
                                  .Infer(InferAsStrided)
                                  .View(ViewAsStrided);

}  // namespace preheat
