#include "api/signature.h"

#include <algorithm>
#include <cstring>

#include "runtime/address_space.h"
#include "runtime/call_rules.h"

namespace preheat {
namespace {

bool HasShape(const preheat_value& value) {
  return value.rank >= 0 && value.rank <= kMaxRank && (value.rank == 0 || value.sizes != nullptr);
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

int FirstMisfit(const preheat_value& expected, const preheat_value& given) {
  const Span<const int64_t> declared(expected.sizes, static_cast<size_t>(expected.rank));
  return static_cast<int>(FirstWrongAxis(declared, expected.dynamic != 0, given.sizes));
}

bool SameDTypeAndRank(const preheat_value& expected, const preheat_value& given) {
  return HasShape(given) && given.dtype == expected.dtype && given.rank == expected.rank;
}

bool SameKind(const preheat_value& expected, const preheat_value& given) {
  return given.kind == expected.kind || (expected.kind == PREHEAT_REAL && given.kind == PREHEAT_INTEGER);
}

LiteralValue LiteralOf(const preheat_value& value) {
  const double real = value.kind == PREHEAT_INTEGER ? static_cast<double>(value.integer) : value.real;
  return {static_cast<plan::Kind>(value.kind), value.integer, real, TextOf(value)};
}

bool Fits(const preheat_value& expected, const preheat_value& given) {
  if (!SameKind(expected, given)) return false;
  if (given.kind == PREHEAT_TENSOR)
    return SameDTypeAndRank(expected, given) && FirstMisfit(expected, given) == given.rank;
  return expected.dynamic != 0 || MatchesLiteral(LiteralOf(expected), LiteralOf(given));
}

// `axes` may be null.
Error Mismatch(const preheat_value& expected, const preheat_axis* axes, const preheat_value& given) {
  if (axes != nullptr && expected.kind == PREHEAT_TENSOR) {
    return BadArgument("expected a tensor of {}{}, but got {}", static_cast<DType>(expected.dtype),
                       AxesText(expected, axes), Describe(given, false));
  }
  std::string detail;
  if (SameKind(expected, given) && given.kind != PREHEAT_TENSOR && expected.dynamic == 0) {
    detail = ": the export fixed this value";
  } else if (expected.kind == PREHEAT_TENSOR && given.kind == PREHEAT_TENSOR && SameDTypeAndRank(expected, given)) {
    const int axis = FirstMisfit(expected, given);
    if (expected.dynamic == 0) {
      detail =
          Format(": axis {} has size {}, but the model fixes it at {}", axis, given.sizes[axis], expected.sizes[axis]);
    } else if (given.sizes[axis] > 0) {
      detail = Format(": axis {} has size {}, beyond its bound of {}", axis, given.sizes[axis], expected.sizes[axis]);
    }
  }
  return BadArgument("expected {}, but got {}{}", Describe(expected, true), Describe(given, false), detail);
}

}  // namespace

Signature::Signature(const plan::Method& method) : name_(method.name()->str()), axes_(method) {
  AddPorts(*method.inputs());
  AddPorts(*method.outputs());
  for (preheat_value& port : ports_) port.dynamic |= method.needs_example() ? 1 : 0;
  const size_t inputs = method.inputs()->size();
  method_ = {name_.c_str(),
             ports_.data(),
             inputs,
             ports_.data() + inputs,
             method.outputs()->size(),
             names_.data(),
             names_.data() + inputs,
             method.needs_example() ? 1 : 0,
             axes_.shown(),
             axes_.shown() + inputs};
}

void Signature::AddPorts(const flatbuffers::Vector<flatbuffers::Offset<plan::Port>>& ports) {
  int next_buffer = 0;
  for (const plan::Port* port : ports) {
    preheat_value value{};
    if (port->kind() == plan::Kind::Tensor && port->type() != nullptr) {
      const TensorType type = ReadType(*port->type());
      value = ToValue(layouts_.emplace_back(type, nullptr));
      value.dynamic = type.is_static() ? 0 : 1;
    } else if (port->kind() == plan::Kind::String && !HasBuffer(*port)) {
      std::string& text = texts_.emplace_back(flatbuffers::GetStringView(port->text()));
      value.data = text.data();
      value.bytes = text.size();
    } else {
      value.dynamic = HasBuffer(*port) ? 1 : 0;
      value.integer = port->axes() != nullptr ? axes_.PlannedSize(ports_.size(), 0) : port->integer();
      value.real = port->real();
    }
    value.kind = static_cast<preheat_kind>(port->kind());
    ports_.push_back(value);
    only_real_.push_back(port->only_real());
    names_.push_back(port->name() != nullptr ? texts_.emplace_back(port->name()->str()).c_str() : "");
    buffers_.push_back(HasBuffer(*port) ? next_buffer++ : -1);
  }
}

bool Signature::Takes(size_t input, const preheat_value& given) const {
  return Fits(ports_[input], given) && !(only_real_[input] && given.kind == PREHEAT_INTEGER);
}

// An input with rules passes whatever its sizes are, since the rules judge those.
bool Signature::HasKindOfPort(size_t input, const preheat_value& given) const {
  if (method_.input_axes[input] == nullptr || given.kind != PREHEAT_TENSOR) return Takes(input, given);
  return ports_[input].kind == PREHEAT_TENSOR && SameDTypeAndRank(ports_[input], given);
}

bool Signature::Accepts(Span<const preheat_value> inputs) const {
  if (inputs.size() != method_.input_count) return false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!Takes(i, inputs[i])) return false;
  }
  return axes_.FindFault(inputs).status.ok();
}

