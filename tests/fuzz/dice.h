#pragma once

#include <cstdint>
#include <iterator>

namespace preheat::fuzz {

// Makes seeded choices with SplitMix64.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }
  size_t Below(size_t count) { return count == 0 ? 0 : static_cast<size_t>(Next() % count); }
  int64_t Between(int64_t least, int64_t most) { return least + static_cast<int64_t>(Next() % (most - least + 1)); }
  bool OneIn(size_t count) { return Below(count) == 0; }
  template <typename List>
  auto& Pick(List& list) {
    return list[Below(std::size(list))];
  }

  // Returns a number that is mostly small, and otherwise next to a power of two, of either sign.
  int64_t Integer() {
    if (!OneIn(3)) return Between(-2, OneIn(3) ? 40 : 6);
    constexpr int kPowers[] = {6, 7, 8, 15, 16, 20, 24, 30, 31, 32, 40, 47, 48, 62, 63};
    const uint64_t near = (uint64_t{1} << Pick(kPowers)) + Between(-1, 1);
    return static_cast<int64_t>(OneIn(4) ? 0 - near : near);
  }

  double Real() {
    constexpr double kInfinity = __builtin_inf();
    constexpr double kReals[] = {0,     -0.0, 1,    -1,   0.5,   2,         3,          1e-45,
                                 1e-12, 1e12, 1e19, 3e38, 1e300, kInfinity, -kInfinity, __builtin_nan("")};
    return Pick(kReals);
  }

 private:
  uint64_t state_;
};

}  // namespace preheat::fuzz
