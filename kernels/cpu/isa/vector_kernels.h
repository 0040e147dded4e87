// The f32 inner loops other than GEMMs and convs, in one set for each vector width. No Plan depends on which set runs.
// They keep NaN, and may read kOverreadBytes past any run. Strides count elements. What lies past a run never raises
// the overflow flag, by which half precision notices that it has failed.
#pragma once

#include <cstdint>

#include "kernels/common/half.h"
#include "kernels/cpu/gemm/gemm_args.h"
#include "kernels/portable/binary.h"
#include "kernels/portable/unary.h"

namespace preheat {

// The floats in the widest vector. Buffers that are written in whole vectors have rows padded to this.
inline constexpr int64_t kMaxLanes = 16;

template <typename T>
struct OperandRows {
  const T* data;
  int64_t stride;
  bool repeats;  // Each row is one value, which stands for all its columns.
};
using FloatRows = OperandRows<float>;

// The operand and the result of a unary function, which may be the same.
template <typename T>
struct MappedRows {
  const T* from;
  int64_t from_stride;
  T* to;
  int64_t to_stride;
  int64_t rows;
  int64_t columns;
};

// Rows of f32, f16 or bf16.
struct StoredRows {
  const void* data;
  DType dtype;
  int64_t stride;
  int64_t rows;
  int64_t columns;
};

enum class FoldOp : uint8_t { kSum, kSumOfSquares, kMinimum, kMaximum };

// Runs of adjacent floats, laid out on up to three axes, that are folded column by column.
struct FoldRegion {
  const void* first;
  int64_t counts[3];
  int64_t strides[3];
  const float* centers = nullptr;  // Sums are of the deviations from these, one for each column.
  float divisor = 1;               // Sums are divided by this.
  DType dtype = DType::kF32;       // It may be f16 or bf16 for a maximum, and for a sum without centers.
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

// Some queries' scores for a block of keys, and the state of their running softmax: the largest score so far, and the
// sums of the weights and of the weighted values relative to that. Rows of scores and sums are padded to kMaxLanes.
struct ScoreTile {
  int64_t rows;
  int64_t keys;
  float* scores;
  int64_t stride;
  const int64_t* seen;        // How many of the keys count for each row. The others get a weight of zero.
  const float* const* masks;  // What to add to each row, or null.
  float* largest;
  float* totals;
  float* sums;
  int64_t sum_stride;
};

// The loops that convs, GEMMs, pools and reductions use. They also form sets of their own, so that a library which has
// only such kernels links no other loop. Where a function has a `to`, that may be one of its inputs.
struct LayerLoops {
  void (*fold_columns)(FoldOp op, const FoldRegion& region, int64_t columns, float* to);
  // fold_run and deviations add in f32, and so are meant for runs of about a thousand values at most.
  float (*fold_run)(FoldOp op, const float* from, int64_t count);
  Deviations (*deviations)(const float* from, int64_t count);
  // Sends sums that are already in memory to their output.
  void (*store_sums)(const float* sums, int64_t stride, int64_t rows, int64_t columns, const FloatOutput& to);

  static const LayerLoops kBaseline, kAvx2, kAvx512;
};

struct VectorKernels : LayerLoops {
  // Gives false, and does nothing, for an operation that has no vector form.
  bool (*map)(const UnaryAttributes& unary, const MappedRows<float>& rows);
  // Applies a binary operation for which HasVectorForm holds.
  void (*combine)(BinaryOp op, const FloatRows& a, const FloatRows& b, int64_t rows, int64_t columns, float* to,
                  int64_t to_stride);
  // Standardizes one row, so the strides of `scale` and `bias` are unused.
  void (*standardize)(const Standardization& how, const float* from, const FloatRows& scale, const FloatRows& bias,
                      int64_t count, float* to);
  void (*softmax)(bool logarithm, bool zero_if_masked, const float* from, int64_t count, float* to);

  // Extends [low, high] to hold the values. Tells whether all are finite.
  bool (*extend_range)(const float* from, int64_t count, float& low, float& high);
  // Computes to = clamp(round_half_even(from * factor) + zero_point, min, max).
  void (*quantize)(const float* from, int64_t count, float factor, int zero_point, int min, int max, int8_t* to);
  // The same, but quicker, for products below 2^14 in size. Any other gives some level between min and max.
  void (*quantize_bounded)(const float* from, int64_t count, float factor, int zero_point, int min, int max,
                           int8_t* to);

  // Computes out = matrix vector.
  void (*dot_rows)(const float* vector, const StoredRows& matrix, float* out);
  // Computes sums += vector matrix, where `sums` is padded to kMaxLanes.
  void (*add_rows)(const float* vector, const StoredRows& matrix, float* sums);
  // Turns the scores into weights, and updates the state for all but their products with the values.
  void (*weigh_scores)(const ScoreTile& tile);
  // The length of a row of an attention mask without the entries at its end that hide their keys.
  int64_t (*count_unmasked)(const float* mask, int64_t count);

  static const VectorKernels kBaseline, kAvx2, kAvx512;
};

// Loops from f16 to f16, which give the same results as those above do between two conversions.
struct F16Kernels {
  bool (*map)(const UnaryAttributes& unary, const MappedRows<Float16>& rows);
  void (*combine)(BinaryOp op, const OperandRows<Float16>& a, const OperandRows<Float16>& b, int64_t rows,
                  int64_t columns, Float16* to, int64_t to_stride);
  void (*maximum_of_columns)(const FoldRegion& region, int64_t columns, Float16* to);
};

constexpr bool HasVectorForm(BinaryOp op) {
  return (op >= BinaryOp::kAdd && op <= BinaryOp::kMaximum) || op == BinaryOp::kPrelu;
}

// The fastest sets that this CPU can run. Finding them is cheap.
const LayerLoops& HostLayerLoops();
const VectorKernels& HostVectorKernels();
// Null unless the CPU has arithmetic in f16.
const F16Kernels* HostF16Kernels();

}  // namespace preheat
