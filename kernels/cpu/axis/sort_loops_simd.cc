#include "kernels/cpu/axis/sort_loops.h"
#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/native.h"

namespace preheat {
namespace {

using Ints = Native::Ints;
constexpr int64_t kLanes = Native::kLanes;

int32_t MakeKeys(const float* values, int64_t count, bool descending, int32_t* keys) {
  constexpr int32_t kInfinityBits = 0x7F800000;
  const Ints last = Ints{} + INT32_MAX;
  const int32_t flip = descending ? -1 : 0;
  Ints least = last;
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto bits = LoadVector<Ints>(values + i);
    const Ints size = bits & INT32_MAX;
    Ints key = (size > kInfinityBits ? last : bits < 0 ? -size : size) ^ flip;
    if (count - i < kLanes) key = LaneNumbers<Native>() < static_cast<int32_t>(count - i) ? key : last;
    StoreVector(keys + i, key);
    least = key < least ? key : least;
  }
  int32_t lanes[kLanes];
  StoreVector(lanes, least);
  int32_t result = INT32_MAX;
  for (const int32_t lane : lanes) result = lane < result ? lane : result;
  return result;
}

// A comparison gives -1 where it holds. An equal key counts if it comes earlier.
void Rank(const int32_t* keys, int64_t count, int32_t* positions) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto own = LoadVector<Ints>(keys + i);
    const int64_t end = Least(i + kLanes, count);
    Ints position = {};
    Ints distance = LaneNumbers<Native>();
    for (int64_t j = 0; j < i; ++j) position -= keys[j] <= own;
    for (int64_t j = i; j < end; ++j, distance -= 1) position -= (keys[j] < own) | ((keys[j] == own) & (distance > 0));
    for (int64_t j = end; j < count; ++j) position -= keys[j] < own;
    StoreVector(positions + i, position);
  }
}

}  // namespace

const SortLoops SortLoops::PREHEAT_NATIVE = {MakeKeys, Rank, 32 + 8 * kLanes};

}  // namespace preheat
