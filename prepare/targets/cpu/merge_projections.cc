#include "prepare/targets/cpu/merge_projections.h"

#include <algorithm>

#include "kernels/portable/matmul.h"
#include "prepare/graph/ops.h"
#include "prepare/graph/prefetched.h"
#include "prepare/passes/fold_constants.h"

namespace preheat {
namespace {

// A larger result is slower to read in slices than its parts are, and leaves none of them to die early.
constexpr int64_t kMaxResultBytes = 1 << 20;
constexpr size_t kMaxMerged = 8;

bool IsProjection(const Node& node) {
  if (!node.Is(kMatMul) || !node.dynamic_words.empty() || node.input(3) != nullptr) return false;
  const Value* x = node.input(0);
  const Value* bias = node.input(2);
  return !x->constant && x->type.is_static() && x->type.dtype == DType::kF32 && node.input(1)->constant &&
         node.input(1)->type.rank == 2 && (bias == nullptr || bias->constant);
}

// The nodes are given in the order in which they run.
void Merge(Graph& graph, const std::vector<Node*>& nodes) {
  Node& first = *nodes[0];
  const Node* last_before = first.previous;
  Builder b(graph, first);
  Values weights;
  Values biases;
  for (const Node* node : nodes) {
    weights.push_back(Transpose(b, node->input(1), 0, 1));  // Files store them transposed.
    biases.push_back(node->input(2));
  }
  Value* whole = b.AddLike(first, {first.input(0), Transpose(b, Concat(b, weights, 0), 0, 1),
                                   first.input(2) != nullptr ? Concat(b, biases, 0) : nullptr})[0];
  Values parts;
  int64_t start = 0;
  for (const Node* node : nodes) {
    const int64_t stop = start + node->output()->type.size(-1);
    parts.push_back(Slice(b, whole, -1, std::exchange(start, stop), stop));
  }

  bool is_folded = b.ok();
  for (Node* next = last_before != nullptr ? last_before->next : first.parent->first;
       is_folded && next != whole->producer;) {
    is_folded = FoldIfSmall(graph, *std::exchange(next, next->next));
  }
  if (!is_folded) {
    while (first.previous != last_before) Graph::Erase(*first.previous);
    return;
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    Graph::Replace(*nodes[i]->output(), *parts[i]);
    Graph::Erase(*nodes[i]);
  }
}

}  // namespace

Error MergeProjections(Graph& graph, Method& method) {
  if (!graph.MayHave({&kMatMul})) return {};
  // Another method, or other shapes, might leave the same weights apart, and the Plan would hold them twice.
  const auto takes_inputs = [](const Method& other) { return !other.inputs.empty(); };
  if (std::count_if(graph.methods.begin(), graph.methods.end(), takes_inputs) > 1) return {};

  std::map<std::tuple<const Region*, const Value*, bool, PooledVector<int64_t>>, size_t> group_of;
  std::vector<std::vector<Node*>> groups;
  for (Node* node : Prefetched(Walk(*method.body))) {
    if (!IsProjection(*node)) continue;
    const auto key = std::tuple(node->parent, node->input(0), node->input(2) != nullptr, node->attribute_words);
    const auto [found, is_new] = group_of.try_emplace(key, groups.size());
    (is_new ? groups.emplace_back() : groups[found->second]).push_back(node);
  }
  for (const std::vector<Node*>& group : groups) {
    int64_t bytes = 0;
    for (const Node* node : group) bytes = SaturatingAdd(bytes, node->output()->type.ByteSize());
    if (group.size() > 1 && group.size() <= kMaxMerged && bytes <= kMaxResultBytes) Merge(graph, group);
  }
  return {};
}

}  // namespace preheat
