#include "tasks/image/pair_picker.h"

#include <algorithm>
#include <cstring>

#include "tasks/image/vectors.h"

#if defined(__x86_64__)
#include <tmmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace preheat::tasks {
namespace {

// LookUp writes the 8 bytes at these indices of a window of 16.
#if defined(__x86_64__)
bool CanLookUp() { return HasAvx2(); }
[[gnu::target("avx2")]] void LookUp(const uint8_t* window, const uint8_t* indices, void* bytes) {
  const __m128i table = _mm_loadu_si128(reinterpret_cast<const __m128i*>(window));
  _mm_storeu_si64(bytes, _mm_shuffle_epi8(table, _mm_loadu_si64(indices)));
}
#elif defined(__aarch64__)
bool CanLookUp() { return true; }
void LookUp(const uint8_t* window, const uint8_t* indices, void* bytes) {
  vst1_u8(static_cast<uint8_t*>(bytes), vqtbl1_u8(vld1q_u8(window), vld1_u8(indices)));
}
#else
bool CanLookUp() { return false; }
void LookUp(const uint8_t* /*window*/, const uint8_t* /*indices*/, void* /*bytes*/) {}
#endif

}  // namespace

void PairPicker::Aim(const int32_t* places, int row_bytes) {
  std::copy_n(places, kStrip, places_);
  has_windows_ = CanLookUp() && row_bytes >= kWindowBytes;
  for (int group = 0; has_windows_ && group < kStrip / kGroup; ++group, places += kGroup) {
    windows_[group] = std::min(places[0], row_bytes - kWindowBytes);
    has_windows_ = places[kGroup - 1] + 2 <= windows_[group] + kWindowBytes;
    for (int i = 0; i < 2 * kGroup; ++i)
      indices_[group][i] = static_cast<uint8_t>(places[i / 2] + i % 2 - windows_[group]);
  }
}

void PairPicker::Pick(const uint8_t* row, uint16_t* pairs) const {
  if (!has_windows_) {
#pragma GCC unroll 4
    for (int i = 0; i < kStrip; ++i) std::memcpy(&pairs[i], row + places_[i], sizeof(*pairs));
    return;
  }
  CallVectorized([this, row, pairs] {
    const PairPicker& self = *this;
    const uint8_t* bytes = row;
    uint16_t* next = pairs;
#pragma GCC unroll 4
    for (int group = 0; group < kStrip / kGroup; ++group, next += kGroup)
      LookUp(bytes + self.windows_[group], self.indices_[group], next);
  });
}

}  // namespace preheat::tasks
