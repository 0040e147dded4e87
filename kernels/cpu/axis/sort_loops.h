// The inner loops of sorting. They work on keys: i32 numbers whose ascending order is the wanted one. They may read
// kOverreadBytes too far, and write whole vectors.
#pragma once

#include <cstdint>

namespace preheat {

struct SortLoops {
  // Makes the keys of floats, and returns the least. NaN counts as the largest float, and -0 equals 0.
  int32_t (*make_keys)(const float* values, int64_t count, bool descending, int32_t* keys);
  // Gives the position of each key after a stable sort, by comparing it with all others.
  void (*rank)(const int32_t* keys, int64_t count, int32_t* positions);
  int64_t most_ranked;  // Beyond this many keys, a radix sort is quicker.

  static const SortLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
