// The loops of dynamic quantization: finding the range of a row, and rounding the row to int8.
#pragma once

#include <cstring>

#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {

template <typename Isa>
class QuantizeLoops {
 public:
  using Vector = typename Isa::Vector;
  using Ints = typename Isa::Ints;
  static constexpr int64_t kLanes = Isa::kLanes;

  // Calls visit(vector, position, lanes in use). The unused lanes are zero.
  template <typename Visit>
  static void ForEachVector(const float* from, int64_t count, const Visit& visit) {
    int64_t i = 0;
    for (Vector x; i + kLanes <= count; i += kLanes) {
      std::memcpy(&x, from + i, sizeof(x));
      visit(x, i, kLanes);
    }
    if (i == count) return;
    Vector rest{};
    for (int64_t lane = 0; i + lane < count; ++lane) rest[lane] = from[i + lane];
    visit(rest, i, count - i);
  }

  [[gnu::flatten]] static bool ExtendRange(const float* from, int64_t count, float& low, float& high) {
    Vector lows{};
    Vector highs{};
    Ints not_finite{};
    ForEachVector(from, count, [&](Vector x, int64_t /*position*/, int64_t /*lanes*/) {
      lows = x < lows ? x : lows;
      highs = x > highs ? x : highs;
      not_finite |= x * 0 != 0;
    });
    bool finite = true;
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      low = lows[lane] < low ? lows[lane] : low;
      high = highs[lane] > high ? highs[lane] : high;
      finite = finite && not_finite[lane] == 0;
    }
    return finite;
  }

  [[gnu::flatten]] static void Quantize(const float* from, int64_t count, float factor, int zero_point, int min,
                                        int max, int8_t* to) {
    // Adding this rounds to an integer, which is then in the low bits.
    constexpr float kMagic = 0x1.8p23F;
    constexpr int32_t kMagicBits = 0x4B400000;
    const Vector lowest = Vector{} + static_cast<float>(min - zero_point);
    const Vector highest = Vector{} + static_cast<float>(max - zero_point);
    ForEachVector(from, count, [&](Vector x, int64_t position, int64_t lanes) {
      x *= factor;
      x = x > lowest ? x : lowest;
      x = x < highest ? x : highest;
      const auto bytes = Isa::ToBytes(reinterpret_cast<Ints>(x + kMagic) + (zero_point - kMagicBits));
      std::memcpy(to + position, &bytes, static_cast<size_t>(lanes));
    });
  }
};

}  // namespace preheat
