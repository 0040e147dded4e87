// Two ways in which the portable kernels cut up their loops.
#pragma once

#include <algorithm>

#include "kernels/elements.h"
#include "runtime/kernel.h"

namespace preheat {

// Calls body(begin, end, worker's scratch) on ranges that make up [0, count), in parallel where that is worth it.
// `item_cost` is roughly the number of elements that one item touches.
template <typename Body>
void ParallelRanges(const Call& call, int64_t count, int64_t item_cost, const Body& body) {
  constexpr int64_t kTaskCost = 16384;
  const int64_t length = std::max<int64_t>(kTaskCost / std::max<int64_t>(item_cost, 1), 1);
  call.ParallelFor(DivideRoundingUp(count, length), [&](int64_t task, std::byte* scratch) {
    body(task * length, std::min(count, (task + 1) * length), scratch);
  });
}

// Calls body(first, length) on the runs of at most kRunCapacity that make up [0, count), in order.
template <typename Body>
void InRuns(int64_t count, const Body& body) {
  for (int64_t first = 0; first < count; first += kRunCapacity) body(first, std::min(kRunCapacity, count - first));
}

}  // namespace preheat
