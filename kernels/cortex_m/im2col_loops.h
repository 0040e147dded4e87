#pragma once

#include "kernels/cortex_m/window_cursor.h"

namespace preheat::cortex {

// Where one group's channels lie in the input.
template <typename T>
struct Channels {
  const T* first;
  Index count;
  Index step;
};

// Copies the patch under the window into one im2col row, in the order of a filter's weights. T is int8_t or float.
template <typename T>
void Im2ColRow(const WindowCursor& cursor, const Channels<T>& channels, T padding, T* patch);

}  // namespace preheat::cortex
