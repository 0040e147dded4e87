#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace preheat::dynamic {

// The portable family's layout, in vectors of four lanes, which the compiler maps to SSE2, NEON or plain arithmetic.
// `Isa` derives from this, and may hide what it does better. It keeps each file's code apart, as in loops.h.
template <typename Isa>
struct FourLanes {
  using Floats [[gnu::vector_size(16)]] = float;
  using Ints [[gnu::vector_size(16)]] = int32_t;
  using Halves [[gnu::vector_size(8)]] = uint16_t;
  using Bytes [[gnu::vector_size(4)]] = int8_t;
  static constexpr int kLanes = 4;
  static constexpr int kTileRows = 2;
  static constexpr int kByteStep = 4;

  static Floats MultiplyAdd(Floats a, Floats b, Floats c) { return a * b + c; }
  static Floats WidenScales(const std::byte* from) {
    Halves halves;
    std::memcpy(&halves, from, sizeof(halves));
    return reinterpret_cast<Floats>(__builtin_convertvector(halves, Ints) << 16);
  }
  static Ints LoadBytes(const std::byte* from) {
    Ints levels;
    std::memcpy(&levels, from, sizeof(levels));
    return levels;
  }
  static Ints AddBytes(Ints sums, Ints levels, Ints operands) {
    for (int shift = 0; shift < 32; shift += 8) {
      sums += (levels >> shift & 0xFF) * int32_t{static_cast<int8_t>(operands[0] >> shift)};
    }
    return sums;
  }
  static Ints AddNibbles(Ints sums, Ints levels, Ints operands) { return AddBytes(sums, levels, operands); }
  static Ints FinishNibbles(Ints sums) { return sums; }
  static Bytes Narrow(Ints x) { return __builtin_convertvector(x, Bytes); }
};

}  // namespace preheat::dynamic
