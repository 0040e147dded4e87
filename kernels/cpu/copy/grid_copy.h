// Copies elements that lie in rows and columns, whatever their strides.
#pragma once

#include "kernels/cpu/copy/copy_loops.h"

namespace preheat {

// Elements in rows and columns. Strides count elements, and those of a source may be negative.
struct Grid {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
};

// The choice of a loop for a shape and strides, which may then serve many grids.
class GridCopy {
 public:
  // It reads only the grids' strides.
  GridCopy(const Grid& from, const Grid& to, int64_t rows, int64_t columns, int64_t element_bytes);

  void operator()(const std::byte* from, std::byte* to) const {
    shuffle_ != nullptr ? shuffle_(from, plane_bytes_, to, pixels_) : CopyOtherwise(from, to);
  }

  bool is_shuffle() const { return shuffle_ != nullptr; }

 private:
  void CopyOtherwise(const std::byte* from, std::byte* to) const;

  Grid from_;
  Grid to_;
  int64_t rows_;
  int64_t columns_;
  int64_t bytes_;
  CopyLoops::Shuffle shuffle_ = nullptr;
  int64_t plane_bytes_ = 0;
  int64_t pixels_ = 0;
};

inline void CopyGrid(const Grid& from, const Grid& to, int64_t rows, int64_t columns, int64_t element_bytes) {
  GridCopy(from, to, rows, columns, element_bytes)(from.data, to.data);
}

}  // namespace preheat
