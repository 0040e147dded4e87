#include "prepare/targets/cpu/fuse_elementwise.h"

#include <algorithm>
#include <map>

#include "kernels/common/operands.h"
#include "kernels/cpu/elementwise/vector_elementwise.h"
#include "kernels/portable/views.h"
#include "prepare/graph/prefetched.h"
#include "prepare/graph/value_map.h"
#include "prepare/passes/match.h"
#include "prepare/targets/cpu/formula_writer.h"

namespace preheat {
namespace {

// Scalars are left to the portable kernels, which have a shortcut for them.
bool IsCandidate(const Node& node) {
  return node.parent != nullptr && node.kernel->elementwise && node.outputs.size() == 1 && node.dynamic_words.empty() &&
         node.output()->type.rank > 0;
}

// Whether the file declares a result static although its operands are not, which only the node itself can check.
bool ChecksItsSizes(const Node& node) {
  const auto is_dynamic = [](const Value* input) { return input != nullptr && !input->type.is_static(); };
  return node.output()->type.is_static() && std::any_of(node.inputs.begin(), node.inputs.end(), is_dynamic);
}

// Whether a value, or what it is a view of, is also updated in place. Reading it later would force a copy.
bool IsUpdated(const Value* value) {
  constexpr size_t kMaxUsersSearched = 16;
  constexpr int kMaxViews = 8;
  for (int views = 0; value != nullptr && views < kMaxViews; ++views) {
    for (size_t use = 0; use < std::min(value->users.size(), kMaxUsersSearched); ++use) {
      if (value->users[use]->kernel->partial_update != nullptr && value->use_inputs[use] == 0) return true;
    }
    const Node* view = value->constant ? nullptr : value->producer;
    value = view != nullptr && view->kernel->view != nullptr ? view->input(0) : nullptr;
  }
  return false;
}

// Whether an operand of a formula can be read in the epilogue that computes `result`. Dynamic sizes with equal bounds
// are taken to be equal, as for a residual, but a static size could have been meant to broadcast a dynamic one.
bool SuitsEpilogue(const Value& operand, const Value& result) {
  const TensorType& type = operand.type;
  const Node& producer = *result.producer;
  // A kernel that needs adjacent columns would get a copy of such a view.
  const Node* permute = Producer(&operand, kPermute);
  const bool is_transposed = permute != nullptr && type.ElementCount() == result.type.ElementCount() &&
                             AxesOf(*permute).back() != type.rank - 1;
  if (producer.kernel->unit_axis != nullptr && (is_transposed || Producer(&operand, kBroadcast) != nullptr))
    return false;
  if (result.type.is_static() || !type.is_static()) return true;
  const Value* weight = producer.input(gemm_input::kWeight);
  const bool has_static_columns = producer.kernel->macs_per_result != nullptr && weight->type.is_static();
  return type.ElementCount() == (type.rank > 0 && has_static_columns ? type.size(-1) : 1);
}

class Fusion {
 public:
  Fusion(Graph& graph, const std::vector<Node*>& nodes) : graph_(graph) {
    size_t position = 0;
    for (const Node* node : Prefetched(nodes)) {
      for (const Value* output : node->outputs) positions_[output] = position;
      ++position;
    }
  }

  // Fuses a node with as many of the nodes before it as possible.
  void FuseInto(Node& root) {
    group_ = {&root};
    std::optional<WrittenFormula> formula = WrittenFormula::Of(group_);
    if (!formula) return;
    // Producers are tried from the last to the first, so that all users of each have been decided on.
    std::map<size_t, Node*> producers;
    AddProducers(root, producers);
    Node* host = nullptr;
    while (!producers.empty()) {
      Node& node = *producers.rbegin()->second;
      producers.erase(std::prev(producers.end()));
      if (!CanJoin(node)) continue;
      if (host == nullptr && TakesFormula(*node.kernel) && SameType(*node.output(), *root.output())) host = &node;
      if (!IsCandidate(node)) continue;
      group_.insert(group_.begin(), &node);
      if (std::optional<WrittenFormula> longer = WrittenFormula::Of(group_)) {
        formula = std::move(longer);
        AddProducers(node, producers);
      } else {
        group_.erase(group_.begin());
      }
    }
    if (host != nullptr && JoinEpilogue(*host)) return;
    if (group_.size() > 1 || (root.kernel->replaces == nullptr && formula->has_fast_loop)) {
      Replace(kVectorFormula, formula->operands, formula->words, {}, root.origin);
    }
  }

