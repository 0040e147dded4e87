#include "kernels/portable/views.h"

#include <algorithm>

#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"

namespace preheat {
namespace {

Status CheckList(const IntList& list) {
  return list.IsValid() ? Ok() : Failure(Code::kUnsupported, "rank {} is beyond the limit of {}", list.count, kMaxRank);
}

bool LayOut(const Tensor& view, int64_t offset, ViewLayout& layout) {
  std::copy_n(view.strides, view.rank, layout.strides);
  layout.offset_bytes = offset * ElementBytes(view.dtype);
  return true;
}

Status InferReshape(const Call& call, Results& results) {
  const IntList sizes = call.attributes<ReshapeAttributes>().sizes;
  PREHEAT_TRY(CheckList(sizes));
  TensorType& type = results.Add(call.input(0).dtype, sizes.span());
  const int64_t count = call.input(0).ElementCount();
  int64_t* inferred = std::find(type.sizes, type.sizes + type.rank, -1);
  const bool infers = inferred != type.sizes + type.rank;
  if (infers) *inferred = 1;
  int64_t product = 1;
  for (int axis = 0; axis < type.rank; ++axis) {
    if (call.sizes_are_bounds) type.sizes[axis] = std::max<int64_t>(type.sizes[axis], 0);
    product = SaturatingMultiply(product, type.sizes[axis]);
  }
  if (infers) {
    *inferred = product == 0 ? 0 : count / product;
    product *= *inferred;
  }
  return call.Agree(product, count) ? Ok() : Invalid("{} elements cannot take a shape of {}", count, product);
}

// Splits both shapes into groups of axes with equal element counts. A view exists if each input group is evenly spaced.
bool ViewReshape(const Call& call, ViewLayout& layout) {
  const Tensor& in = call.input(0);
  const Tensor& out = call.output();
  if (in.IsRowMajor()) {
    TensorType::Of(out).GetStrides(layout.strides);
    return true;
  }
  int in_axis = in.rank - 1;
  int64_t in_count = 1;
  int64_t out_count = 1;
  int64_t group_stride = 1;
  for (int axis = out.rank - 1; axis >= 0; --axis) {
    if (out.sizes[axis] != 1 && in_count == out_count) {
      while (in_axis > 0 && in.sizes[in_axis] == 1) --in_axis;
      if (in_axis < 0) return false;
      in_count = out_count = 1;
      group_stride = in.strides[in_axis];
    }
    layout.strides[axis] = group_stride * out_count;
    out_count *= out.sizes[axis];
    for (; in_count < out_count; --in_axis) {
      if (in_axis < 0 || (in.sizes[in_axis] != 1 && in.strides[in_axis] != group_stride * in_count)) return false;
      in_count *= in.sizes[in_axis];
    }
  }
  return true;
}

Status InferPermute(const Call& call, Results& results) {
  const Tensor& in = call.input(0);
  const IntList axes = call.attributes<PermuteAttributes>().axes;
  if (axes.count != in.rank) return Invalid("{} axes are given for a tensor of rank {}", axes.count, in.rank);
  TensorType& type = results.Add(in.dtype, in.shape());
  uint32_t seen = 0;
  for (int i = 0; i < in.rank; ++i) {
    PREHEAT_TRY(CheckAxis(axes.items[i], in.rank));
    if ((seen >> axes.items[i] & 1) != 0) return Invalid("axis {} is given twice", axes.items[i]);
    seen |= 1U << axes.items[i];
    type.sizes[i] = in.sizes[axes.items[i]];
  }
  return Ok();
}

bool ViewPermute(const Call& call, ViewLayout& layout) {
  const IntList axes = call.attributes<PermuteAttributes>().axes;
  for (int i = 0; i < axes.count; ++i) layout.strides[i] = call.input(0).strides[axes.items[i]];
  return true;
}

Status InferBroadcast(const Call& call, Results& results) {
  const Tensor& in = call.input(0);
  const IntList sizes = call.attributes<BroadcastAttributes>().sizes;
  PREHEAT_TRY(CheckList(sizes));
  TensorType& type = results.Add(in.dtype, sizes.span());
  for (int axis = 0; axis < type.rank; ++axis) {
    const int in_axis = axis - (type.rank - in.rank);
    if (in_axis >= 0 && type.sizes[axis] == -1) type.sizes[axis] = in.sizes[in_axis];
    if (call.sizes_are_bounds) type.sizes[axis] = std::max<int64_t>(type.sizes[axis], 0);
  }
  return CheckBroadcastsTo(call, 0, in.dtype, type.shape());
}

bool ViewBroadcast(const Call& call, ViewLayout& layout) {
  return LayOut(LocalTensor(call.input(0)).BroadcastTo(call.output().shape()), 0, layout);
}

int64_t ClampedPosition(int64_t position, int64_t size) {
  return std::clamp<int64_t>(position < 0 ? position + size : position, 0, size);
}

Status InferSlice(const Call& call, Results& results) {
  const Tensor& in = call.input(0);
  const auto slice = call.attributes<SliceAttributes>();
  PREHEAT_TRY(CheckAxis(slice.axis, in.rank));
  if (slice.step <= 0) return Invalid("the step must be positive, not {}", slice.step);
  const int64_t size = in.sizes[slice.axis];
  const int64_t span = ClampedPosition(slice.stop, size) - ClampedPosition(slice.start, size);
  results.Add(in.dtype, in.shape()).sizes[slice.axis] = DivideRoundingUp(std::max<int64_t>(span, 0), slice.step);
  return Ok();
}

bool ViewSlice(const Call& call, ViewLayout& layout) {
  const Tensor& in = call.input(0);
  const auto slice = call.attributes<SliceAttributes>();
  const int64_t start = call.output().ElementCount() == 0 ? 0 : ClampedPosition(slice.start, in.sizes[slice.axis]);
  LayOut(in, start * in.strides[slice.axis], layout);
  if (call.output().sizes[slice.axis] > 1) layout.strides[slice.axis] *= slice.step;
  return true;
}

Status InferSelect(const Call& call, Results& results) {
  const Tensor& in = call.input(0);
  const auto select = call.attributes<SelectAttributes>();
  PREHEAT_TRY(CheckAxis(select.axis, in.rank));
  const int64_t size = in.sizes[select.axis];
  if (!call.sizes_are_bounds && (select.index < -size || select.index >= size)) {
    return Invalid("index {} is out of range for axis {}, of size {}", select.index, select.axis, size);
  }
  results.Add(in.dtype, LocalTensor(in).Select(select.axis, 0).shape());
  return Ok();
}

bool ViewSelect(const Call& call, ViewLayout& layout) {
  const Tensor& in = call.input(0);
  const auto select = call.attributes<SelectAttributes>();
  const int64_t index = in.ElementCount() == 0 ? 0 : ClampedPosition(select.index, in.sizes[select.axis]);
  return LayOut(LocalTensor(in).Select(select.axis, 0), index * in.strides[select.axis], layout);
}

Status InferUnsqueeze(const Call& call, Results& results) {
  const Tensor& in = call.input(0);
  const int64_t axis = call.attributes<AxisAttributes>().axis;
  PREHEAT_TRY(CheckList({in.rank + 1, {}}));
  PREHEAT_TRY(CheckAxis(axis, in.rank + 1));
  results.Add(in.dtype, LocalTensor(in).InsertAxis(axis).shape());
  return Ok();
}

bool ViewUnsqueeze(const Call& call, ViewLayout& layout) {
  const Tensor& in = call.input(0);
  const int64_t axis = call.attributes<AxisAttributes>().axis;
  const int64_t stride = axis < in.rank ? in.strides[axis] * std::max<int64_t>(in.sizes[axis], 1) : 1;
  return LayOut(LocalTensor(in).InsertAxis(axis, 1, stride), 0, layout);
}

using Dense = ViewTraits::Dense;

template <Dense kDense, bool kTakesAnyStrides, bool kListsSizes>
ViewTraits Traits(Span<const int64_t> /*words*/) {
  return {kDense, kTakesAnyStrides, kListsSizes};
}
constexpr auto kReshapeTraits = Traits<Dense::kIfInputIsRowMajor, false, true>;
constexpr auto kBroadcastTraits = Traits<Dense::kNever, true, true>;
constexpr auto kReorderTraits = Traits<Dense::kIfInputIsDense, true, false>;

ViewTraits SliceTraits(Span<const int64_t> /*words*/) {
  return {Dense::kNever, true, false, false, offsetof(SliceAttributes, step) / sizeof(int64_t)};
}

ViewTraits SelectTraits(Span<const int64_t> words) {
  return {ReadAttributes<SelectAttributes>(words).axis == 0 ? Dense::kIfInputIsRowMajor : Dense::kNever, true, false,
          true};
}

}  // namespace

constexpr Kernel kReshape = Kernel("reshape")
                                .Attributes<ReshapeAttributes>("sizes:[]")
                                .Inputs(1)
                                .Infer(InferReshape)
                                .View(ViewReshape, kReshapeTraits);
constexpr Kernel kPermute = Kernel("permute")
                                .Attributes<PermuteAttributes>("axes:[]")
                                .Inputs(1)
                                .Infer(InferPermute)
                                .View(ViewPermute, kReorderTraits);
constexpr Kernel kBroadcast = Kernel("broadcast")
                                  .Attributes<BroadcastAttributes>("sizes:[]")
                                  .Inputs(1)
                                  .Infer(InferBroadcast)
                                  .View(ViewBroadcast, kBroadcastTraits);
constexpr Kernel kSlice = Kernel("slice")
                              .Attributes<SliceAttributes>("axis start stop step")
                              .Inputs(1)
                              .Infer(InferSlice)
                              .View(ViewSlice, SliceTraits);
constexpr Kernel kSelect = Kernel("select")
                               .Attributes<SelectAttributes>("axis index")
                               .Inputs(1)
                               .Infer(InferSelect)
                               .View(ViewSelect, SelectTraits);
constexpr Kernel kUnsqueeze = Kernel("unsqueeze")
                                  .Attributes<AxisAttributes>("axis")
                                  .Inputs(1)
                                  .Infer(InferUnsqueeze)
                                  .View(ViewUnsqueeze, kReorderTraits);

}  // namespace preheat
