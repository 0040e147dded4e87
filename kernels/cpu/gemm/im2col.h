#pragma once

#include "kernels/cpu/gemm/conv_geometry.h"
#include "kernels/cpu/gemm/gemm_args.h"

namespace preheat {

// The left operand of a conv, which is never stored whole. It has a row for each group and output pixel, in row-major
// order, and a row is the input pixels under the window. A microkernel gets either pointers to those pixels or a copy.
class Im2col {
 public:
  // With up to so many channels, the adjacent taps of a line share one pointer.
  static constexpr int64_t kMaxJoinedChannels = 8;

  struct Cursor {
    int64_t group;
    Pixel pixel;
    // This many of the next pixels lie in the line of the last tile's, and their windows reach neither end of it.
    int64_t interior_pixels = 0;
  };

  // `x` and `out` are volumes. Where pointers are given, padding is `zeros`, which has ZeroBytes.
  Im2col(const Tensor& x, const Tensor& out, const Phase& phase, int64_t groups, const std::byte* zeros);

  // The room for one copied row of K elements, including what Copy may write past it.
  static int64_t RowBytes(int64_t k, int64_t element_bytes);
  // Copies rows of one group. Each byte of padding is `zero_point`, or that of the row if `scales` is not null.
  void Copy(int64_t first_row, int64_t rows, int64_t zero_point, const RowScale* scales, std::byte* to,
            int64_t to_stride) const;

  // For floats with pointers: the size of the zeros, and the worker scratch that Point needs.
  static int64_t ZeroBytes(const Tensor& weight);
  static int64_t PointerBytes(const Tensor& weight, int64_t mr);

  // How many elements of the input a row reads that the rows before it did not.
  int64_t NewElementsPerRow() const;

  Cursor Seek(int64_t row) const;
  // Points `args` at its rows, which are of one group and begin at the cursor, and moves the cursor past them. The
  // scratch must be left as it is while the cursor is in use.
  void Point(Cursor& cursor, int64_t mr, std::byte* scratch, GemmArgs& args) const;

 private:
  // What `count` adjacent output pixels read of one line of the input.
  struct LineReads {
    int64_t row;  // The first of those pixels, counted from the cursor.
    int64_t count;
    int64_t number;         // Which of the window's lines this is.
    const std::byte* line;  // Null if the line is padding.
    int64_t start;          // Where the first pixel's first tap lies in the line.
  };

  template <typename Visit>
  void ForEachLine(Cursor& cursor, int64_t rows, const Visit& visit) const;
  void Advance(Cursor& cursor, int64_t count) const;
  int64_t InteriorPixelsFrom(int64_t position) const;
  void PointAtLine(const LineReads& reads, const std::byte** pointers, std::byte* copies) const;
  void PointAtTaps(const LineReads& reads, int64_t mr, const std::byte** pointers) const;

  const Tensor& x_;
  const Tensor& out_;
  const Phase& phase_;
  const std::byte* zeros_;
  int64_t element_bytes_;
  int64_t channels_;  // Those of one group.
  bool is_joined_;    // The taps along a line are adjacent in memory, and too short to be worth a pointer each.
};

}  // namespace preheat
