// A program's graph takes its weights and the caller's inputs. As exported, it writes to them in place. After
// run_decompositions() it returns their new contents instead, which are then written here, so that both forms end
// alike.
#include "prepare/import/pt2/method.h"

#include <algorithm>

#include "prepare/graph/infer.h"
#include "prepare/import/choose_bounds.h"
#include "prepare/import/eager/control.h"
#include "prepare/import/pt2/guards.h"
#include "prepare/import/pt2/names.h"

namespace preheat::pt2 {
namespace {

// Describes a number, a string or None, which need not be known yet.
Port PortOf(Machine& m, const Item& item) {
  Port port;
  if (item.Is(Kind::kString)) {
    port.kind = PortKind::kString;
    port.text = *item.text;
  } else if (item.is_number()) {
    port.type = TensorType::Of(m.Scalar(item)->type.dtype, {});
    port.kind = port.type.dtype == DType::kBool ? PortKind::kBool
                : IsFloat(port.type.dtype)      ? PortKind::kDouble
                                                : PortKind::kInt;
    port.literal = item.is_known_number();
    if (item.Is(Kind::kReal)) port.real = item.real;
    if (item.Is(Kind::kInt) || item.Is(Kind::kBool)) port.integer = item.integer;
  } else if (!item.Is(Kind::kNone)) {
    m.Reject(item, "a tensor, a number, a string or None");
  }
  return port;
}

bool IsOnlyChannelsLast(const Json& meta) {
  return HasMemoryFormat(meta, kContiguous) == false && HasMemoryFormat(meta, kChannelsLast) == true &&
         meta["sizes"].items.size() >= 4;
}

bool IsAllZeros(const Value& constant) {
  const auto is_zero = [](std::byte byte) { return byte == std::byte{0}; };
  return constant.slot != nullptr && std::all_of(constant.slot->bytes.begin(), constant.slot->bytes.end(), is_zero);
}

class MethodImporter {
 public:
  MethodImporter(const Importer& importer, const Json& program, const Weights::ByName& weights, Method& method)
      : importer_(importer),
        graph_(importer.graph),
        program_(program),
        module_(program["graph_module"]),
        declarations_(module_["graph"]),
        weights_(weights),
        method_(method),
        symbols_(program["range_constraints"], method) {}

  Error DescribeInputs() {
    const Heap::Scope scope(importer_.heap);
    Machine m(graph_, *graph_.AddRegion(), importer_.heap);
    const std::vector<Leaf> leaves = LeavesOf(module_["graph"]["inputs"]);
    const std::vector<Json>& specs = module_["signature"]["input_specs"].items;
    if (leaves.size() != specs.size()) return BadModel("its signature does not fit its graph");
    for (size_t i = 0; i < specs.size() && m.Step(); ++i) {
      const Json& spec = specs[i].at(0);
      Placeholder& placeholder = placeholders_.emplace_back(Placeholder{leaves[i]});
      if (spec.key() == "user_input" || spec.key() == "constant_input") {
        method_.inputs.push_back(InputPort(m, leaves[i]));
        method_.inputs.back().name = leaves[i].name.empty() ? spec["name"].text() : leaves[i].name;
        continue;
      }
      placeholder.is_token = spec.key() == "token";
      if (placeholder.is_token) continue;
      placeholder.weight_name = spec.at(1).text();
      const auto found = weights_.find(placeholder.weight_name);
      if (found == weights_.end()) return Unsupported("it takes a {} that the archive lacks", Quote(spec.key()));
      placeholder.weight = found->second;
    }
    const std::vector<std::string> names = InputNames(module_, method_.inputs.size());
    for (size_t i = 0; i < names.size(); ++i) method_.inputs[i].name = names[i];
    return m.b.TakeError();
  }

  // Lowers the graph with all weights as constants. If it writes to some, it is lowered again with those as states.
  Error Lower() {
    for (;;) {
      const size_t known = states_.size();
      Error error = LowerOnce();
      if (states_.size() != known && !importer_.heap.exhausted()) continue;
      if (!error.ok()) {
        method_.outputs.clear();
        method_.body = nullptr;
      }
      return error;
    }
  }

 private:
  struct Placeholder {
    Leaf leaf;
    Weight* weight = nullptr;  // It is null for a token, and for one of the caller's inputs.
    std::string_view weight_name = {};
    bool is_token = false;  // A token is an empty tensor that only orders the operators with side effects.
  };

