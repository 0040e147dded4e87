#include "prepare/import/ptl/ports.h"

#include "prepare/import/eager/tensor_call.h"
#include "prepare/import/ptl/python/python_call.h"

namespace preheat::ptl {
namespace {

constexpr int kMaxDepth = 32;
constexpr size_t kMaxPorts = 1 << 16;

std::string PartName(const Type& tuple, size_t i) { return i < tuple.fields.size() ? tuple.fields[i] : ToString(i); }

// Returns the full type of a named tuple, for which a schema gives only the class name. Other types are returned as
// they are.
const Type& Resolved(const Type& type, const Bytecode& bytecode) {
  const auto found = bytecode.named_tuples.find(type.name);
  return found != bytecode.named_tuples.end() ? *found->second : type;
}

// Returns the kind of input that a type takes, or nullopt if it allows several.
std::optional<PortKind> KindOf(const Type& type) {
  if (type.name == "Tensor") return PortKind::kTensor;
  if (type.name == "int") return PortKind::kInt;
  if (type.name == "float") return PortKind::kDouble;
  if (type.name == "bool") return PortKind::kBool;
  if (type.name == "str" || type.name == "Device") return PortKind::kString;
  if (type.name == "NoneType" || type.name == "None") return PortKind::kNone;
  return std::nullopt;
}

const char* KindName(PortKind kind) {
  constexpr const char* kNames[] = {"None", "a tensor", "an integer", "a number", "a boolean", "a string"};
  return kNames[static_cast<int>(kind)];
}

void Declare(const Type& declared, const std::string& name, const Bytecode& bytecode, int depth, size_t& room,
             std::vector<Port>& ports) {
  const Type& type = Resolved(declared, bytecode);
  if (room == 0 || depth > kMaxDepth) return;
  --room;
  if (type.name == "Tuple" || type.name == "Dict") {
    for (size_t i = 0; i < type.parts.size(); ++i) {
      const std::string part = type.name == "Tuple" ? PartName(type, i) : i == 0 ? "key" : "value";
      Declare(type.parts[i], JoinPath(name, part), bytecode, depth + 1, room, ports);
    }
  } else if (!type.parts.empty()) {
    Declare(type.parts[0], type.name == "List" ? JoinPath(name, "0") : name, bytecode, depth + 1, room, ports);
  } else {
    Port& port = ports.emplace_back();
    port.kind = KindOf(type).value_or(PortKind::kTensor);
    port.name = name.substr(0, UINT8_MAX);
  }
}

class InputReader {
 public:
  InputReader(Machine& m, const Bytecode& bytecode, const Example& example, OpenNumbers open, Method& method)
      : m_(m), bytecode_(bytecode), given_(example.inputs), open_(open), method_(method) {}

  Items Run(const Function& function) {
    Items arguments;
    for (size_t i = 0; i < function.parameters.size() && m_.Step(); ++i) {
      const Function::Parameter& parameter = function.parameters[i];
      kept_ = 0;
      m_.heap.Spend(function.parameters.size());
      for (size_t later = i + 1; later < function.parameters.size(); ++later) {
        kept_ += MayBeLeftOff(function.parameters[later]) ? 0 : 1;
      }
      const bool is_left_off = left() == 0 && MayBeLeftOff(parameter);
      arguments.push_back(is_left_off ? parameter.default_value : Read(parameter.type, parameter.name, 0));
    }
    if (left() > 0)
      m_.Fail(BadArgument("expected at most {} input{}, but got {}", next(), next() == 1 ? "" : "s", given_.size()));
    return arguments;
  }

 private:
  // Whether an argument may be omitted. The file does not distinguish a default of None from no default.
  static bool MayBeLeftOff(const Function::Parameter& parameter) {
    return !parameter.default_value.Is(Kind::kNone) || parameter.type.name == "Optional";
  }

  size_t next() const { return method_.inputs.size(); }
  size_t left() const { return given_.size() - next(); }
  bool IsNoneNext() const { return left() > 0 && given_[next()].kind == PortKind::kNone; }

  bool Takes(const Type& declared, PortKind given, int depth) const {
    const Type& type = Resolved(declared, bytecode_);
    if (type.name == "Optional" && given == PortKind::kNone) return true;
    if (type.name != "Union" && !type.parts.empty() && depth < kMaxDepth) return Takes(type.parts[0], given, depth + 1);
    const std::optional<PortKind> kind = KindOf(type);
    return !kind || *kind == given || (kind == PortKind::kDouble && given == PortKind::kInt);
  }

