// The innermost loops of everything but matmul, conv and attention, in one set for each vector width. They compute in
// f32, keep NaN, and may read kOverreadBytes past any run. Strides count floats.
#pragma once

#include <cstdint>

#include "kernels/portable/binary.h"
#include "kernels/portable/unary.h"

namespace preheat {

struct FloatRows {
  const float* data;
  int64_t stride;
  bool repeats;  // Each row is one value, which stands for all its columns.
};

enum class FoldOp : uint8_t { kSum, kSumOfSquares, kMinimum, kMaximum };

// Runs of adjacent floats, laid out on up to three axes, that are folded column by column.
struct FoldRegion {
  const float* first;
  int64_t counts[3];
  int64_t strides[3];
  const float* centers = nullptr;  // Sums are of the deviations from these, one for each column.
  float divisor = 1;               // Of sums.
};

// Sums of the deviations from a center near the mean, which lose nothing to the size of the mean.
struct Deviations {
  float center;
  float sum;
  float sum_of_squares;
};

// (x - center - remainder) * factor * scale + bias, where the mean is center + remainder.
struct Standardization {
  float center;
  float remainder;
  float factor;
};

// What one position of a resized axis is blended from.
struct BlendTaps {
  static constexpr int kCapacity = 4;
  int64_t offset;  // Of the first.
  int64_t count;
  float weights[kCapacity];
};

// One row of a resized image.
struct BlendRow {
  const float* image;
  int64_t row_stride;
  int64_t pixel_stride;
  int64_t channels;
  BlendTaps down;
  const BlendTaps* across;  // For each pixel.
  int64_t pixels;
  float* out;
  int64_t out_stride;
};

// `to` may be an input itself.
struct VectorKernels {
  // Gives false, and does nothing, for an operation that has no vector form.
  bool (*map)(const UnaryAttributes& unary, const float* from, int64_t count, float* to);
  // For the operations of HasVectorForm.
  void (*combine)(BinaryOp op, const FloatRows& a, const FloatRows& b, int64_t rows, int64_t columns, float* to,
                  int64_t to_stride);
  void (*fold_columns)(FoldOp op, const FoldRegion& region, int64_t columns, float* to);
  // These two add in f32, and so are for runs of a thousand or so.
  float (*fold_run)(FoldOp op, const float* from, int64_t count);
  Deviations (*deviations)(const float* from, int64_t count);
  // Of one row, so that the strides of `scale` and `bias` are unused.
  void (*standardize)(const Standardization& how, const float* from, const FloatRows& scale, const FloatRows& bias,
                      int64_t count, float* to);
  void (*softmax)(bool logarithm, bool zero_if_masked, const float* from, int64_t count, float* to);
  void (*blend)(const BlendRow& row);
};

constexpr bool HasVectorForm(BinaryOp op) {
  return (op >= BinaryOp::kAdd && op <= BinaryOp::kMaximum) || op == BinaryOp::kPrelu;
}

// The fastest set. Finding it is cheap.
const VectorKernels& BestVectorKernels();

}  // namespace preheat