  // A tensor that the graph may write to.
  struct Writable {
    Item tensor;
    Value* before;
    Box* storage;

    bool IsWritten() const { return storage->poison != nullptr || storage->items[0].value != before; }
  };

  // One try at lowering the graph.
  struct Attempt {
    Machine& m;
    Lowering& lowering;
    std::map<const Weight*, Item> weights = {};
    std::vector<std::pair<const Weight*, Writable>> tensors = {};  // The weights that are plain tensors.
    std::vector<std::pair<size_t, Writable>> inputs = {};  // The tensors among the method's inputs, by position.
    Values results = {};
  };

  Port InputPort(Machine& m, const Leaf& leaf) {
    if (leaf.name.empty()) return PortOf(m, ConstantOf(m, leaf));
    if (leaf.form != "as_tensor") {
      const DType dtype = leaf.form == "as_sym_int"    ? DType::kI64
                          : leaf.form == "as_sym_bool" ? DType::kBool
                                                       : DType::kF64;
      const Json& sym_int = declarations_.Integer(leaf.name);
      if (const std::optional<int64_t> fixed = sym_int["as_int"].Integer()) return PortOf(m, Item::Int(*fixed));
      Port port = PortOf(m, Item::Computed(graph_.AddValue(TensorType::Of(dtype, {}))));
      if (dtype == DType::kI64) port.axes = {symbols_.InputRule(sym_int, false)};
      return port;
    }
    const Json& meta = declarations_.Tensor(leaf.name);
    const Expected<TensorType> type = TypeOf(meta);
    if (!type.ok()) return PortOf(m, m.Fail(type.error().In("the input " + Quote(leaf.name))));
    const bool is_channels_last = IsOnlyChannelsLast(meta);
    has_channels_last_input_ = has_channels_last_input_ || is_channels_last;
    Port port;
    port.kind = PortKind::kTensor;
    port.literal = false;
    port.type = InMemoryFormat(*type, is_channels_last ? kChannelsLast : kContiguous);
    for (int axis = 0; axis < type->rank && !type->is_static(); ++axis) {
      port.axes.push_back(symbols_.InputRule(meta["sizes"].at(axis), axis == 0 && type->rank > 1));
    }
    return port;
  }

  static Writable NewWritable(Machine& m, Value* value, Strides strides) {
    if (!value->type.is_static() || (strides && strides->size() != value->type.shape().size())) strides.reset();
    const Item tensor = m.tensors.New(value, std::nullopt, std::move(strides));
    return {tensor, value, m.tensors.ViewOf(tensor).storage};
  }

  Item BindInput(Attempt& attempt, size_t position, const Leaf& leaf) {
    Machine& m = attempt.m;
    const Port& port = method_.inputs[position];
    if (port.literal) return leaf.name.empty() ? ConstantOf(m, leaf) : Item::Int(port.integer);
    Value* parameter = graph_.AddParameter(*method_.body, InMemoryFormat(port.type, kContiguous));
    if (port.kind == PortKind::kTensor) {
      const Writable input = NewWritable(m, parameter, HintsOf(declarations_.Tensor(leaf.name)["strides"]));
      return attempt.inputs.emplace_back(position, input).second.tensor;
    }
    if (!port.axes.empty()) {
      const int64_t bound = SizeAtBound(method_, port.axes[0]);
      parameter->estimate = Estimate{bound, static_cast<double>(bound), false};
    }
    return Item::Computed(parameter);
  }

  Item BindWeight(Attempt& attempt, const Weight& weight) {  // NOLINT(misc-no-recursion): subclasses nest little.
    Machine& m = attempt.m;
    if (const auto tied = attempt.weights.find(&weight); tied != attempt.weights.end()) return tied->second;
    const std::string* path = m.heap.StoreText(weight.names[0]);
    Item item;
    if (!weight.stored.poison.empty()) {
      item = m.heap.NewText(Kind::kPoison, Format("the weight {}: {}", Quote(*path), weight.stored.poison));
    } else if (!weight.parts.empty()) {
      Items keys;
      Items parts;
      for (const auto& [key, part] : weight.parts) {
        keys.push_back(m.heap.NewString(key));
        parts.push_back(BindWeight(attempt, *part));
      }
      item = m.heap.New(Kind::kObject, std::move(parts));
      item.box->keys = m.heap.NewBox(std::move(keys));
      item.box->class_name = m.heap.StoreText("tensor subclass " + *path);
    } else {
      const auto state = states_.find(&weight);
      Value* value = state != states_.end() ? graph_.AddValue(graph_.states[state->second].type) : weight.value;
      const Writable tensor =
          attempt.tensors.emplace_back(&weight, NewWritable(m, value, weight.stored.strides)).second;
      tensor.storage->path = path;
      if (weight.overlaps) m.tensors.ForbidWrites(*tensor.storage);
      item = tensor.tensor;
    }
    return attempt.weights[&weight] = item;
  }

