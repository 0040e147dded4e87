#include "platforms/python/conversions.h"

#include <cstring>

namespace preheat::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct DLPackType {
  Code code;
  preheat_dtype dtype;
};

constexpr DLPackType kDLPackTypes[] = {
    {Code::Bool, PREHEAT_BOOL},   {Code::UInt, PREHEAT_U8},     {Code::UInt, PREHEAT_U16},
    {Code::UInt, PREHEAT_U32},    {Code::UInt, PREHEAT_U64},    {Code::Int, PREHEAT_I8},
    {Code::Int, PREHEAT_I16},     {Code::Int, PREHEAT_I32},     {Code::Int, PREHEAT_I64},
    {Code::Float, PREHEAT_F16},   {Code::Float, PREHEAT_F32},   {Code::Float, PREHEAT_F64},
    {Code::Bfloat, PREHEAT_BF16}, {Code::Complex, PREHEAT_C32}, {Code::Complex, PREHEAT_C64},
    {Code::Complex, PREHEAT_C128}};

preheat_dtype DTypeOf(const nb::dlpack::dtype& type, nb::handle name) {
  for (const auto& [code, dtype] : kDLPackTypes) {
    const bool matches = name.is_none() ? static_cast<uint8_t>(code) == type.code
                                        : std::strcmp(preheat_dtype_name(dtype), nb::cast<const char*>(name)) == 0;
    if (matches && type.lanes == 1 && type.bits == preheat_dtype_bytes(dtype) * 8) return dtype;
  }
  return PREHEAT_NO_DTYPE;
}

nb::str Decode(const char* text, size_t bytes) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(bytes), "surrogateescape");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

nb::object Scalar(const preheat_value& value) {
  if (value.kind == PREHEAT_INTEGER) return nb::int_(value.integer);
  if (value.kind == PREHEAT_REAL) return nb::float_(value.real);
  if (value.kind == PREHEAT_BOOLEAN) return nb::bool_(value.integer != 0);
  if (value.kind == PREHEAT_STRING) return Decode(static_cast<const char*>(value.data), value.bytes);
  return nb::none();
}

}  // namespace

Inputs::Inputs(const nb::tuple& items) {
  for (const nb::handle item : items) values_.push_back(Convert(item));
}

preheat_value Inputs::Convert(nb::handle item) {
  preheat_value value = {};
  if (item.is_none()) return value;
  if (nb::isinstance<nb::bool_>(item)) return Input::Boolean(nb::cast<bool>(item)).get();
  if (nb::isinstance<nb::int_>(item)) return Input::Integer(nb::cast<int64_t>(item)).get();
  if (nb::isinstance<nb::float_>(item)) return Input::Real(nb::cast<double>(item)).get();
  if (nb::isinstance<nb::bytes>(item)) {
    const auto text = nb::borrow<nb::bytes>(item);
    value.kind = PREHEAT_STRING;
    value.data = const_cast<char*>(text.c_str());
    value.bytes = text.size();
    return value;
  }

  const auto refuse = [&](const char* why) {
    return Error(PREHEAT_INVALID_ARGUMENT, "input " + std::to_string(values_.size()) + ": " + why);
  };
  const auto pair = nb::cast<nb::tuple>(item);
  nb::ndarray<nb::ro>& array = arrays_.emplace_back();
  if (!nb::try_cast(pair[0], array, /*convert=*/false)) throw refuse("its elements cannot be read");
  if (array.device_type() != nb::device::cpu::value) throw refuse("it is not on the CPU");
  const preheat_dtype dtype = DTypeOf(array.dtype(), pair[1]);
  if (dtype == PREHEAT_NO_DTYPE) throw refuse("no model takes its dtype");
  value = preheat_tensor(dtype, static_cast<int32_t>(array.ndim()), array.shape_ptr(), array.data());
  value.strides = array.stride_ptr();
  return value;
}

nb::tuple Describe(const preheat_value& value) {
  nb::list sizes;
  for (int32_t axis = 0; axis < value.rank; ++axis) sizes.append(value.sizes[axis]);
  return nb::make_tuple(static_cast<int>(value.kind), preheat_dtype_name(value.dtype), nb::tuple(sizes),
                        value.dynamic != 0, Scalar(value));
}

nb::str Text(const char* text) { return text != nullptr ? Decode(text, std::strlen(text)) : nb::str(""); }

}  // namespace preheat::python
