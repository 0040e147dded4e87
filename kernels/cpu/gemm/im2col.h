#pragma once

#include "kernels/cpu/gemm/conv_geometry.h"

namespace preheat {

// The left matrix of a conv, which is never stored. It has a row for each group and output pixel, in row-major order,
// and a row is the input pixels under the window. A strip gets pointers to them.
class Patches {
 public:
  struct Cursor {
    int64_t group;
    Pixel pixel;
    int64_t clear_pixels = 0;  // This many more, like the last strip's, lie in its line and reach neither end of it.
  };

  // From the weight's sizes.
  static int64_t ZeroBytes(const Tensor& weight);
  static int64_t WorkerBytes(const Tensor& weight);

  // Clears ZeroBytes of the scratch.
  static Span<const float> MakeZeros(const Tensor& weight, std::byte* scratch);

  // `x` (f32) and `out` are volumes. `zeros` stands in for padding.
  Patches(const Tensor& x, const Tensor& out, const Phase& phase, int64_t groups, Span<const float> zeros,
          const Tile& tile);

  Cursor Seek(int64_t row) const;
  // Points the strip at its rows, which are of one group and begin at the cursor, and moves that past them. The
  // scratch must be left as it is while the cursor is in use.
  void Gather(Cursor& cursor, std::byte* scratch, Strip& strip) const;

 private:
  void GatherAnew(Cursor& cursor, int64_t rows, const float** pointers, float* copies) const;
  int64_t ClearPixelsFrom(int64_t position) const;
  // These fill in one piece, or one for each tap, of `count` rows whose pixels are adjacent.
  void GatherJoined(const float* line, int64_t start, int64_t count, const float** pointers, float* copies) const;
  void GatherTaps(const float* line, int64_t start, int64_t count, const float** pointers) const;
  void Advance(Cursor& cursor, int64_t count) const;

  const Tensor& x_;
  const Tensor& out_;
  const Phase& phase_;
  const float* zeros_;
  int64_t tile_rows_;
  int64_t channels_;  // Of a group.
  bool joined_;       // The taps along a line are adjacent in memory, and too short to be worth a pointer each.
  int64_t pieces_;
  int64_t piece_depth_;
};

}  // namespace preheat