  // Returns an output's value, and describes it by `meta`, which may be null.
  void AddOutput(Attempt& attempt, const Item& item, const Json& meta, const std::string& name) {
    Machine& m = attempt.m;
    Port port;
    if (item.Is(Kind::kTensor)) {
      const View& view = m.tensors.ViewOf(item);
      if (view.quantization) m.Fail(Unsupported("it is a quantized tensor: dequantize it in the model"));
      const TensorType& type = attempt.results.emplace_back(m.tensors.Read(view))->type;
      port.kind = PortKind::kTensor;
      port.literal = false;
      // Only a caller who gives channels-last tensors expects to get them.
      port.type =
          InMemoryFormat(type, has_channels_last_input_ && IsOnlyChannelsLast(meta) ? kChannelsLast : kContiguous);
      const bool has_rules =
          !type.is_static() && !method_.symbols.empty() && meta["sizes"].items.size() == type.shape().size();
      for (int axis = 0; has_rules && axis < type.rank; ++axis)
        port.axes.push_back(symbols_.Rule(meta["sizes"].at(axis)));
    } else {
      port = PortOf(m, item);
      if (!port.literal) attempt.results.push_back(item.value);
    }
    port.name = name;
    method_.outputs.push_back(std::move(port));
    if (!m.ok()) m.Fail(m.b.TakeError().In("the output " + Quote(name)));
  }

  // Makes the writes that a decomposed graph returns, and adds the outputs: first the inputs that were written, and
  // then what the model returns. `targets` has the placeholders' tensors by the names that the signature knows them by.
  void AddOutputs(Attempt& attempt, Items returned, const std::map<std::string_view, Item> (&targets)[2]) {
    Machine& m = attempt.m;
    const std::vector<Json>& specs = module_["signature"]["output_specs"].items;
    if (specs.size() != returned.size()) m.Fail(BadModel("its signature does not fit its graph"));
    if (!m.ok()) return;
    // All results are read before any write, since one may be the old contents of a buffer.
    for (Item& item : returned) {
      if (!item.Is(Kind::kTensor)) continue;
      const View& view = m.tensors.ViewOf(item);
      item = m.tensors.New(m.tensors.Read(view), view.quantization);
    }
    std::vector<size_t> outputs;
    for (size_t i = 0; i < specs.size() && m.Step(); ++i) {
      const Json& spec = specs[i].at(0);
      const std::map<std::string_view, Item>& named = targets[spec.key() == "user_input_mutation" ? 0 : 1];
      const auto target = named.find(spec.at(1).text());
      if (spec.key() == "token") continue;
      if (spec.key() == "user_output") {
        outputs.push_back(i);
      } else if (spec.key().find("_mutation") == std::string_view::npos || target == named.end()) {
        m.Fail(Unsupported("an output of the kind {} is not supported", Quote(spec.key())));
      } else {
        m.tensors.Write(target->second, m.tensors.Read(m.tensors.ViewOf(returned[i])), std::nullopt);
      }
    }
    for (const auto& [position, input] : attempt.inputs) {
      if (!m.ok() || !input.IsWritten()) continue;
      AddOutput(attempt, input.tensor, Json(), method_.inputs[position].name);
      Port& output = method_.outputs.back();
      if (m.ok() && output.type.rank == method_.inputs[position].type.rank) {
        std::copy_n(method_.inputs[position].type.dim_order, kMaxRank, output.type.dim_order);
      }
    }
    const std::vector<Leaf> leaves = LeavesOf(module_["graph"]["outputs"]);
    const std::vector<std::string> names = OutputNames(module_, outputs.size());
    for (size_t i = 0; i < outputs.size() && m.Step(); ++i) {
      AddOutput(attempt, returned[outputs[i]], declarations_.Tensor(leaves[outputs[i]].name),
                names.empty() ? ToString(i) : names[i]);
    }
  }

