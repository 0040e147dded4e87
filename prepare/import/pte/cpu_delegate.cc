#include "prepare/import/pte/cpu_delegate.h"
#include "prepare/graph/infer.h"

#include <algorithm>
#include <map>

#include "schema/operator_graph_generated.h"

namespace preheat::pte {
namespace {

namespace stored = wire::graph;

constexpr int8_t kCallKind = 0;
constexpr int8_t kTensorListKind = 1;

// The result points into `payload`.
Expected<const stored::Method*> OpenMethod(const AlignedBytes& payload) {
  if (payload.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return BadModel("the delegate's graph is too large");
  flatbuffers::Verifier verifier(payload.data(), payload.size());
  if (!stored::VerifyProgramBuffer(verifier)) return BadModel("the delegate's graph is damaged");
  const stored::Program& program = *stored::GetProgram(payload.data());
  if (Text(program.version()).substr(0, 2) != "1.") {
    return Unsupported("the delegate's graph has the version {}, not 1", Quote(Text(program.version())));
  }
  const stored::Method* method = ItemAt(program.methods(), 0);
  if (method == nullptr || method->graph() == nullptr) return BadModel("the delegate has no graph");
  return method;
}

// Turns a target such as "torch.ops.aten.relu.default" into a name such as "aten::relu".
std::string NameOfTarget(std::string_view target) {
  constexpr std::string_view kPrefix = "torch.ops.";
  constexpr std::string_view kSuffix = ".default";
  if (target.substr(0, kPrefix.size()) != kPrefix) return std::string(target);
  std::string name(target.substr(kPrefix.size()));
  if (const size_t dot = name.find('.'); dot != std::string::npos) name.replace(dot, 1, "::");
  const size_t last = std::min(name.rfind('.'), name.size());
  return name.substr(last) == kSuffix ? name.substr(0, last) : name;
}

Expected<TensorType> TypeOf(const stored::Type* type) {
  if (type == nullptr || Items(type->sizes()).size() > kMaxRank) return BadModel("a tensor has no valid type");
  std::vector<int64_t> sizes;
  bool is_plain = type->quantization() == nullptr;
  for (const stored::Size* size : Items(type->sizes())) {
    sizes.push_back(size->min());
    is_plain = is_plain && size->min() == size->max();
  }
  if (!is_plain) return Unsupported("a dynamic or packed tensor is not supported in this delegate");
  const TensorType decoded = TensorType::Of(DTypeOfScalarType(type->scalar_type()), sizes);
  if (!decoded.IsValid()) return BadModel("a tensor has no valid type");
  return decoded;
}

class GraphLowering {
 public:
  GraphLowering(Builder& b, Callees& callees, size_t payload_bytes)
      : b_(b), callees_(callees), budget_(payload_bytes) {}

  Error Run(const stored::Method& method, const Values& inputs, const StoredData& data, Values& outputs) {
    const stored::Graph& graph = *method.graph();
    for (const stored::Declaration* declaration : Items(graph.declarations())) {
      declarations_[Name(declaration->name())] = declaration->type();
    }
    for (size_t i = 0; i < inputs.size(); ++i) values_[Name(graph.inputs()->Get(i))] = inputs[i];
    for (const stored::Constant* constant : Items(method.constants())) {
      PREHEAT_ASSIGN(values_[Name(constant->name())], AddConstant(*constant, data));
    }
    for (const stored::Node* node : Items(graph.nodes())) {
      if (node->kind() != kCallKind) continue;
      const std::string name = NameOfTarget(Name(node->target()));
      b_.SetOrigin(name);
      Error error = Call(*node, name);
      if (!error.ok()) return error.In(Format("node {} ({})", Quote(Text(node->name())), name));
    }
    for (const flatbuffers::String* name : Items(graph.outputs())) outputs.push_back(Read(name));
    return b_.TakeError();
  }

 private:
  bool Spend(size_t items) {
    if (Error error = budget_.Spend(items); !error.ok()) b_.Fail(std::move(error));
    return b_.ok();
  }

  std::string_view Name(const flatbuffers::String* name) { return Spend(1 + Text(name).size()) ? Text(name) : ""; }

  Value* Read(const flatbuffers::String* name) {
    const auto found = values_.find(Name(name));
    if (found != values_.end() && found->second != nullptr) return found->second;
    return b_.Fail(BadModel("{} is not defined", Quote(Text(name))));
  }

  Expected<Value*> AddConstant(const stored::Constant& constant, const StoredData& data) {
    PREHEAT_ASSIGN(const TensorType type, TypeOf(constant.type()));
    const auto& order = Items(constant.type()->dim_order());
    if (!Spend(order.size())) return b_.TakeError();
    if (constant.is_written() || !std::is_sorted(order.begin(), order.end())) {
      return Unsupported("the weight {} is not a row-major constant", Quote(Text(constant.key())));
    }
    PREHEAT_ASSIGN(const Bytes bytes, data.Find(Name(constant.key())));
    if (static_cast<int64_t>(bytes.size()) < type.ByteSize()) {
      return BadModel("a tensor of {} needs {} bytes, but only {} are stored", type, type.ByteSize(), bytes.size());
    }
    return data.AddWeight(b_.graph(), type, bytes, Text(constant.key()));
  }

  // Makes a list of the results of item(i), for each position of a stored vector.
  template <typename Vector, typename Function>
  Argument ListOf(const Vector* vector, const Function& item) {
    std::vector<Argument> items;
    for (size_t i = 0; i < Items(vector).size() && Spend(1); ++i) items.push_back(item(i));
    return Argument::List(std::move(items));
  }

  Argument Integer(int64_t number, DType dtype = DType::kI64) { return Argument::Number(b_.Integer(number, dtype)); }
  Argument Real(double number) { return Argument::Number(b_.Real(number, DType::kF64)); }

  // Every number is a literal, because Call refuses a node that computes one: its result has no tensor's type.
  Argument Decode(const stored::Argument& given) {
    if (const auto* tensor = given.value_as_Tensor()) return Argument::Tensor(Read(tensor->name()));
    if (const auto* number = given.value_as_Int()) return Integer(number->value());
    if (const auto* number = given.value_as_Real()) return Real(number->value());
    if (const auto* truth = given.value_as_Bool()) return Integer(truth->value() ? 1 : 0, DType::kBool);
    if (const auto* text = given.value_as_Text()) return Argument::String(std::string(Name(text->value())));
    if (const auto* dtype = given.value_as_ScalarType()) return Integer(dtype->value());
    if (const auto* list = given.value_as_Ints()) {
      return ListOf(list->values(), [&](size_t i) { return Integer(WideItem(*list->values(), i)); });
    }
    if (const auto* list = given.value_as_Reals()) {
      return ListOf(list->values(), [&](size_t i) { return Real(WideItem(*list->values(), i)); });
    }
    if (const auto* list = given.value_as_Bools()) {
      return ListOf(list->values(), [&](size_t i) { return Integer(list->values()->Get(i), DType::kBool); });
    }
    if (const auto* list = given.value_as_Tensors()) {
      return ListOf(list->names(), [&](size_t i) { return Argument::Tensor(Read(list->names()->Get(i))); });
    }
    if (const auto* list = given.value_as_OptionalTensors()) {
      return ListOf(list->names(), [&](size_t i) {
        return list->names()->Get(i)->size() > 0 ? Argument::Tensor(Read(list->names()->Get(i))) : Argument();
      });
    }
    if (given.value_type() != stored::Value::None) b_.Fail(Unsupported("an argument is of an unknown kind"));
    return {};
  }

  Error Call(const stored::Node& node, const std::string& name) {
    std::vector<Argument> arguments;
    for (const stored::NamedArgument* argument : Items(node.arguments())) {
      if (argument->argument() == nullptr || argument->is_written()) return Unsupported("it is not a pure operator");
      arguments.push_back(Decode(*argument->argument()));
    }
    std::vector<std::string_view> names;
    for (const stored::Result* result : Items(node.results())) {
      if (result->kind() != kTensorListKind) names.push_back(Name(result->name()));
      for (const flatbuffers::String* item : Items(result->names())) names.push_back(Name(item));
      if (!b_.ok()) return b_.TakeError();
    }
    std::vector<TensorType> declared(names.size());
    for (size_t i = 0; i < names.size(); ++i) {
      PREHEAT_ASSIGN(declared[i], TypeOf(declarations_[names[i]]));
    }
    const Operator* op = callees_.FindPure(name);
    if (op == nullptr || !b_.ok()) return b_.ok() ? Unsupported("it has no lowering") : b_.TakeError();
    if (op->context == nullptr) b_.graph().lowerings.insert(op->name);
    OpCall call(b_, *op, std::move(arguments), declared);
    op->lower(call);
    PREHEAT_TRY(b_.TakeError());
    if (call.results().size() != names.size() || !call.mutations().empty()) {
      return BadModel("it has {} results, but the file takes {}", call.results().size(), names.size());
    }
    for (size_t i = 0; i < names.size(); ++i) {
      Value* result = values_[names[i]] = call.results()[i];
      if (result != nullptr) PREHEAT_TRY(Declare(*result, declared[i]));
    }
    return {};
  }

  Builder& b_;
  Callees& callees_;
  Budget budget_;
  std::map<std::string_view, const stored::Type*> declarations_;
  std::map<std::string_view, Value*> values_;
};

}  // namespace

Expected<size_t> CheckCpuDelegate(const wire::Delegate& delegate, Bytes payload, Callees& callees,
                                  UnsupportedList& unsupported) {
  constexpr uint8_t kVersion[] = {1, 0, 0, 0};
  const wire::DelegateOption* version = ItemAt(delegate.options(), 0);
  if (version == nullptr || Text(version->key()) != "cpu_delegate_version" ||
      !std::equal(Items(version->value()).begin(), Items(version->value()).end(), kVersion, std::end(kVersion))) {
    return Unsupported("only version 1 of this delegate is supported");
  }
  const AlignedBytes aligned(payload);
  PREHEAT_ASSIGN(const stored::Method* method, OpenMethod(aligned));
  const auto& roles = Items(method->output_roles());
  const auto is_write = [](const stored::OutputRole* role) { return role->kind() != 0; };
  if (Items(method->states()).size() > 0 || std::any_of(roles.begin(), roles.end(), is_write)) {
    return Unsupported("a write to a buffer or an input is not supported inside this delegate");
  }
  Budget budget(payload.size());
  for (const stored::Node* node : Items(method->graph()->nodes())) {
    PREHEAT_TRY(budget.Spend(1 + Text(node->target()).size()));
    const std::string name = NameOfTarget(Text(node->target()));
    if (node->kind() == kCallKind && callees.FindPure(name) == nullptr) Callees::Refuse(name, unsupported);
  }
  return size_t{Items(method->graph()->inputs()).size()};
}

Values LowerCpuDelegate(Builder& b, Bytes payload, const Values& inputs, Callees& callees, const StoredData& data) {
  const AlignedBytes aligned(payload);
  const Expected<const stored::Method*> method = OpenMethod(aligned);
  Values outputs;
  Error error =
      method.ok() ? GraphLowering(b, callees, payload.size()).Run(**method, inputs, data, outputs) : method.error();
  if (!error.ok()) b.Fail(std::move(error));
  return outputs;
}

}  // namespace preheat::pte
