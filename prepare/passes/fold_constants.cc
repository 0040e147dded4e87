#include "prepare/passes/fold_constants.h"

#include <algorithm>
#include <unordered_map>

#include "kernels/portable/copy.h"
#include "kernels/portable/quantize.h"
#include "prepare/graph/evaluate.h"
#include "prepare/graph/prefetched.h"
#include "prepare/graph/work.h"

namespace preheat {
namespace {

constexpr int64_t kSmallBytes = 16 << 10;
constexpr int64_t kMaxTableBytes = 16 << 20;
constexpr int64_t kMaxTotalTableBytes = 256 << 20;  // Intermediate results count towards this too.

// Whether a node can be computed ahead of time. A custom operator cannot, since the app expects it in each call.
bool IsPureOnConstants(const Node& node) {
  const auto is_constant = [](const Value* input) { return input == nullptr || input->constant; };
  const auto is_static = [](const Value* output) { return output->type.is_static(); };
  return node.kernel->infer != nullptr && !node.kernel->random && node.kernel->context == nullptr &&
         std::all_of(node.inputs.begin(), node.inputs.end(), is_constant) &&
         std::all_of(node.outputs.begin(), node.outputs.end(), is_static);
}

int64_t BytesOf(const Values& values) {
  int64_t bytes = 0;
  for (const Value* value : values) bytes += value != nullptr ? value->type.ByteSize() : 0;
  return bytes;
}

// Whether folding would raise an error, such as an index out of range, in a branch or loop that may never run.
bool WouldFailEarly(Graph& graph, const Node& node) {
  return node.parent->owner != nullptr && node.kernel->view == nullptr && !Evaluate(*graph.Fold(node)).ok();
}

// Replaces a node's results by lazy constants. `equal` is the node itself, or a copy of it that reads constants.
void Fold(Graph& graph, Node& node, const Node& equal) {
  for (size_t i = 0; i < node.outputs.size(); ++i) Graph::Replace(*node.output(i), *graph.Fold(equal, i));
  Graph::EraseIfUnused(node);
}

// Computes the small inputs of a node now, so that a long chain of constants is not evaluated over and over.
void EvaluateSmallInputs(Graph& graph, Node& node) {
  for (Value*& input : node.inputs) {
    if (input == nullptr || input->slot != nullptr || input->type.ByteSize() > kSmallBytes) continue;
    std::vector<std::byte> bytes(input->type.ByteSize() + kAlignment + kOverreadBytes);
    std::byte* aligned = bytes.data() + (-reinterpret_cast<uintptr_t>(bytes.data()) & (kAlignment - 1));
    if (EvaluateInto(*input, LocalTensor(input->type, aligned)).ok()) input = graph.AddLiteral(input->type, aligned);
  }
}

class Folder {
 public:
  explicit Folder(Graph& graph) : graph_(graph) {}

  void Visit(Node& node) {
    const auto is_computed = [&](const Value* input) {
      return input != nullptr && !input->constant && unfolded_.count(input) == 0;
    };
    if (std::any_of(node.inputs.begin(), node.inputs.end(), is_computed)) return;
    Node equal = node;
    int64_t source_bytes = 0;
    for (Value*& input : equal.inputs) {
      const auto found = unfolded_.find(input);
      if (found == unfolded_.end()) {
        source_bytes += BytesOf({input});
        continue;
      }
      input = found->second.constant;
      source_bytes += found->second.source_bytes;
    }
    if (node.kernel->packs || !IsPureOnConstants(equal)) return;
    if (!IsShallow(equal)) EvaluateSmallInputs(graph_, equal);
    if (!IsShallow(equal)) return;

    const int64_t bytes = BytesOf(node.outputs);
    const bool grows = bytes - source_bytes > kSmallBytes;
    if (grows && (bytes > std::min(kMaxTableBytes, table_budget_) || Dequantizes(node))) return;
    if (!TryChargeFolding(graph_.work_budget, equal) || WouldFailEarly(graph_, equal)) return;
    if (!grows) return Fold(graph_, node, equal);
    if (node.kernel->view != nullptr) {
      unfolded_[node.output()] = {graph_.Fold(equal), source_bytes};
    } else {
      table_budget_ -= bytes;
      Fold(graph_, node, equal);
    }
  }

 private:
  // A view of a constant that is much larger than its source, such as a broadcast. It stays in the graph, but its
  // readers may still be folded.
  struct Unfolded {
    Value* constant;
    int64_t source_bytes;
  };

  static bool Dequantizes(const Node& node) {
    return node.Is(kDequantize) || (node.Is(kCast) && IsInteger(node.input(0)->type.dtype));
  }

  Graph& graph_;
  std::unordered_map<const Value*, Unfolded> unfolded_;
  int64_t table_budget_ = kMaxTotalTableBytes;
};

}  // namespace

bool FoldIfSmall(Graph& graph, Node& node) {
  const bool folds = !node.kernel->packs && IsPureOnConstants(node) && IsShallow(node) &&
                     BytesOf(node.outputs) - BytesOf(node.inputs) <= kSmallBytes &&
                     TryChargeFolding(graph.work_budget, node) && !WouldFailEarly(graph, node);
  if (folds) Fold(graph, node, node);
  return folds;
}

Values FoldNewNode(Builder& b, const Values& results) {
  if (!b.ok() || results[0]->constant) return results;
  Node& node = *results[0]->producer;
  Values constants;
  for (size_t i = 0; i < results.size(); ++i) constants.push_back(b.graph().Fold(node, i));
  Graph::Erase(node);
  return constants;
}

Error FoldConstants(Graph& graph, Method& method) {
  Folder folder(graph);
  for (Node* node : Prefetched(Walk(*method.body))) {
    if (node->parent != nullptr) folder.Visit(*node);
  }
  return {};
}

// This needs no check of the depth, since a pack adds only one step to a constant that was found shallow.
Error FoldPrepack(Graph& graph, Method& method) {
  for (Node* node : Prefetched(Walk(*method.body))) {
    if (node->kernel->packs && IsPureOnConstants(*node)) Fold(graph, *node, *node);
  }
  return {};
}

}  // namespace preheat