  // Makes the states parameters and results of the body, and each weight that was written a state for the next attempt.
  void AddStates(Attempt& attempt) {
    Machine& m = attempt.m;
    for (const auto& [weight, tensor] : attempt.tensors) {
      if (const auto state = states_.find(weight); state != states_.end()) {
        method_.states.push_back(state->second);
        method_.body->parameters.push_back(tensor.before);
        Value* after = attempt.results.emplace_back(m.tensors.Read(View(), *tensor.storage));
        if (m.ok()) m.Fail(Declare(*after, tensor.before->type));
      } else if (tensor.IsWritten()) {
        states_[weight] = graph_.states.size();
        Value* initial = weight->value;
        graph_.states.push_back(
            {weight->names[0], InMemoryFormat(initial->type, kContiguous), IsAllZeros(*initial) ? nullptr : initial});
      }
    }
  }

  // Makes the smallest result depend on the checks.
  static void KeepChecks(Attempt& attempt) {
    const auto is_smaller = [](const Value* x, const Value* y) { return x->type.ByteSize() < y->type.ByteSize(); };
    const auto result = std::min_element(attempt.results.begin(), attempt.results.end(), is_smaller);
    if (attempt.lowering.checks == nullptr || result == attempt.results.end()) return;
    Value* checked = Require(attempt.m.b, *result, std::exchange(attempt.lowering.checks, nullptr), "");
    *result = checked;
  }

  Error LowerOnce() {
    method_.body = graph_.AddRegion();
    method_.outputs.clear();
    method_.states.clear();
    const Heap::Scope scope(importer_.heap);
    Machine m(graph_, *method_.body, importer_.heap);
    m.is_grad_enabled = false;
    Lowering lowering(m, importer_.callees, symbols_);
    Attempt attempt{m, lowering};

    Items arguments;
    std::map<std::string, Item> inputs_by_name;
    std::map<std::string_view, Item> targets[2];
    size_t position = 0;
    for (const Placeholder& placeholder : placeholders_) {
      if (!m.Step()) break;
      if (placeholder.is_token) {
        arguments.push_back(m.tensors.New(Broadcast(m.b, m.b.Real(0, DType::kF32), {0})));
      } else if (placeholder.weight != nullptr) {
        targets[1][placeholder.weight_name] = arguments.emplace_back(BindWeight(attempt, *placeholder.weight));
      } else {
        targets[0][placeholder.leaf.name] = arguments.emplace_back(BindInput(attempt, position, placeholder.leaf));
        inputs_by_name[method_.inputs[position++].name] = arguments.back();
      }
    }
    AssertGuards(lowering, program_["guards_code"], inputs_by_name);
    Items returned = lowering.Run(module_["graph"], arguments);
    m.b.SetOrigin("output");
    AddOutputs(attempt, std::move(returned), targets);
    KeepChecks(attempt);
    AddStates(attempt);
    KeepChecks(attempt);
    PREHEAT_TRY(m.b.TakeError());
    m.b.Yield(attempt.results);
    return {};
  }

  const Importer& importer_;
  Graph& graph_;
  const Json& program_;
  const Json& module_;
  const Declarations declarations_;
  const Weights::ByName& weights_;
  Method& method_;
  Symbols symbols_;
  std::vector<Placeholder> placeholders_;
  std::map<const Weight*, size_t> states_;  // Indices into the graph's states.
  bool has_channels_last_input_ = false;
};

}  // namespace

Error ImportMethod(const Importer& importer, const Json& program, const Weights::ByName& weights, Method& method) {
  MethodImporter steps(importer, program, weights, method);
  const Error unknown = importer.callees.CheckKnown(program);
  method.failure = steps.DescribeInputs();
  if (method.failure.ok()) {
    method.failure = ChooseBounds(method, importer.method_count, importer.sources);
    if (method.failure.code() == Code::kInvalidArgument) return method.failure.In("method " + Quote(method.name));
  }
  if (!method.failure.ok()) {
    method.inputs.clear();
    method.symbols.clear();
  }
  if (!unknown.ok()) method.failure = unknown;
  if (method.failure.ok()) method.failure = steps.Lower();
  return {};
}

}  // namespace preheat::pt2
