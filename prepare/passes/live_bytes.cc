#include "prepare/passes/live_bytes.h"

#include "prepare/graph/prefetched.h"
#include "prepare/graph/value_map.h"

namespace preheat {

std::vector<LiveBytes> LiveBytesAt(const std::vector<Node*>& order, Span<Value* const> inputs) {
  struct Life {
    size_t last;
    double bytes;
  };
  std::vector<Life> lives = {{0, 0}};  // Entry 0 is for values that take no memory.
  ValueMap<size_t> life_of;
  const auto define = [&](const Value& value, size_t step) {
    life_of[&value] = lives.size();
    return lives.emplace_back(Life{step, static_cast<double>(value.type.ByteSize())}).bytes;
  };
  const auto read = [&](const Values& values, size_t step) {
    for (const Value* value : values) {
      if (value != nullptr && !value->constant) lives[life_of.Get(value)].last = step;
    }
  };

  double live = 0;
  for (const Value* input : inputs) live += define(*input, 0);
  std::vector<double> added(order.size());
  size_t step = 0;
  for (const Node* next : Prefetched(order)) {
    const Node& node = *next;
    read(node.inputs, step);
    if (!node.regions.empty()) read(Captures(node), step);
    if (node.kernel->view != nullptr) {
      life_of[node.output()] = life_of[node.input(0)];
    } else {
      for (const Value* output : node.outputs) added[step] += define(*output, step);
    }
    ++step;
  }
  std::vector<double> freed(order.size());
  for (const Life& life : lives) freed[life.last] += life.bytes;
  std::vector<LiveBytes> at(order.size());
  for (step = 0; step < order.size(); ++step) {
    at[step] = {live, live + added[step]};
    live += added[step] - freed[step];
  }
  return at;
}

}  // namespace preheat
