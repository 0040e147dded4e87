#include "platforms/python/conversions.h"

#include <cstring>
#include <string_view>

#include "kernels/common/local_tensor.h"
#include "kernels/cpu/copy/pixels.h"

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

// These references are never released, since they are used until the interpreter ends.
struct NumPy {
  nb::handle array_type;
  nb::handle empty;
  nb::handle dtypes[PREHEAT_C128 + 1];
} numpy;

// Reads the format of a buffer. One with a byte order, which NumPy gives to swapped or misaligned data, has no dtype.
preheat_dtype DTypeOf(const Py_buffer& buffer) {
  const std::string_view format = buffer.format;
  const auto is_one_of = [&](std::string_view codes) { return format.size() == 1 && codes.find(format) != codes.npos; };
  const auto with = [&](Code code) {
    return DTypeOf({static_cast<uint8_t>(code), static_cast<uint8_t>(buffer.itemsize * 8), 1}, nb::none());
  };
  if (is_one_of("efd")) return with(Code::Float);
  if (is_one_of("bhilq")) return with(Code::Int);
  if (is_one_of("BHILQ")) return with(Code::UInt);
  if (format == "?") return with(Code::Bool);
  return format == "Zf" || format == "Zd" ? with(Code::Complex) : PREHEAT_NO_DTYPE;
}

nb::tuple SizesOf(const preheat_value& value) {
  auto sizes = nb::steal<nb::tuple>(PyTuple_New(value.rank));
  if (!sizes.is_valid()) throw nb::python_error();
  for (int32_t axis = 0; axis < value.rank; ++axis)
    PyTuple_SET_ITEM(sizes.ptr(), axis, nb::int_(value.sizes[axis]).release().ptr());
  return sizes;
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

void ImportNumPy() {
  const nb::module_ module = nb::module_::import_("numpy");
  numpy.array_type = nb::object(module.attr("ndarray")).release();
  numpy.empty = nb::object(module.attr("empty")).release();
  const nb::object dtypes = nb::module_::import_("preheat._metadata").attr("DTYPES");
  for (const auto& [code, dtype] : kDLPackTypes)
    numpy.dtypes[dtype] = nb::object(dtypes[preheat_dtype_name(dtype)]).release();
}

Inputs::Inputs(const nb::tuple& items) {
  values_.reserve(items.size());
  for (const nb::handle item : items) values_.push_back(Convert(item));
}

std::optional<Inputs> Inputs::IfPlain(const nb::tuple& items) {
  Inputs inputs;
  inputs.values_.reserve(items.size());
  for (const nb::handle item : items) {
    const std::optional<preheat_value> value = inputs.ReadPlain(item);
    if (!value) return std::nullopt;
    inputs.values_.push_back(*value);
  }
  return inputs;
}

std::optional<preheat_value> Inputs::ReadPlain(nb::handle item) {
  if (item.type().is(numpy.array_type)) return ReadArray(item);
  if (item.is_none()) return preheat_value{};
  if (nb::isinstance<nb::bool_>(item)) return Input::Boolean(nb::cast<bool>(item)).get();
  if (PyFloat_CheckExact(item.ptr())) return Input::Real(nb::cast<double>(item)).get();
  int64_t integer = 0;
  if (PyLong_CheckExact(item.ptr()) && nb::try_cast(item, integer)) return Input::Integer(integer).get();
  return std::nullopt;
}

std::optional<preheat_value> Inputs::ReadArray(nb::handle item) {
  Array& array = arrays_.emplace_front();
  const Py_buffer& buffer = array.buffer;
  if (PyObject_GetBuffer(item.ptr(), &array.buffer, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const preheat_dtype dtype = DTypeOf(buffer);
  if (dtype == PREHEAT_NO_DTYPE || buffer.ndim > Array::kMaxRank) return std::nullopt;
  bool is_reversed = false;
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    if (buffer.strides[axis] % buffer.itemsize != 0) return std::nullopt;
    array.sizes[axis] = buffer.shape[axis];
    array.strides[axis] = buffer.strides[axis] / buffer.itemsize;
    is_reversed = is_reversed || buffer.strides[axis] < 0;
  }
  preheat_value value = preheat_tensor(dtype, buffer.ndim, array.sizes.data(), buffer.buf);
  if (!is_reversed) {
    value.strides = array.strides.data();
    return value;
  }
  // The C API takes no negative stride, which is how NumPy turns BGR into RGB.
  const Tensor given{buffer.buf, static_cast<DType>(dtype), buffer.ndim, array.sizes.data(), array.strides.data()};
  array.reordered.resize(buffer.len + PREHEAT_PADDING);
  CopyPixels(given, LocalTensor(TensorType::Of(given), array.reordered.data()));
  value.data = array.reordered.data();
  value.bytes = array.reordered.size();
  return value;
}

preheat_value Inputs::Convert(nb::handle item) {
  if (const std::optional<preheat_value> plain = ReadPlain(item)) return *plain;
  preheat_value value = {};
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
  if (!nb::isinstance<nb::tuple>(item)) throw refuse("no model takes its dtype, or so many axes");
  const auto pair = nb::borrow<nb::tuple>(item);
  nb::ndarray<nb::ro>& array = tensors_.emplace_back();
  if (!nb::try_cast(pair[0], array, /*convert=*/false)) throw refuse("its elements cannot be read");
  if (array.device_type() != nb::device::cpu::value) throw refuse("it is not on the CPU");
  const preheat_dtype dtype = DTypeOf(array.dtype(), pair[1]);
  if (dtype == PREHEAT_NO_DTYPE) throw refuse("no model takes its dtype");
  value = preheat_tensor(dtype, static_cast<int32_t>(array.ndim()), array.shape_ptr(), array.data());
  value.strides = array.stride_ptr();
  return value;
}

nb::list CopyOutputs(const Execution& execution) {
  nb::list outputs;
  for (size_t index = 0, count = execution.OutputCount(); index < count; ++index) {
    const preheat_value output = execution.Output(index);
    if (output.kind != PREHEAT_TENSOR) {
      outputs.append(Scalar(output));
      continue;
    }
    const nb::object array = numpy.empty(SizesOf(output), numpy.dtypes[output.dtype]);
    Py_buffer buffer;
    if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_WRITABLE) != 0) throw nb::python_error();
    const preheat_status status = preheat_copy_output(execution.get(), index, buffer.buf, buffer.len);
    PyBuffer_Release(&buffer);
    Check(status);
    outputs.append(array);
  }
  return outputs;
}

nb::tuple DescribeAxes(const preheat_value& type, const preheat_axis* axes) {
  nb::list described;
  for (int32_t i = 0; axes != nullptr && i < (type.kind == PREHEAT_TENSOR ? type.rank : 1); ++i) {
    const auto& [symbol, factor, offset, min, max] = axes[i];
    described.append(
        nb::make_tuple(Text(symbol), factor, offset, min, max == PREHEAT_NO_MAX ? nb::none() : nb::cast(max)));
  }
  return nb::tuple(described);
}

nb::tuple Describe(const preheat_value& value) {
  return nb::make_tuple(static_cast<int>(value.kind), preheat_dtype_name(value.dtype), SizesOf(value),
                        value.dynamic != 0, Scalar(value));
}

nb::str Text(const char* text) { return text != nullptr ? Decode(text, std::strlen(text)) : nb::str(""); }

}  // namespace preheat::python
