// Resizes a frame bilinearly, as OpenCV's INTER_LINEAR does. Only the four pixels around each result are read and
// converted to RGB, so the work follows the size of the result and not that of the frame.
#pragma once

#include <cstdint>

#include "tasks/image/frame.h"
#include "tasks/image/pair_picker.h"

namespace preheat::tasks {

// Maps `size` pixels of the frame, from `start` on, to `result_size` pixels.
struct AxisMap {
  int start;
  int size;
  int result_size;
};

// Resamples a strip of up to kStrip columns of the result, a row at a time.
class StripResampler {
 public:
  struct Pixels {
    alignas(16) uint8_t channels[3][kStrip];  // Red, green and blue.
  };

  // `frame` is kept.
  StripResampler(const Frame& frame, AxisMap columns, AxisMap rows, int first_column);

  int width() const { return width_; }
  void Resample(int row, Pixels& pixels);

 private:
  // A row of the frame at the strip's columns. Its channels count in 32nds.
  struct Line {
    int row = -1;
    alignas(16) int16_t channels[3][kStrip];
  };

  // The factors from Y, U and V to RGB, times 8192.
  struct Matrix {
    int16_t black;
    uint16_t y;
    int16_t red_v, green_u, green_v, blue_u;
  };

  static Matrix MatrixOf(preheat_color_space space);
  const Line& LineAt(int row);
  void ReadRgb(int row, Line& line) const;
  void ReadChromas(int row);
  void ReadYuv(int row);  // Into the line of that row.

  const Frame& frame_;
  AxisMap rows_;
  Matrix matrix_;
  int width_;
  int step_;  // From a left pixel to its right one. It is 0 in a frame that is one pixel wide.
  int32_t lefts_[kStrip] = {};
  alignas(16) int16_t weights_[kStrip] = {};  // Those of the right pixels, times 32768.
  Line lines_[2];                             // The latest even row, and the latest odd one.

  // The rest is only for YUV. Android's three planes nearly always have U and V in turns, as NV12 and NV21 do.
  bool is_interleaved_;
  bool is_v_first_;
  PairPicker lumas_;
  PairPicker chromas_[2];  // For the left pixels and for the right ones.
  // What U and V of the latest row of theirs add to each channel of the left and the right pixels.
  int chroma_row_ = -1;
  alignas(16) int16_t tints_[2][3][kStrip];
};

}  // namespace preheat::tasks
