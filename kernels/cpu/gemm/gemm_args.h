// What a GEMM microkernel is called with. Every microkernel keeps NaN, and may read kOverreadBytes past any row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/common/half.h"
#include "kernels/common/requantize.h"
#include "kernels/cpu/gemm/weight_layout.h"

namespace preheat {

// Where a block of sums in f32 or f16 goes: data = clamp(sum + addend, min, max). Strides count elements from row to
// row.
template <typename T>
struct Output {
  T* data = nullptr;
  int64_t stride = 0;
  const T* addend = nullptr;  // It is optional, and may be `data` itself.
  int64_t addend_stride = 0;
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
};
using FloatOutput = Output<float>;

// The GemmType that computes in this element type.
template <typename T>
inline constexpr GemmType kGemmTypeOf = std::is_same_v<T, float> ? GemmType::kF32 : GemmType::kF16;

// Where a block of i32 sums goes. They are scaled in f32, and rounded half to even.
struct Int8Output {
  int8_t* data = nullptr;
  int64_t stride = 0;
  Requantization requantization = {};
};

// A dynamically quantized row stands for (integers - zero_point) * scale.
struct RowScale {
  int32_t zero_point;
  float scale;
};

// A very long f32 sum goes to a microkernel in chunks of this many terms.
inline constexpr int64_t kChunkTerms = 256;

// The product of m rows, at most the microkernel's mr, and any number n of columns.
struct GemmArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  const std::byte* lhs = nullptr;
  int64_t lhs_stride = 0;  // In bytes.
  const std::byte* panels = nullptr;
  int64_t panel_bytes = 0;  // For kF32 and kF16 this may exceed what `k` needs.
  FloatOutput out = {};     // For every type but kInt8 and kF16.
  Int8Output int8_out = {};
  Output<Float16> f16_out = {};

  // An indirect GEMM has pointers in place of `lhs`: each row is `segments` runs of k numbers, and run s of row r is at
  // pointers[s * pointer_rows + r]. The pointers of unused rows are readable. Only float rows that are not packed come
  // this way.
  const std::byte* const* pointers = nullptr;
  int64_t segments = 1;
  int64_t pointer_rows = 0;          // The mr of the GemmKey.
  const std::byte* zeros = nullptr;  // A segment whose pointers all equal this may be skipped.

  const WeightFormat* format = nullptr;  // For the dynamic types.
  const RowScale* row_scales = nullptr;  // For the dynamic types.

  // For f32 rows that are not packed: the sums start from zero, and the panel's first row is not a bias. There is then
  // one panel, of at most kChunkTerms further rows.
  bool has_no_bias = false;
  // The whole product has one row, so its terms may be added in another order without depending on the partition.
  bool is_gemv = false;
  // A hint: memory to bring into the cache meanwhile, moving on by `prefetch_step` bytes for each row of a panel.
  uintptr_t prefetch = 0;
  int64_t prefetch_step = 0;
};

// The output of a GEMM that computes in T.
template <typename T, typename Args>
[[gnu::always_inline]] inline auto& OutputOf(Args& args) {
  if constexpr (std::is_same_v<T, float>) {
    return args.out;
  } else {
    return args.f16_out;
  }
}

// Rows of the left operand, to be put in the form that a microkernel reads. Strides count bytes.
struct PackLhsArgs {
  const WeightFormat& format;
  int64_t m;
  const std::byte* from;
  int64_t from_stride;
  std::byte* to;
  int64_t to_stride;  // Equals LhsLayout::row_bytes.
  // The rows are i16, which is allowed if GroupedNumberBytes is 2. Their sums over a group must fit in an i32.
  bool is_wide = false;
};

// The code of a microkernel, which exists only in builds for its architecture.
struct GemmFunctions {
  void (*multiply)(const GemmArgs& args);
  void (*pack_lhs)(const PackLhsArgs& args) = nullptr;
  // Optional. Turns one panel into a kF32 panel of the same width, for matmuls whose left operand stays in floats.
  void (*dequantize_panel)(const WeightFormat& format, const std::byte* panel, float* to) = nullptr;
};

}  // namespace preheat
