// The GEMM driver for every type. It cuts a product into tasks for the workers, blocks for the caches and tiles for the
// microkernel, and puts each block of the left operand into the form that the microkernel reads.
#pragma once

#include <algorithm>

#include "kernels/cpu/gemm/epilogue.h"
#include "kernels/cpu/gemm/im2col.h"
#include "kernels/cpu/gemm/microkernels.h"

namespace preheat {

struct Gemm {
  const GemmMicrokernel* microkernel;
  WeightFormat format;

  // Each tensor below omits its last axis, so that its element i is the address where row i begins.
  // They broadcast to `out`, and all but `out` and `panels` may be absent.
  Tensor out = {};
  Tensor panels = {};  // The matrix that a row is multiplied by. For kF32, panels of a half dtype are converted.
  Tensor lhs = {};
  Tensor residual = {};  // A view of the epilogue's residual.
  Tensor bias = {};      // Gives only offsets into the epilogue's bias.

  const Im2col* im2col = nullptr;  // Takes the place of `lhs`.
  int64_t input_zero_point = 0;    // What im2col pads with, for kInt8.

  const Epilogue* epilogue = nullptr;  // For every type but kInt8.
  Requantization requantization = {};  // For kInt8.
  // For the dynamic types: f32[count, 2] with a scale and a zero point for each equal share of the rows.
  Tensor row_scales = {};
  // If set, `panels` are in this microkernel's layout, and are dequantized one at a time for an f32 GEMM.
  const GemmMicrokernel* dequantizer = nullptr;
};

// Reads one of Gemm::row_scales. A zero point that is no int8 is clamped.
inline RowScale ReadRowScale(const Tensor& pairs, int64_t index) {
  const float* pair = pairs.as<float>() + index * pairs.stride(0);
  return {static_cast<int32_t>(pair[1] > INT8_MIN ? std::min<float>(pair[1], INT8_MAX) : INT8_MIN), pair[0]};
}

// The worker scratch of a GEMM with so many rows. `conv_weight` gives the window of an im2col, and is absent if there
// is none. Panels that are converted or dequantized need room after that, as ConvertedPanelBytes gives it.
int64_t GemmWorkerBytes(const Call& call, const GemmMicrokernel& microkernel, const WeightFormat& format, int64_t rows,
                        const Tensor& conv_weight = kAbsent);
int64_t ConvertedPanelBytes(const WeightLayout& layout, const WeightFormat& format, bool one_at_a_time);

void RunGemm(const Call& call, const Gemm& gemm);

}  // namespace preheat
