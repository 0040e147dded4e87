#include "api/signature.h"

#include <algorithm>
#include <cmath>

#include "runtime/plan.h"

namespace preheat {
namespace {

std::string_view TextOf(const preheat_value& value) {
  return value.data != nullptr ? std::string_view(static_cast<const char*>(value.data), value.bytes)
                               : std::string_view();
}

bool HasShape(const preheat_value& value) {
  return value.rank >= 0 && value.rank <= kMaxRank && (value.rank == 0 || value.sizes != nullptr);
}

TensorType TypeOf(const preheat_value& value) {
  return TensorType::Of(static_cast<DType>(value.dtype), {value.sizes, static_cast<size_t>(value.rank)});
}

std::string Describe(const preheat_value& value, bool is_type) {
  const bool any = is_type && value.dynamic != 0;
  switch (value.kind) {
    case PREHEAT_NONE:
      return "None";
    case PREHEAT_TENSOR:
      if (!HasShape(value)) return Format("a tensor of rank {} without valid sizes", value.rank);
      return Format(any ? "a tensor of at most {}" : "a tensor of {}", TypeOf(value));
    case PREHEAT_INTEGER:
      return any ? "an integer" : Format("the integer {}", value.integer);
    case PREHEAT_REAL:
      return any ? "a number" : Format("the number {}", value.real);
    case PREHEAT_BOOLEAN:
      return any ? "a boolean" : value.integer != 0 ? "true" : "false";
    case PREHEAT_STRING:
      return "the string " + Quote(TextOf(value));
  }
  return "a value of no known kind";
}

Error Mismatch(const preheat_value& expected, const preheat_value& given, std::string_view detail = "") {
  return BadArgument("expected {}, but got {}{}", Describe(expected, true), Describe(given, false), detail);
}

Error CheckTensor(const preheat_value& expected, const preheat_value& given) {
  if (!HasShape(given) || given.dtype != expected.dtype || given.rank != expected.rank)
    return Mismatch(expected, given);
  for (int axis = 0; axis < given.rank; ++axis) {
    const int64_t size = given.sizes[axis];
    if (size < 0 || (expected.dynamic == 0 && size != expected.sizes[axis])) return Mismatch(expected, given);
    if (size > expected.sizes[axis]) {
      return Mismatch(expected, given,
                      Format(": axis {} has size {}, beyond its bound of {}", axis, size, expected.sizes[axis]));
    }
  }
  const int64_t extent = ToTensor(given).ExtentBytes();
  if (!IsSize(extent)) return BadArgument("its strides are negative or far too large");
  if (extent > 0 && given.data == nullptr) return BadArgument("its data is null");
  if (given.bytes != 0 && given.bytes < static_cast<uint64_t>(extent)) {
    return BadArgument("its elements span {} bytes, but its buffer has {}", extent, given.bytes);
  }
  return {};
}

// A float that was passed as a double is the same number.
bool SameReal(double given, double expected) {
  return given == expected || given == static_cast<float>(expected) || (std::isnan(given) && std::isnan(expected));
}

Error CheckInput(const preheat_value& expected, const preheat_value& given) {
  const bool integer_for_real = expected.kind == PREHEAT_REAL && given.kind == PREHEAT_INTEGER;
  if (given.kind != expected.kind && !integer_for_real) return Mismatch(expected, given);
  if (given.kind == PREHEAT_TENSOR) return CheckTensor(expected, given);
  bool same = true;
  if (expected.kind == PREHEAT_INTEGER) same = given.integer == expected.integer;
  if (expected.kind == PREHEAT_BOOLEAN) same = (given.integer != 0) == (expected.integer != 0);
  if (expected.kind == PREHEAT_REAL)
    same = SameReal(integer_for_real ? static_cast<double>(given.integer) : given.real, expected.real);
  if (expected.kind == PREHEAT_STRING) same = TextOf(given) == TextOf(expected);
  return same || expected.dynamic != 0 ? Error() : Mismatch(expected, given, ": the export fixed this value");
}

}  // namespace

Signature::Signature(const plan::Method& method) : name_(method.name()->str()) {
  AddPorts(*method.inputs());
  AddPorts(*method.outputs());
  const size_t inputs = method.inputs()->size();
  method_ = {name_.c_str(), ports_.data(), inputs, ports_.data() + inputs, method.outputs()->size()};
}

void Signature::AddPorts(const flatbuffers::Vector<flatbuffers::Offset<plan::Port>>& ports) {
  int next_buffer = 0;
  for (const plan::Port* port : ports) {
    preheat_value value{};
    if (port->kind() == plan::Kind::Tensor) {
      const TensorType type = ReadType(*port->type());
      value = ToValue(layouts_.emplace_back(type, nullptr));
      value.dynamic = type.is_static() ? 0 : 1;
    } else if (port->kind() == plan::Kind::String) {
      std::string& text = texts_.emplace_back(flatbuffers::GetStringView(port->text()));
      value.data = text.data();
      value.bytes = text.size();
    } else {
      value.dynamic = port->type() != nullptr ? 1 : 0;
      value.integer = port->integer();
      value.real = port->real();
    }
    value.kind = static_cast<preheat_kind>(port->kind());
    ports_.push_back(value);
    buffers_.push_back(port->type() != nullptr ? next_buffer++ : -1);
  }
}

Error Signature::CheckInputs(Span<const preheat_value> inputs) const {
  if (inputs.size() != method_.input_count) {
    return BadArgument("expected {} input{}, but got {}", method_.input_count, method_.input_count == 1 ? "" : "s",
                       inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Error error = CheckInput(ports_[i], inputs[i]);
    if (!error.ok()) return error.In(Format("input {}", i));
  }
  return {};
}

preheat_value ToValue(const Tensor& tensor) {
  preheat_value value =
      preheat_tensor(static_cast<preheat_dtype>(tensor.dtype), tensor.rank, tensor.sizes, tensor.data);
  value.strides = tensor.strides;
  value.bytes = static_cast<size_t>(tensor.ExtentBytes());
  return value;
}

LocalTensor ToTensor(const preheat_value& value) {
  LocalTensor tensor(TypeOf(value), value.data);
  for (int axis = 0; value.strides != nullptr && axis < value.rank; ++axis) {
    if (value.sizes[axis] > 1) tensor.own_strides[axis] = value.strides[axis];
  }
  return tensor;
}

}  // namespace preheat