 private:
  static constexpr size_t kNoPosition = SIZE_MAX;

  static bool SameType(const Value& a, const Value& b) {
    return a.type.dtype == b.type.dtype && a.type.dynamism == b.type.dynamism &&
           SameShape(a.type.shape(), b.type.shape());
  }

  Node& root() const { return *group_.back(); }

  void AddProducers(const Node& node, std::map<size_t, Node*>& producers) const {
    for (const Value* input : node.inputs) {
      if (positions_.Get(input) != kNoPosition) producers.emplace(positions_.Get(input), input->producer);
    }
  }

  // A result that the group broadcasts stays out of it, since its elements would be computed several times.
  bool CanJoin(const Node& node) const {
    if (node.parent != root().parent || node.outputs.size() != 1) return false;
    const Value& result = *node.output();
    const auto is_member = [&](const Node* user) { return std::count(group_.begin(), group_.end(), user) != 0; };
    return result.type.ElementCount() == root().output()->type.ElementCount() && !ChecksItsSizes(node) &&
           std::all_of(result.users.begin(), result.users.end(), is_member) &&
           std::none_of(node.inputs.begin(), node.inputs.end(), IsUpdated);
  }

  bool JoinEpilogue(const Node& host) {
    const std::optional<WrittenFormula> formula = WrittenFormula::Of(group_, host.output());
    if (!formula || kFirstFormulaWord + formula->words.size() > kMaxAttributeWords) return false;
    Values inputs(host.inputs.data(), host.inputs.data() + host.operand_count());
    inputs.resize(kFirstFormulaInput);
    for (size_t i = 1; i < formula->operands.size(); ++i) {
      if (!SuitsEpilogue(*formula->operands[i], *host.output())) return false;
      inputs.push_back(formula->operands[i]);
    }
    std::vector<int64_t> words(host.attribute_words.begin(), host.attribute_words.end());
    if (words.size() > kFirstFormulaWord && words[kFirstFormulaWord] != 0) return false;
    words.resize(kFirstFormulaWord);
    words.insert(words.end(), formula->words.begin(), formula->words.end());
    std::vector<Binding> bindings;
    for (const uint32_t word : host.dynamic_words) {
      bindings.push_back({word, host.inputs[host.operand_count() + bindings.size()]});
    }
    return Replace(*host.kernel, inputs, words, bindings, host.origin);
  }

  // Puts one node in the place of the group, unless its shape rule refuses.
  bool Replace(const Kernel& kernel, const Values& inputs, Span<const int64_t> words,
               const std::vector<Binding>& bindings, std::string_view origin) {
    Builder b(graph_, root());
    b.SetOrigin(origin);
    Value& result = *b.AddNode(kernel, inputs, words, bindings)[0];
    if (!b.ok()) return false;
    result.type = root().output()->type;
    Graph::Replace(*root().output(), result);
    Graph::EraseIfUnused(root());
    return true;
  }

  Graph& graph_;
  ValueMap<size_t> positions_{kNoPosition};  // That of each value's producer among the original nodes.
  std::vector<Node*> group_;                 // In execution order.
};

}  // namespace

Error FuseElementwise(Graph& graph, Method& method) {
  const std::vector<Node*> nodes = Walk(*method.body);
  Fusion fusion(graph, nodes);
  for (Node* node : Prefetched({nodes.rbegin(), nodes.rend()})) {
    if (IsCandidate(*node)) fusion.FuseInto(*node);
  }
  return {};
}

}  // namespace preheat
