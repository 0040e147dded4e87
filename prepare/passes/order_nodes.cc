#include "prepare/passes/order_nodes.h"

#include <algorithm>

#include "kernels/portable/copy.h"
#include "prepare/graph/infer.h"
#include "prepare/graph/prefetched.h"
#include "prepare/graph/value_map.h"
#include "prepare/passes/live_bytes.h"

namespace preheat {
namespace {

using Order = std::vector<Node*>;

// A smaller gain is not trusted, since the estimate ignores scratch and results that overwrite an operand.
constexpr double kMinGain = 1.05;

bool IsView(const Node& node) { return node.kernel->view != nullptr; }
bool IsComputed(const Value* value) { return value != nullptr && !value->constant && value->producer != nullptr; }

int64_t NewBytes(const Node& node) {
  int64_t bytes = 0;
  for (const Value* output : node.outputs) bytes = SaturatingAdd(bytes, output->type.ByteSize());
  return IsView(node) ? 0 : bytes;
}

double PeakBytes(const Order& order) {
  double peak = 0;
  for (const LiveBytes& live : LiveBytesAt(order)) peak = std::max(peak, live.during);
  return peak;
}

// Returns the Sethi-Ullman order, which minimizes the peak for a tree. `given` must end with the yield.
Order DepthFirst(const Order& given) {
  struct Need {
    double peak = 0;
    double result = 0;
    // The range of `producers` that is still to be visited for this node, in the order in which to run them.
    size_t next_producer = 0;
    size_t end_producer = 0;
    bool is_seen = false;
  };
  std::vector<Need> needs(given.size());
  std::vector<size_t> producers;
  ValueMap<size_t> producer_of;
  size_t index = 0;
  for (const Node* next : Prefetched(given)) {
    const Node& node = *next;
    Need& need = needs[index];
    need.next_producer = producers.size();
    for (const Value* input : node.inputs) {
      if (IsComputed(input)) producers.push_back(producer_of[input]);
    }
    need.end_producer = producers.size();
    for (const Value* output : node.outputs) producer_of[output] = index;

    const auto first = producers.begin() + static_cast<ptrdiff_t>(need.next_producer);
    const auto excess = [&](size_t producer) { return needs[producer].peak - needs[producer].result; };
    if (producers.end() - first > 1)
      std::stable_sort(first, producers.end(), [&](size_t a, size_t b) { return excess(a) > excess(b); });
    double held = 0;
    for (auto producer = first; producer != producers.end(); ++producer) {
      need.peak = std::max(need.peak, held + needs[*producer].peak);
      held += needs[*producer].result;
    }
    need.result = IsView(node) ? held : static_cast<double>(NewBytes(node));
    need.peak = std::max(need.peak, held + static_cast<double>(NewBytes(node)));
    ++index;
  }

  Order order;
  for (std::vector<size_t> path = {given.size() - 1}; !path.empty();) {
    Need& need = needs[path.back()];
    if (need.next_producer == need.end_producer) {
      order.push_back(given[path.back()]);
      path.pop_back();
    } else if (const size_t producer = producers[need.next_producer++]; !std::exchange(needs[producer].is_seen, true)) {
      path.push_back(producer);
    }
  }
  return order;
}

}  // namespace

Error OrderNodes(Graph& /*graph*/, Method& method) {
  if (!method.states.empty()) return {};
  const Order given = Walk(*method.body);
  const auto is_pinned = [](const Node* node) {
    return !node->regions.empty() || node->kernel->random || RunsAs(*node, kCopy);
  };
  if (std::any_of(given.begin(), given.end(), is_pinned)) return {};
  const Order order = DepthFirst(given);
  if (order.size() < given.size() || order == given || PeakBytes(order) * kMinGain >= PeakBytes(given)) return {};
  for (size_t i = 0; i + 1 < order.size(); ++i) Graph::MoveBefore(*order[i], *order.back());
  return {};
}

}  // namespace preheat
