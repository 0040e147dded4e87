// Splits a portable kernel's work among the workers.
#pragma once

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/strided_walk.h"
#include "runtime/kernel.h"

namespace preheat {

// Calls body(begin, end, worker's scratch) for ranges that make up [0, count), where each item touches about
// `elements_per_item` elements.
template <typename Body>
void ForEachRange(const Call& call, int64_t count, int64_t elements_per_item, const Body& body) {
  constexpr int64_t kElementsPerTask = 16384;
  const int64_t step = std::max<int64_t>(kElementsPerTask / std::max<int64_t>(elements_per_item, 1), 1);
  call.ParallelFor(DivideRoundingUp(count, step), [&](int64_t task, std::byte* scratch) {
    body(task * step, std::min(count, (task + 1) * step), scratch);
  });
}

// Calls visit(offsets, length), on any worker, for runs of at most kRunCapacity that make up the walk.
template <typename Visit>
void ForEachShortRun(const Call& call, const StridedWalk& walk, const Visit& visit) {
  ForEachRange(call, walk.element_count(), 1, [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    walk.ForEachRun(begin, end, kRunCapacity, visit);
  });
}

// Calls visit(value) for each element of a tensor, in memory order and on the caller's thread.
template <typename Working, typename Visit>
void ForEachValue(const Tensor& tensor, const Visit& visit) {
  const StridedWalk walk({&tensor});
  walk.ForEachRun(0, walk.element_count(), kRunCapacity, [&](const int64_t* at, int64_t length) {
    Working run[kRunCapacity];
    LoadRun(tensor, at[0], walk.run_stride(0), length, run);
    for (int64_t i = 0; i < length; ++i) visit(run[i]);
  });
}

// Calls body(first, length) for the runs of at most kRunCapacity that make up [0, count), in order.
template <typename Body>
void InRuns(int64_t count, const Body& body) {
  for (int64_t first = 0; first < count; first += kRunCapacity) body(first, std::min(kRunCapacity, count - first));
}

}  // namespace preheat
