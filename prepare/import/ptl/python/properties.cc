// Operators that query a tensor's properties, read its elements as Python numbers, or query the interpreter's mode.
#include <algorithm>

#include "prepare/import/eager/tensor_call.h"
#include "prepare/import/operators/op_call.h"
#include "prepare/import/ptl/python/python_call.h"

namespace preheat::ptl {
namespace {

bool IsNestedTensor(const Item& item) {
  return item.Is(Kind::kObject) && NativeName(*item.box) == kNestedTensor && !item.box->items.empty();
}

const View& Self(PythonCall& call) {
  return call.m.tensors.ViewOf(IsNestedTensor(call[0]) ? call[0].box->items[0] : call[0]);
}

Value* Elements(PythonCall& call) {
  if (Self(call).quantization) call.m.Fail(Unsupported("the elements of a quantized tensor cannot be read out"));
  return call.m.tensors.Read(Self(call));
}

Item SizeAlong(PythonCall& call, int64_t axis) {
  const View& view = Self(call);
  const auto at = static_cast<int64_t>(Position(call.m, axis, view.type().rank));
  return call.m.Number(SizeOf(call.m.b, view.value, at));
}

Item Size(PythonCall& call) { return SizeAlong(call, call.IntOr(1, 0)); }

Item Shape(PythonCall& call) {
  Items sizes;
  for (int axis = 0; axis < Self(call).type().rank; ++axis) sizes.push_back(SizeAlong(call, axis));
  return call.NewList(std::move(sizes));
}

Item Rank(PythonCall& call) { return Item::Int(Self(call).type().rank); }

Item ElementCount(PythonCall& call) {
  Item count = Item::Int(1);
  for (const Item& size : Shape(call).box->items) count = Arithmetic(call.m, BinaryOp::kMultiply, count, size);
  return count;
}

Item ScalarType(PythonCall& call) {
  constexpr int64_t kScalarTypeCount = 32;
  const View& view = Self(call);
  if (view.quantization) return Item::Int(static_cast<int64_t>(view.quantization->type));
  int64_t number = 0;
  while (number < kScalarTypeCount && DTypeOfScalarType(number) != view.type().dtype) ++number;
  return Item::Int(number);
}

Item ElementSize(PythonCall& call) { return Item::Int(ElementBytes(Self(call).type().dtype)); }
Item IsFloating(PythonCall& call) { return Item::Bool(IsFloat(Self(call).type().dtype)); }
Item IsComplexTensor(PythonCall& call) { return Item::Bool(IsComplex(Self(call).type().dtype)); }
Item IsQuantized(PythonCall& call) { return Item::Bool(Self(call).quantization.has_value()); }
Item IsNested(PythonCall& call) { return Item::Bool(IsNestedTensor(call[0])); }
Item RequiresGrad(PythonCall& call) { return Item::Bool(call[0].Is(Kind::kTensor) && call[0].box->requires_grad); }
Item IsGradEnabled(PythonCall& call) { return Item::Bool(call.m.is_grad_enabled); }
Item Device(PythonCall& call) { return call.m.heap.NewString("cpu"); }
Item Same(PythonCall& call) { return call[0]; }
Item Nothing(PythonCall&) { return Item::None(); }
Item Strided(PythonCall&) { return Item::Int(0); }

Item SetGradEnabled(PythonCall& call) {
  if (call[0].is_known_number()) call.m.is_grad_enabled = call[0].AsReal() != 0;
  return Item::None();
}

template <bool kAnswer>
Item Always(PythonCall&) {
  return Item::Bool(kAnswer);
}

Item UnknownStrides(PythonCall& call) {
  return call.m.Fail(Unsupported("the strides that PyTorch would give this tensor are not known"));
}

Item Stride(PythonCall& call) {
  const View& view = Self(call);
  if (!view.strides) return UnknownStrides(call);
  Items strides;
  for (const int64_t stride : *view.strides) strides.push_back(Item::Int(stride));
  if (call.size() == 1) return call.NewList(std::move(strides));
  const size_t axis = Position(call.m, call.Int(1), strides.size());
  return call.m.ok() ? strides[axis] : Item();
}

Item IsContiguous(PythonCall& call) {
  const View& view = Self(call);
  if (!view.strides) return UnknownStrides(call);
  const int64_t format = call.IntOr(1, kContiguous);
  if (format > kPreserve && view.type().rank - 2 != format) return Item::Bool(false);
  return Item::Bool(InMemoryFormat(view.type(), format).HasLayout(view.strides->data()));
}

Item OnlyElement(Machine& m, Value* tensor) {
  if (tensor->type.is_static() && tensor->type.ElementCount() != 1) {
    return m.Fail(BadArgument("a tensor of {} is not one number", tensor->type));
  }
  return m.Number(Reshape(m.b, tensor, {}));
}

Item Element(PythonCall& call) { return OnlyElement(call.m, Elements(call)); }

template <DType kType>
Item ElementAs(PythonCall& call) {
  return Convert(call.m, Element(call), kType);
}

template <bool kIsScale>
Item QuantizationPart(PythonCall& call) {
  const View& view = Self(call);
  if (!view.quantization) return call.m.Fail(BadArgument("the tensor is not quantized"));
  if (kIsScale) return OnlyElement(call.m, view.quantization->scale);
  const bool is_shifted = view.quantization->type == QuantizedType::kQUInt8 && view.type().dtype == DType::kI8;
  return Arithmetic(call.m, BinaryOp::kAdd, OnlyElement(call.m, view.quantization->zero_point),
                    Item::Int(is_shifted ? 128 : 0));
}

Item Nested(PythonCall& call, Value* tensor) {
  if (tensor->type.rank == 0) return call.m.Number(tensor);
  Items items;
  for (int64_t i = 0; i < tensor->type.sizes[0] && call.m.Step(); ++i) {
    items.push_back(Nested(call, Select(call.m.b, tensor, 0, i)));
  }
  return call.NewList(std::move(items));
}

Item ToList(PythonCall& call) {
  Value* tensor = Elements(call);
  if (!tensor->type.is_static()) return call.m.Fail(Unsupported("the list's length would depend on data"));
  if (tensor->type.rank != call.Int(1))
    return call.m.Fail(BadArgument("{} makes no list of depth {}", tensor->type, call.Int(1)));
  return Nested(call, tensor);
}

Item ToTensor(PythonCall& call) {
  return call.m.tensors.New(call.m.Scalar(call[0]), std::nullopt, std::vector<int64_t>());
}

constexpr PythonOperator kOperators[] = {
    {"aten::Bool", "Tensor", 1, ElementAs<DType::kBool>},
    {"aten::Float", "Tensor", 1, ElementAs<DType::kF64>},
    {"aten::FloatImplicit", "-", 1, ElementAs<DType::kF64>},
    {"aten::Int", "Tensor", 1, ElementAs<DType::kI64>},
    {"aten::IntImplicit", "-", 1, ElementAs<DType::kI64>},
    {"aten::ScalarImplicit", "-", 1, Element},
    {"aten::_get_tracing_state", "-", 0, Always<false>},
    {"aten::_is_tracing", "-", 0, Always<false>},
    {"aten::_local_scalar_dense", "-", 1, Element},
    {"aten::dim", "-", 1, Rank},
    {"aten::element_size", "-", 1, ElementSize},
    {"aten::has_torch_function", "-", 0, Always<false>},
    {"aten::is_autocast_cpu_enabled", "-", 0, Always<false>},
    {"aten::is_autocast_enabled", "-", 0, Always<false>},
    {"aten::is_complex", "-", 1, IsComplexTensor},
    {"aten::is_contiguous", "-", 1, IsContiguous},
    {"aten::is_contiguous", "memory_format", 2, IsContiguous},
    {"aten::is_floating_point", "-", 1, IsFloating},
    {"aten::is_grad_enabled", "-", 0, IsGradEnabled},
    {"aten::is_nonzero", "-", 1, ElementAs<DType::kBool>},
    {"aten::is_scripting", "-", 0, Always<true>},
    {"aten::item", "-", 1, Element},
    {"aten::len", "Tensor", 1, Size},
    {"aten::numel", "-", 1, ElementCount},
    {"aten::q_scale", "-", 1, QuantizationPart<true>},
    {"aten::q_zero_point", "-", 1, QuantizationPart<false>},
    {"aten::set_grad_enabled", "-", 1, SetGradEnabled, Flow::kNothing, false, 0},
    {"aten::size", "-", 1, Shape},
    {"aten::size", "int", 2, Size},
    {"aten::stride", "-", 1, Stride},
    {"aten::stride", "int", 2, Stride},
    {"prim::NumToTensor", "Scalar bool -", 1, ToTensor},
    {"prim::data", "-", 1, Same, Flow::kSelf},
    {"prim::device", "-", 1, Device},
    {"prim::dtype", "-", 1, ScalarType},
    {"prim::grad", "-", 1, Nothing},
    {"prim::is_cpu", "-", 1, Always<true>},
    {"prim::is_cuda", "-", 1, Always<false>},
    {"prim::is_meta", "-", 1, Always<false>},
    {"prim::is_mkldnn", "-", 1, Always<false>},
    {"prim::is_mps", "-", 1, Always<false>},
    {"prim::is_nested", "-", 1, IsNested},
    {"prim::is_quantized", "-", 1, IsQuantized},
    {"prim::is_sparse", "-", 1, Always<false>},
    {"prim::is_vulkan", "-", 1, Always<false>},
    {"prim::is_xpu", "-", 1, Always<false>},
    {"prim::layout", "-", 1, Strided},
    {"prim::requires_grad", "-", 1, RequiresGrad},
    {"prim::shape", "-", 1, Shape},
    {"prim::tolist", "-", 3, ToList},
};

}  // namespace

PythonOperators PropertyOperators() { return kOperators; }

}  // namespace preheat::ptl
