// A panel holds several lines of a tensor side by side, as f32, so that each lane of a vector works on one line. That
// suits lines that are short, or that run across the tensor's memory.
#pragma once

#include "runtime/tensor.h"

namespace preheat {

// Rows of adjacent floats.
struct Panel {
  float* data;
  int64_t stride;
};

// Some rows and columns of a tensor of f32, f16 or bf16. The offset and the strides count elements.
struct Patch {
  Patch(void* first, DType element, int64_t rows_apart, int64_t columns_apart)
      : data(static_cast<std::byte*>(first)), dtype(element), row_stride(rows_apart), column_stride(columns_apart) {}
  Patch(const Tensor& tensor, int64_t offset, int64_t rows_apart, int64_t columns_apart)
      : Patch(tensor.at(offset), tensor.dtype, rows_apart, columns_apart) {}

  bool is_panel() const { return dtype == DType::kF32 && column_stride == 1; }
  Panel panel() const { return {reinterpret_cast<float*>(data), row_stride}; }

  std::byte* data;
  DType dtype;
  int64_t row_stride;
  int64_t column_stride;
};

void LoadPanel(const Patch& from, int64_t rows, int64_t columns, const Panel& to);
void StorePanel(const Panel& from, int64_t rows, int64_t columns, const Patch& to);

// The patch as a panel, which is `buffer` if need be.
inline Panel FetchPanel(const Patch& from, int64_t rows, int64_t columns, const Panel& buffer) {
  if (from.is_panel()) return from.panel();
  LoadPanel(from, rows, columns, buffer);
  return buffer;
}

// Room on the stack for a panel, which may be read kOverreadBytes too far.
struct PanelBuffer {
  static constexpr int64_t kCapacity = 4096;
  alignas(kAlignment) float values[kCapacity + kOverreadBytes / sizeof(float)];
};

}  // namespace preheat
