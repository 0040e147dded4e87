// Reads packed weights back. It knows every layout that a release has written, also those without a microkernel today.
#pragma once

#include <vector>

#include "kernels/cpu/conv/int8_depthwise_microkernels.h"
#include "kernels/cpu/gemm/weight_layout.h"
#include "runtime/dtype.h"

namespace preheat {

// Some columns of a matrix of weights, one after another. Each function below appends those of one panel.
struct Columns {
  std::vector<float> floats;     // The weights of a float type.
  std::vector<int8_t> integers;  // The weights of any other type.
  std::vector<float> biases;
  // The biases of GemmType::kInt8. They still make up for the input's zero point, so they are packed with one of 0.
  std::vector<int32_t> integer_biases;
  std::vector<float> scales;  // One for each group of a column. For GemmType::kInt8 these are the multipliers.
};

// `format.n` is the number of columns in this panel. A panel of GemmType::kF32 holds numbers of `float_dtype`.
void UnpackPanel(const WeightLayout& layout, DType float_dtype, const WeightFormat& format, const std::byte* panel,
                 Columns& columns);

// `format.n` is the number of channels in this panel, and `format.k` that of the window's own taps.
void UnpackDepthwisePanel(const Int8DepthwiseTile& tile, const WeightFormat& format, const std::byte* panel,
                          Columns& columns);

}  // namespace preheat
