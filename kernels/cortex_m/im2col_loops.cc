#include "kernels/cortex_m/im2col_loops.h"

#include "kernels/cortex_m/copy_bytes.h"

namespace preheat::cortex {

template <typename T>
Im2Col<T>::Im2Col(const WindowCursor& cursor, Index channels, Index channel_step, T padding) : padding_(padding) {
  const WindowAxis& rows = cursor.rows;
  const WindowAxis& columns = cursor.columns;
  row_length_ = columns.taps * channels;
  length_ = rows.taps * row_length_;
  is_padded_ = rows.tap_count < rows.taps || columns.tap_count < columns.taps;
  rows_ = columns.tap_count > 0 ? rows.tap_count : 0;
  first_ = rows_ > 0 ? rows.first_tap * row_length_ + columns.first_tap * channels : 0;
  row_step_ = rows.tap_step();
  piece_step_ = columns.tap_step();
  // The taps of a row are often contiguous in the input, and are then one piece.
  const bool joins = channels == 1 || piece_step_ == channels * channel_step;
  pieces_ = joins ? 1 : columns.tap_count;
  piece_length_ = joins ? columns.tap_count * channels : channels;
  step_ = channels == 1 ? piece_step_ : channel_step;
}

template <typename T>
void Im2Col<T>::Copy(const T* x, Index x_step, Index count, T* patches) const {
  const Index length = length_;
  const Index piece_length = piece_length_;
  const Index bytes = piece_length * Index{sizeof(T)};
  if (is_padded_) Fill(padding_, count * length, patches);
  for (Index row = 0; row < rows_; ++row) {
    for (Index piece = 0; piece < pieces_; ++piece) {
      const T* from = x + row * row_step_ + piece * piece_step_;
      T* to = patches + first_ + row * row_length_ + piece * piece_length;
      if (step_ == 1 && bytes >= kWordBytes) {
        for (Index left = count; left != 0; --left, from += x_step, to += length) CopyBytes(from, bytes, to);
        continue;
      }
      for (Index left = count, step = step_; left != 0; --left, from += x_step, to += length) {
        for (Index i = 0; i < piece_length; ++i) to[i] = from[i * step];
      }
    }
  }
}

template class Im2Col<int8_t>;
template class Im2Col<float>;

}  // namespace preheat::cortex