bool Signature::Allows(Span<const preheat_value> inputs) const {
  if (inputs.size() != method_.input_count) return false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!HasKindOfPort(i, inputs[i])) return false;
  }
  return axes_.FindFault(inputs).status.ok();
}

bool Signature::IsOutgrownBy(Span<const preheat_value> inputs) const {
  return axes_.can_grow() && Allows(inputs) && !axes_.IsPlannedFor(inputs);
}

std::string Signature::PlaceOf(size_t input) const {
  const std::string_view name = method_.input_names[input];
  return name.empty() || axes_.bounds().empty() ? Format("input {}", input)
                                                : Format("input {} ({})", input, Quote(name));
}

Error Signature::Explain(const AxisFault& fault) const {
  const preheat_value& type = ports_[fault.input];
  const std::string why = Error(fault.status).message();
  if (type.kind != PREHEAT_TENSOR) return BadArgument("{}: it is {}, but {}", PlaceOf(fault.input), fault.size, why);
  return BadArgument("{}: axis {} has size {}, but {}: the type is {}{}", PlaceOf(fault.input), fault.axis, fault.size,
                     why, static_cast<DType>(type.dtype), AxesText(type, method_.input_axes[fault.input]));
}

Error Signature::CheckTypes(Span<const preheat_value> inputs) const {
  if (Accepts(inputs)) return {};
  if (inputs.size() != method_.input_count) {
    return BadArgument("expected {} input{}, but got {}", method_.input_count, method_.input_count == 1 ? "" : "s",
                       inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!HasKindOfPort(i, inputs[i])) return Mismatch(ports_[i], method_.input_axes[i], inputs[i]).In(PlaceOf(i));
  }
  if (const AxisFault fault = axes_.FindFault(inputs); !fault.status.ok()) return Explain(fault);
  size_t beyond = 0;
  while (Takes(beyond, inputs[beyond])) ++beyond;
  return Mismatch(ports_[beyond], nullptr, inputs[beyond]).In(PlaceOf(beyond));
}

Expected<size_t> FindPort(Span<const char* const> names, const char* name, const char* side) {
  for (size_t i = 0; i < names.size() && name[0] != '\0'; ++i) {
    if (std::strcmp(names[i], name) == 0) return i;
  }
  std::string known;
  for (const char* other : names) {
    if (other[0] != '\0') known += (known.empty() ? "" : ", ") + Quote(other);
  }
  return BadArgument("no {} is named {}; {}", side, Quote(name),
                     known.empty() ? "the file has no such names" : "the names are " + known);
}

Error OrderByName(const preheat_method& method, Span<const preheat_named_value> given,
                  std::vector<preheat_value>& ordered) {
  ordered.clear();
  while (ordered.size() < given.size() && given[ordered.size()].name == nullptr)
    ordered.push_back(given[ordered.size()].value);
  const Span<const preheat_named_value> named = given.subspan(ordered.size(), given.size() - ordered.size());
  const auto find = [&](const char* name) {
    return std::find_if(named.begin(), named.end(),
                        [&](const auto& item) { return std::strcmp(item.name, name) == 0; });
  };
  for (const preheat_named_value& input : named) {
    if (input.name == nullptr) return BadArgument("an input without a name cannot follow one with a name");
  }
  for (const preheat_named_value& input : named) {
    PREHEAT_ASSIGN(const size_t index, FindPort({method.input_names, method.input_count}, input.name, "input"));
    if (index < ordered.size() || find(input.name) != &input)
      return BadArgument("input {} ({}) is given twice", index, Quote(input.name));
  }
  // Where the file has no shapes, the last inputs may have defaults.
  const size_t count = named.empty() || method.needs_shapes != 0 ? given.size() : method.input_count;
  while (ordered.size() < count) {
    const char* name = method.input_names[ordered.size()];
    if (find(name) == named.end()) return BadArgument("input {} ({}) is missing", ordered.size(), Quote(name));
    ordered.push_back(find(name)->value);
  }
  return {};
}

Error CheckWellFormed(const preheat_value& value) {
  const bool is_sound = value.kind == PREHEAT_TENSOR ? HasShape(value) && value.dtype >= PREHEAT_BOOL &&
                                                           value.dtype <= PREHEAT_C128 && TypeOf(value).IsValid()
                                                     : value.kind >= PREHEAT_NONE && value.kind <= PREHEAT_STRING;
  return is_sound ? Error() : BadArgument("no model takes {}", Describe(value, false));
}

Error CheckElements(const preheat_value& value) {
  if (value.kind != PREHEAT_TENSOR) return {};
  const int64_t extent = ToTensor(value).ExtentBytes();
  if (!IsSize(extent)) return BadArgument("its strides are negative or far too large");
  if (!IsAddressable(extent)) return BadArgument("its elements span {} bytes, more than can be addressed", extent);
  if (extent > 0 && value.data == nullptr) return BadArgument("its data is null");
  if (value.bytes != 0 && value.bytes < static_cast<uint64_t>(extent)) {
    return BadArgument("its elements span {} bytes, but its buffer has {}", extent, value.bytes);
  }
  return {};
}

std::string_view TextOf(const preheat_value& string) {
  return string.data != nullptr ? std::string_view(static_cast<const char*>(string.data), string.bytes)
                                : std::string_view();
}

TensorType TypeOf(const preheat_value& tensor) {
  return TensorType::Of(static_cast<DType>(tensor.dtype), {tensor.sizes, static_cast<size_t>(tensor.rank)});
}

preheat_value ToValue(const Tensor& tensor) {
  preheat_value value =
      preheat_tensor(static_cast<preheat_dtype>(tensor.dtype), tensor.rank, tensor.sizes, tensor.data);
  value.strides = tensor.strides;
  value.bytes = SaturatingSize(tensor.ExtentBytes());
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
