#include "kernels/cortex_m/im2col_loops.h"

#include <cstring>

namespace preheat::cortex {
namespace {

// Copies by words itself, since the runs are short and the memcpy of a small C library moves one byte at a time.
template <typename T>
void CopyRun(const T* from, Index step, Index count, T* to) {
  constexpr Index kInWord = sizeof(uint32_t) / sizeof(T);
  for (; step == 1 && count >= kInWord; count -= kInWord, from += kInWord, to += kInWord) {
    std::memcpy(to, from, sizeof(uint32_t));
  }
  for (Index i = 0; i < count; ++i) to[i] = from[i * step];
}

template <typename T>
void FillRun(T value, Index count, T* to) {
  constexpr Index kInWord = sizeof(uint32_t) / sizeof(T);
  T word[kInWord];
  for (T& part : word) part = value;
  for (; count >= kInWord; count -= kInWord, to += kInWord) std::memcpy(to, word, sizeof(word));
  for (; count > 0; --count) *to++ = value;
}

}  // namespace

template <typename T>
void Im2ColRow(const WindowCursor& cursor, const Channels<T>& channels, T padding, T* patch) {
  const WindowAxis rows = cursor.rows;
  const WindowAxis columns = cursor.columns;
  const auto [x, count, step] = channels;
  const Index row_length = columns.taps * count;
  if (rows.tap_count < rows.taps || columns.tap_count < columns.taps) FillRun(padding, rows.taps * row_length, patch);
  if (rows.tap_count == 0 || columns.tap_count == 0) return;

  const T* corner = x + cursor.x_offset();
  const Index row_step = rows.tap_step();
  const Index tap_step = columns.tap_step();
  // The taps of a row are often contiguous in the input, and are then copied together.
  const bool joins = count == 1 || tap_step == count * step;
  const Index runs = joins ? 1 : columns.tap_count;
  const Index length = joins ? columns.tap_count * count : count;
  const Index run_step = count == 1 ? tap_step : step;
  patch += rows.first_tap * row_length + columns.first_tap * count;
  for (Index row = 0; row < rows.tap_count; ++row) {
    for (Index run = 0; run < runs; ++run) {
      CopyRun(corner + row * row_step + run * tap_step, run_step, length, patch + row * row_length + run * count);
    }
  }
}

template void Im2ColRow(const WindowCursor&, const Channels<int8_t>&, int8_t, int8_t*);
template void Im2ColRow(const WindowCursor&, const Channels<float>&, float, float*);

}  // namespace preheat::cortex
