#include "kernels/cpu/axis/panels.h"

#include <algorithm>

#include "kernels/cpu/copy/grid_copy.h"
#include "kernels/cpu/elementwise/convert.h"

namespace preheat {
namespace {

void Move(bool loads, const Patch& patch, int64_t rows, int64_t columns, const Panel& panel) {
  const Grid elements{patch.data, patch.row_stride, patch.column_stride};
  if (patch.dtype == DType::kF32) {
    const Grid floats{reinterpret_cast<std::byte*>(panel.data), panel.stride, 1};
    return CopyGrid(loads ? elements : floats, loads ? floats : elements, rows, columns, sizeof(float));
  }
  if (patch.column_stride == 1) {
    const int64_t together = patch.row_stride == columns && panel.stride == columns ? rows : 1;
    for (int64_t row = 0; row < rows; row += together) {
      std::byte* halves = patch.data + row * patch.row_stride * int64_t{sizeof(uint16_t)};
      float* floats = panel.data + row * panel.stride;
      loads ? ConvertToF32(patch.dtype, halves, together * columns, floats)
            : ConvertFromF32(floats, together * columns, patch.dtype, halves);
    }
    return;
  }
  // Halves are transposed a piece at a time, and converted while they are adjacent.
  constexpr int64_t kRows = 32;
  constexpr int64_t kColumns = 64;
  uint16_t buffer[kRows * kColumns + kOverreadBytes / sizeof(uint16_t)];
  for (int64_t row = 0; row < rows; row += kRows) {
    for (int64_t column = 0; column < columns; column += kColumns) {
      const int64_t height = std::min(kRows, rows - row);
      const int64_t width = std::min(kColumns, columns - column);
      const Grid adjacent{reinterpret_cast<std::byte*>(buffer), width, 1};
      Grid piece = elements;
      piece.data += (row * patch.row_stride + column * patch.column_stride) * int64_t{sizeof(uint16_t)};
      if (loads) CopyGrid(piece, adjacent, height, width, sizeof(uint16_t));
      Move(loads, {buffer, patch.dtype, width, 1}, height, width,
           {panel.data + row * panel.stride + column, panel.stride});
      if (!loads) CopyGrid(adjacent, piece, height, width, sizeof(uint16_t));
    }
  }
}

}  // namespace

void LoadPanel(const Patch& from, int64_t rows, int64_t columns, const Panel& to) {
  if (rows > 0 && columns > 0) Move(true, from, rows, columns, to);
}

void StorePanel(const Panel& from, int64_t rows, int64_t columns, const Patch& to) {
  if (rows > 0 && columns > 0) Move(false, to, rows, columns, from);
}

}  // namespace preheat
