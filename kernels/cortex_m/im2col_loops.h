#pragma once

#include "kernels/cortex_m/window_cursor.h"

namespace preheat::cortex {

// Copies the patches of a run of pixels, in the order of a filter's weights. T is int8_t or float.
template <typename T>
class Im2Col {
 public:
  // The run starts at the cursor. `channels` are those of one group, which lie `channel_step` apart.
  Im2Col(const WindowCursor& cursor, Index channels, Index channel_step, T padding);

  // Whether the windows lie inside the input, and each of their rows is a whole number of adjacent words there.
  bool HasRowsOfWords() const { return !is_padded_ && pieces_ == 1 && step_ == 1 && row_length_ % 4 == 0; }

  // Copies `count` patches, at least one. `x` is the first of the first pixel's taps that lies in the input.
  void Copy(const T* x, Index x_step, Index count, T* patches) const;

 private:
  T padding_;
  Index length_;
  bool is_padded_;
  Index first_;  // Where in the patch `x` goes.
  Index rows_;
  Index row_step_;
  Index row_length_;
  // Each row of taps is copied in pieces, whose elements are `step_` apart in the input.
  Index pieces_;
  Index piece_step_;
  Index piece_length_;
  Index step_;
};

}  // namespace preheat::cortex
