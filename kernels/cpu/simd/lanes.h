// Small helpers for *_simd.cc files, which may not call the standard library's inline functions.
#pragma once

#include <cstdint>

namespace preheat {
namespace {

constexpr int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }

template <typename Vector>
[[gnu::always_inline]] inline Vector LoadVector(const void* from) {
  Vector x;
  __builtin_memcpy(&x, from, sizeof(x));
  return x;
}
template <typename Vector>
[[gnu::always_inline]] inline void StoreVector(void* to, Vector x) {
  __builtin_memcpy(to, &x, sizeof(x));
}

// The vector 0, 1, 2 and so on.
template <typename Isa>
[[gnu::always_inline]] inline typename Isa::Ints LaneNumbers() {
  static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return LoadVector<typename Isa::Ints>(kNumbers);
}

// Stores the first `count` lanes, or all of them if there is `room` for that many floats, which is at least `count`.
template <typename Isa>
[[gnu::always_inline]] inline void StoreWithin(float* to, typename Isa::Vector x, int64_t count, int64_t room) {
  __builtin_expect(room >= Isa::kLanes, 1) ? Isa::Store(to, x) : Isa::StoreFirst(to, x, count);
}

}  // namespace
}  // namespace preheat
