#include "prepare/graph/prefetched.h"

namespace preheat {
namespace {

// A node, its lists and its values are fetched this many nodes apart, since each gives the addresses of the next.
constexpr ptrdiff_t kStageNodes = 8;
constexpr size_t kMaxValues = 3;  // Of one list.

// This is always inlined, because GCC drops calls of a function that only prefetches.
[[gnu::always_inline]] inline void PrefetchValues(const Values& values) {
  for (size_t i = 0; i < values.size() && i < kMaxValues; ++i) {
    if (values[i] == nullptr) continue;
    __builtin_prefetch(values[i]);
    __builtin_prefetch(&values[i]->type);
    __builtin_prefetch(values[i]->type.sizes + 3);
  }
}

}  // namespace

Prefetched::Iterator& Prefetched::Iterator::operator++() {
  if (end_ - ++at_ <= 3 * kStageNodes) return *this;
  const Node& far = *at_[3 * kStageNodes];
  __builtin_prefetch(&far.kernel);
  __builtin_prefetch(&far.outputs);
  __builtin_prefetch(&far.use_places);
  __builtin_prefetch(&far.dynamic_words);
  const Node& middle = *at_[2 * kStageNodes];
  __builtin_prefetch(middle.inputs.data());
  __builtin_prefetch(middle.outputs.data());
  __builtin_prefetch(middle.attribute_words.data());
  const Node& near = *at_[kStageNodes];
  PrefetchValues(near.inputs);
  PrefetchValues(near.outputs);
  const Values& inputs = at_[kStageNodes / 2]->inputs;
  for (size_t i = 0; i < inputs.size() && i < kMaxValues; ++i) {
    if (inputs[i] == nullptr) continue;
    __builtin_prefetch(inputs[i]->producer);
    __builtin_prefetch(inputs[i]->slot);
  }
  return *this;
}

}  // namespace preheat
