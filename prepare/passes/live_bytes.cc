#include "prepare/passes/live_bytes.h"

#include <unordered_map>

namespace preheat {

std::vector<LiveBytes> LiveBytesAt(const std::vector<Node*>& order, Span<Value* const> inputs) {
  struct Life {
    size_t last;
    double bytes;
  };
  std::vector<Life> lives = {{0, 0}};       // Entry 0 is for values that take no memory.
  std::unordered_map<int, size_t> life_of;  // Keyed by value id.
  const auto define = [&](const Value& value, size_t step) {
    life_of[value.id] = lives.size();
    return lives.emplace_back(Life{step, static_cast<double>(value.type.ByteSize())}).bytes;
  };
  const auto read = [&](const Values& values, size_t step) {
    for (const Value* value : values) {
      if (value != nullptr && !value->constant) lives[life_of[value->id]].last = step;
    }
  };

  double live = 0;
  for (const Value* input : inputs) live += define(*input, 0);
  std::vector<double> added(order.size());
  for (size_t step = 0; step < order.size(); ++step) {
    const Node& node = *order[step];
    read(node.inputs, step);
    if (!node.regions.empty()) read(Captures(node), step);
    if (node.kernel->view != nullptr) {
      const size_t base = life_of[node.input(0)->id];
      life_of[node.output()->id] = base;
    } else {
      for (const Value* output : node.outputs) added[step] += define(*output, step);
    }
  }
  std::vector<double> freed(order.size());
  for (const Life& life : lives) freed[life.last] += life.bytes;
  std::vector<LiveBytes> at(order.size());
  for (size_t step = 0; step < order.size(); ++step) {
    at[step] = {live, live + added[step]};
    live += added[step] - freed[step];
  }
  return at;
}

}  // namespace preheat