  bool Fits(const Type& type, int depth) const { return Takes(type, given_[next()].kind, depth); }

  Item ReadContainer(const Type& type, const std::string& name, int depth) {
    Items items;
    while (left() > kept_ && Fits(type.parts[0], 0) && m_.Step()) {
      const size_t before = next();
      if (type.name == "List") {
        items.push_back(Read(type.parts[0], JoinPath(name, ToString(items.size())), depth + 1));
      } else {
        const Item key = ReadOne(type.parts[0], JoinPath(name, "key"), OpenNumbers::kNone);
        const std::string place = JoinPath(name, key.Is(Kind::kString) ? *key.text : ToString(items.size() / 2));
        PutEntry(m_, items, key, Read(type.parts.back(), place, depth + 1));
      }
      if (next() == before) break;
    }
    if (left() > kept_ && Takes(type.parts[0], PortKind::kInt, 0)) integer_would_join_ = next();
    if (left() > kept_ && IsNoneNext()) ReadOne({}, JoinPath(name, "end"), open_);
    return m_.heap.New(type.name == "List" ? Kind::kList : Kind::kDict, std::move(items));
  }

  Item Read(const Type& declared, const std::string& name, int depth) {
    const Type& type = Resolved(declared, bytecode_);
    m_.heap.Spend(name.size());
    if (depth > kMaxDepth) m_.Fail(Unsupported("the type of {} is nested too deeply", Quote(name)));
    if (!m_.Step()) return {};
    if (type.name == "Optional" && type.parts.size() == 1) {
      return IsNoneNext() ? ReadOne({}, name, open_) : Read(type.parts[0], name, depth + 1);
    }
    if ((type.name == "List" || type.name == "Dict") && !type.parts.empty()) return ReadContainer(type, name, depth);
    if (type.name.rfind("__torch__.", 0) == 0) {
      return m_.Fail(Unsupported("the argument {} is an object of class {}, which no caller can give", Quote(name),
                                 Quote(type.name)));
    }
    if (type.name != "Tuple") return ReadOne(type, name, open_);
    Items items;
    for (size_t i = 0; i < type.parts.size() && m_.ok(); ++i) {
      items.push_back(Read(type.parts[i], JoinPath(name, PartName(type, i)), depth + 1));
    }
    return m_.heap.New(Kind::kTuple, std::move(items));
  }

  Item ReadOne(const Type& type, const std::string& name, OpenNumbers open) {
    if (left() == 0) return m_.Fail(BadArgument("input {} ({}) is missing", next(), Quote(name)));
    Port port = given_[next()];
    if (!Fits(type, kMaxDepth)) {
      return m_.Fail(BadArgument("input {} ({}): expected {}, but got {}", next(), Quote(name), KindName(*KindOf(type)),
                                 KindName(port.kind)));
    }
    if (port.kind == PortKind::kInt && type.name == "float") {
      port.kind = PortKind::kDouble;
      port.real = static_cast<double>(port.integer);
    }
    const bool is_integer = port.kind == PortKind::kInt || port.kind == PortKind::kBool;
    port.name = name;
    port.only_real = port.kind == PortKind::kDouble && (type.name != "float" || integer_would_join_ == next());
    port.literal = port.kind == PortKind::kDouble ? open == OpenNumbers::kNone
                   : is_integer                   ? open != OpenNumbers::kAll
                                                  : port.kind != PortKind::kTensor;
    if (!port.literal && port.kind != PortKind::kTensor) {
      port.type = TensorType::Of(!is_integer                   ? DType::kF64
                                 : port.kind == PortKind::kInt ? DType::kI64
                                                               : DType::kBool,
                                 {});
    }
    method_.inputs.push_back(port);
    if (!port.literal) {
      Value* value = m_.b.graph().AddParameter(*method_.body, port.type);
      return port.kind == PortKind::kTensor ? m_.tensors.New(value, std::nullopt, StridesOf(port.type))
                                            : Item::Computed(value);
    }
    if (is_integer) return port.kind == PortKind::kInt ? Item::Int(port.integer) : Item::Bool(port.integer != 0);
    if (port.kind == PortKind::kDouble) return Item::Real(port.real);
    return port.kind == PortKind::kString ? m_.heap.NewString(port.text) : Item::None();
  }

