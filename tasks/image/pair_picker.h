#pragma once

#include <cstdint>

namespace preheat::tasks {

// How many columns of the result are computed together.
inline constexpr int kStrip = 128;

// Picks pairs of adjacent bytes from fixed places of a row. Where four places lie within 16 bytes, one table look-up
// instruction picks them all.
class PairPicker {
 public:
  // The kStrip `places` must not decrease, and each pair must lie within `row_bytes`.
  void Aim(const int32_t* places, int row_bytes);
  // Writes kStrip pairs, each with its first byte in the low half.
  void Pick(const uint8_t* row, uint16_t* pairs) const;

 private:
  static constexpr int kGroup = 4;
  static constexpr int kWindowBytes = 16;

  int32_t places_[kStrip];
  bool has_windows_ = false;
  int32_t windows_[kStrip / kGroup];
  uint8_t indices_[kStrip / kGroup][2 * kGroup];  // Of the bytes within their window.
};

}  // namespace preheat::tasks
