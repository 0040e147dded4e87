#include "prepare/graph/builder.h"

#include "kernels/common/elements.h"
#include "kernels/portable/complex.h"
#include "prepare/graph/infer.h"
#include "runtime/limits.h"

namespace preheat {
namespace {

template <typename Number>
Value* AddScalar(Graph& graph, Number number, DType dtype) {
  alignas(int64_t) std::byte element[ElementBytes(DType::kC128)] = {};
  const TensorType type = TensorType::Of(dtype, {});
  // A complex number's real part comes first, and its imaginary part stays zero.
  Store(number, Tensor{element, PartType(dtype)});
  return graph.AddLiteral(type, element);
}

Error CheckSize(const Graph& graph) {
  if (graph.value_count() <= kMaxGraphValues) return {};
  return Unsupported("the program is too large: it comes to more than {} values", kMaxGraphValues);
}

}  // namespace

Dim Dim::Of(Value* scalar) {
  Dim dim(scalar->estimate ? scalar->estimate->integer : 0);
  if (!scalar->estimate || !scalar->estimate->exact) dim.value = scalar;
  return dim;
}

Value* Builder::Placeholder() { return graph_.AddValue(TensorType::Of(DType::kF32, {})); }

Value* Builder::Fail(Error error) {
  if (ok()) error_ = std::move(error);
  return Placeholder();
}

Values Builder::AddNode(const Kernel& kernel, Values inputs, Span<const int64_t> words,
                        const std::vector<Binding>& bindings) {
  // Only importers, which append before a yield, are checked. Rewrites have limits of their own.
  if (ok() && before_->Is(kYield)) error_ = CheckSize(graph_);
  if (ok()) {
    while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
    for (const Binding& binding : bindings) inputs.push_back(binding.value);
    Node& node = *graph_.AddNode(kernel, inputs, *before_);
    for (const Binding& binding : bindings) node.dynamic_words.push_back(binding.word);
    node.attribute_words.assign(words.begin(), words.end());
    node.origin = origin_;
    error_ = Infer(graph_, node);
    if (ok()) return node.outputs;
    Graph::Erase(node);
  }
  Values placeholders(kMaxOutputs, Placeholder());
  return placeholders;
}

Values Builder::AddLike(const Node& node, const Values& operands) {
  std::vector<Binding> bindings;
  for (size_t i = 0; i < node.dynamic_words.size(); ++i) {
    bindings.push_back({node.dynamic_words[i], node.inputs[node.operand_count() + i]});
  }
  Values outputs = AddNode(*node.kernel, operands, node.attribute_words, bindings);
  if (ok()) outputs[0]->producer->origin = node.origin;
  return outputs;
}

Value* Builder::Real(double number, DType dtype) {
  return IsValid(dtype) ? AddScalar(graph_, number, dtype) : Fail(BadModel("a number needs a dtype"));
}

Value* Builder::Integer(int64_t number, DType dtype) {
  return IsValid(dtype) ? AddScalar(graph_, number, dtype) : Fail(BadModel("a number needs a dtype"));
}

Node& Builder::BeginCond(Value* predicate) {
  Node& node = *graph_.AddNode(kCond, {predicate}, *before_);
  node.origin = origin_;
  graph_.AddRegion(&node);
  graph_.AddRegion(&node);
  return node;
}

Node& Builder::BeginLoop(Value* count, const Values& initial, const std::vector<TensorType>& carries) {
  Values inputs = {count};
  inputs.insert(inputs.end(), initial.begin(), initial.end());
  Node& node = *graph_.AddNode(kLoop, inputs, *before_);
  node.origin = origin_;
  Region& body = *graph_.AddRegion(&node);
  graph_.AddParameter(body, TensorType::Of(DType::kI64, {}));
  for (const TensorType& carry : carries) {
    graph_.AddParameter(body, TensorType::Of(carry.dtype, carry.shape()))->type.dynamism = carry.dynamism;
  }
  return node;
}

Values Builder::Finish(Node& node) {
  before_ = node.next;
  if (ok()) error_ = CheckSize(graph_);
  if (ok()) error_ = Infer(graph_, node);
  return ok() ? node.outputs : Values(node.regions[0]->results().size(), Placeholder());
}

}  // namespace preheat