  Machine& m_;
  const Bytecode& bytecode_;
  const std::vector<Port>& given_;
  OpenNumbers open_;
  Method& method_;
  size_t kept_ = 0;  // The number of inputs that are reserved for later arguments.
  // The position of an input that ended a list or dict only because of its kind.
  std::optional<size_t> integer_would_join_;
};

class OutputWriter {
 public:
  OutputWriter(Machine& m, Method& method) : m_(m), method_(method) {}

  Values values;

  void Write(const Item& item, const std::string& name, int depth) {
    m_.heap.Spend(sizeof(Port) + name.size());
    if (depth > kMaxDepth || method_.outputs.size() == kMaxPorts) {
      m_.Fail(Unsupported("the result is nested more than {} deep, or has more than {} parts", kMaxDepth, kMaxPorts));
    }
    if (!m_.Step()) return;
    const bool is_plain_object = item.Is(Kind::kObject) && item.box->path == nullptr && NativeName(*item.box).empty();
    if (item.is_sequence() || item.Is(Kind::kDict) || is_plain_object) return WriteParts(item, name, depth);
    WriteOne(item, name);
    if (!m_.ok()) m_.Fail(m_.b.TakeError().In(name.empty() ? "the result" : "the result " + Quote(name)));
  }

 private:
  void WriteParts(const Item& container, const std::string& name, int depth) {
    const Items& items = m_.Read(container);
    const bool is_dict = container.Is(Kind::kDict);
    const Box* keys = container.box->keys;
    for (size_t i = is_dict ? 1 : 0; i < items.size() && m_.ok(); i += is_dict ? 2 : 1) {
      const Item key = is_dict                                     ? items[i - 1]
                       : keys != nullptr && i < keys->items.size() ? keys->items[i]
                                                                   : Item::Int(static_cast<int64_t>(i));
      if (!key.Is(Kind::kString) && !key.is_known_number()) m_.Reject(key, "a key that is known while preparing");
      if (!m_.ok()) return;
      Write(items[i],
            JoinPath(name, key.Is(Kind::kString) ? *key.text
                           : key.Is(Kind::kReal) ? ToString(key.real)
                                                 : ToString(key.integer)),
            depth + 1);
    }
  }

  void WriteOne(const Item& item, const std::string& name) {
    Port& port = method_.outputs.emplace_back();
    port.name = name;
    if (item.Is(Kind::kTensor) || item.Is(Kind::kComputed)) {
      const View* view = item.Is(Kind::kTensor) ? &m_.tensors.ViewOf(item) : nullptr;
      if (view != nullptr && view->quantization)
        m_.Fail(Unsupported("it is a quantized tensor: dequantize it in the model"));
      const TensorType& type = values.emplace_back(view != nullptr ? m_.tensors.Read(*view) : item.value)->type;
      port.kind = view != nullptr              ? PortKind::kTensor
                  : type.dtype == DType::kBool ? PortKind::kBool
                  : IsFloat(type.dtype)        ? PortKind::kDouble
                                               : PortKind::kInt;
      port.literal = false;
      port.type = InMemoryFormat(type, kContiguous);
    } else if (item.Is(Kind::kComputedString)) {
      port.kind = PortKind::kString;
      port.literal = false;
      port.type = values.emplace_back(item.value)->type;
    } else if (item.Is(Kind::kReal)) {
      port.kind = PortKind::kDouble;
      port.real = item.real;
    } else if (item.is_number()) {
      port.kind = item.Is(Kind::kInt) ? PortKind::kInt : PortKind::kBool;
      port.integer = item.integer;
    } else if (item.Is(Kind::kString)) {
      m_.heap.Spend(item.text->size());
      port.kind = PortKind::kString;
      port.text = *item.text;
    } else if (!item.Is(Kind::kNone)) {
      m_.Reject(item, "a tensor, a number, a string or None");
    }
  }

  Machine& m_;
  Method& method_;
};

}  // namespace

std::vector<Port> DeclaredInputs(const Function& function, const Bytecode& bytecode) {
  std::vector<Port> ports;
  size_t room = UINT8_MAX;
  for (const Function::Parameter& parameter : function.parameters)
    Declare(parameter.type, parameter.name, bytecode, 0, room, ports);
  return ports;
}

Items TakeInputs(Machine& m, const Function& function, const Bytecode& bytecode, const Example& example,
                 OpenNumbers open, Method& method) {
  return InputReader(m, bytecode, example, open, method).Run(function);
}

Values GiveOutputs(Machine& m, const Item& result, Method& method) {
  OutputWriter writer(m, method);
  writer.Write(result, "", 0);
  return std::move(writer.values);
}

}  // namespace preheat::ptl
