// XNNPACK's GEMM microkernels as GemmFunctions. Each adapter takes them as typed template arguments, so a signature
// that changes upstream fails to compile. The build compiles exactly the microkernels that kernels/ names.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/cpu/gemm/gemm_args.h"
#include "kernels/cpu/isa/own_microkernels.h"
#include "kernels/cpu/xnnpack/pack.h"
#include "runtime/arithmetic.h"
#include "xnnpack/gemm.h"
#include "xnnpack/igemm.h"
#include "xnnpack/microparams-init.h"

namespace preheat::xnnpack {

// XNNPACK's microkernels have no addend. This calls multiply(panels, n, output) for blocks of columns that go to the
// stack, and applies the epilogue from there. A block has at most `max_n` columns.
template <typename Multiply>
void MultiplyThroughStack(const GemmArgs& args, int64_t nr, int64_t max_n, const Multiply& multiply) {
  constexpr int64_t kCapacity = 1024;
  float sums[kCapacity + kMaxLanes];
  const int64_t step = std::min(max_n, kCapacity / args.m) / nr * nr;
  FloatOutput to = args.out;
  for (int64_t first = 0; first < args.n; first += step) {
    const int64_t n = std::min(step, args.n - first);
    multiply(args.panels + first / nr * args.panel_bytes, n, FloatOutput{sums, step});
    HostLayerLoops().store_sums(sums, step, args.m, n, to);
    to.data += n;
    if (to.addend != nullptr) to.addend += n;
  }
}

// XNNPACK's microkernels always start from the row that leads a panel, so this copies the panel behind a row of zeros.
template <int64_t kNr>
[[gnu::noinline]] void MultiplyAfterZeros(GemmArgs args, void (*multiply)(const GemmArgs&)) {
  alignas(kAlignment) float panel[(2 + kChunkTerms) * kNr];  // The last row is for reading past the end.
  std::fill_n(panel, kNr, 0.0F);
  std::copy_n(reinterpret_cast<const float*>(args.panels) + kNr, args.k * args.segments * kNr, panel + kNr);
  args.panels = reinterpret_cast<const std::byte*>(panel);
  args.has_no_bias = false;
  multiply(args);
}

// The microkernels must keep NaN through their clamp, which XNNPACK's SSE ones do not.
template <int64_t kMr, int64_t kNr, auto kGemv, auto kGemm, auto kIndirect>
void MultiplyF32(const GemmArgs& args) {
  if (args.has_no_bias) return MultiplyAfterZeros<kNr>(args, MultiplyF32<kMr, kNr, kGemv, kGemm, kIndirect>);
  const auto multiply = [&](const std::byte* panels, int64_t n, const FloatOutput& to) {
    const auto* weights = reinterpret_cast<const float*>(panels);
    if (args.k * args.segments == 0) return HostLayerLoops().store_sums(weights, 0, args.m, n, to);
    xnn_f32_minmax_params params;
    xnn_init_f32_minmax_scalar_params(&params, to.min, to.max);
    constexpr size_t kFloat = sizeof(float);
    if (args.pointers != nullptr) {
      return kIndirect(args.m, n, args.k * kFloat, args.segments * kMr * sizeof(void*),
                       reinterpret_cast<const float**>(const_cast<const std::byte**>(args.pointers)), weights, to.data,
                       to.stride * kFloat, kNr * kFloat,
                       /*a_offset=*/0, /*zero=*/nullptr, &params);
    }
    (args.is_gemv ? kGemv : kGemm)(args.m, n, args.k * kFloat, reinterpret_cast<const float*>(args.lhs),
                                   args.lhs_stride, weights, to.data, to.stride * kFloat, kNr * kFloat, &params);
  };
  // XNNPACK goes on to the next panel where this one's weights end.
  const int64_t k = args.k * args.segments;
  const bool are_adjacent = k > 0 && args.panel_bytes == (1 + k) * kNr * int64_t{sizeof(float)};
  if (are_adjacent && args.out.addend == nullptr) return multiply(args.panels, args.n, args.out);
  MultiplyThroughStack(args, kNr, are_adjacent ? kMaxBytes : kNr, multiply);
}

template <int64_t kMr, int64_t kNr, auto kGemv, auto kGemm, auto kIndirect>
inline constexpr GemmFunctions kF32Gemm = {MultiplyF32<kMr, kNr, kGemv, kGemm, kIndirect>};

#if defined(__aarch64__)
// A 6x8 microkernel that XNNPACK schedules for one kind of core, as a variant of ours. It always computes six rows and
// multiplies all padding, so ours takes the tiles in which that would cost time or change the result.
template <auto kGemm, auto kIndirect>
void MultiplyF32AsVariant(const GemmArgs& args) {
  constexpr int64_t kMr = 6;
  bool suits = args.m >= kMr - 1 && !args.has_no_bias;
  for (int64_t segment = 0; args.zeros != nullptr && segment < args.segments; ++segment) {
    const std::byte* const* rows = args.pointers + segment * kMr;
    if (rows[0] == args.zeros) suits &= std::count(rows, rows + args.m, args.zeros) < args.m;
  }
  suits ? MultiplyF32<kMr, 8, kGemm, kGemm, kIndirect>(args) : kBaselineF32Gemm.multiply(args);
}

template <auto kGemm, auto kIndirect>
inline constexpr GemmFunctions kF32GemmVariant = {MultiplyF32AsVariant<kGemm, kIndirect>};
#endif

// Each instruction set has its own form of the int8 parameters, which one of these functions writes.
inline constexpr auto kScalarParams = xnn_init_qs8_qc8w_conv_minmax_fp32_scalar_params;
#if defined(__aarch64__) || defined(__arm__)
inline constexpr auto kV7Params = xnn_init_qs8_qc8w_conv_minmax_fp32_neon_params;
inline constexpr auto kV8Params = xnn_init_qs8_qc8w_conv_minmax_fp32_neonv8_params;
#endif

template <auto kInit>
xnn_qs8_qc8w_conv_minmax_params Int8Params(const Requantization& to) {
  xnn_qs8_qc8w_conv_minmax_params params;
  kInit(&params, static_cast<int8_t>(to.zero_point), static_cast<int8_t>(to.min), static_cast<int8_t>(to.max));
  return params;
}

template <int64_t kNr, auto kInit, auto kGemv, auto kGemm>
void MultiplyInt8(const GemmArgs& args) {
  const xnn_qs8_qc8w_conv_minmax_params params = Int8Params<kInit>(args.int8_out.requantization);
  (args.m == 1 ? kGemv : kGemm)(args.m, args.n, std::max<int64_t>(args.k, 1), reinterpret_cast<const int8_t*>(args.lhs),
                                args.lhs_stride, args.panels, args.int8_out.data, args.int8_out.stride, kNr, &params);
}

template <int64_t kNr, auto kInit, auto kGemv, auto kGemm>
inline constexpr GemmFunctions kInt8Gemm = {MultiplyInt8<kNr, kInit, kGemv, kGemm>};

// The dynamic microkernels differ in the type of their parameters. They are never asked to clamp.
inline void InitParams(xnn_f32_minmax_params* params, const WeightFormat& /*format*/) {
  xnn_init_f32_minmax_scalar_params(params, -INFINITY, INFINITY);
}
inline void InitParams(xnn_f32_qc4w_minmax_params* params, const WeightFormat& /*format*/) {
  xnn_init_f32_qc4w_minmax_scalar_params(params, -INFINITY, INFINITY, kNibbleZeroPoint);
}
inline void InitParams(xnn_f32_qb4w_minmax_params* params, const WeightFormat& format) {
  xnn_init_f32_qb4w_minmax_scalar_params(params, -INFINITY, INFINITY, kNibbleZeroPoint, format.group_size);
}
template <typename Params>
Params ParamsOf(void (*)(size_t, size_t, size_t, const int8_t*, size_t, const void*, float*, size_t, size_t,
                         const Params*, const xnn_qd8_quantization_params*));

template <int64_t kMr, int64_t kNr, auto kGemv, auto kGemm>
void MultiplyDynamic(const GemmArgs& args) {
  decltype(ParamsOf(kGemm)) params;
  InitParams(&params, *args.format);
  // A microkernel computes the last row again in place of each that is missing, and may load scales in pairs.
  xnn_qd8_quantization_params scales[kMr + 1];
  for (int64_t row = 0; row <= kMr; ++row) {
    const RowScale& own = args.row_scales[std::min(row, args.m - 1)];
    scales[row] = {own.zero_point, own.scale};
  }
  const int64_t k = args.format->bits == 4 ? RoundUp(args.k, 2) : args.k;  // The extra weight is a zero.
  const auto multiply = [&](const std::byte* panels, int64_t n, const FloatOutput& to) {
    (args.is_gemv ? kGemv : kGemm)(args.m, n, k, reinterpret_cast<const int8_t*>(args.lhs), args.lhs_stride, panels,
                                   to.data, to.stride * sizeof(float), kNr * sizeof(float), &params, scales);
    // The x86 microkernels turn NaN into a bound. With finite weights and biases, only a row's scale can bring one in.
    for (int64_t row = 0; row < args.m; ++row) {
      if (std::isnan(scales[row].inv_scale)) std::fill_n(to.data + row * to.stride, n, NAN);
    }
  };
  const FloatOutput& to = args.out;
  if (to.addend == nullptr && to.min == -INFINITY && to.max == INFINITY) return multiply(args.panels, args.n, to);
  MultiplyThroughStack(args, kNr, kMaxBytes, multiply);
}

template <int64_t kMr, int64_t kNr, auto kGemv, auto kGemm>
inline constexpr GemmFunctions kDynamicGemm = {MultiplyDynamic<kMr, kNr, kGemv, kGemm>};

}  // namespace preheat::xnnpack
