// XNNPACK's GEMM and IGEMM microkernels, behind our interface.
#include <algorithm>

#include "kernels/cpu/simd/sets.h"
#include "kernels/cpu/xnnpack/gemms.h"
#include "xnnpack/microfnptr.h"
#include "xnnpack/microparams.h"

namespace preheat {
namespace {

constexpr size_t Bytes32(int64_t floats) { return static_cast<size_t>(floats) * sizeof(float); }

// The strip's columns from `first` on, with no addend.
void MultiplyColumns(const XnnpackGemm& gemm, const Strip& strip, int64_t first, int64_t count, const FloatOutput& to) {
  const float* panels = strip.panels + first / gemm.columns * strip.panel_stride;
  xnn_f32_minmax_params params;
  reinterpret_cast<xnn_init_f32_minmax_params_fn>(gemm.init)(&params, to.low, to.high);
  if (strip.pointers != nullptr) {
    reinterpret_cast<xnn_igemm_ukernel_fn>(ForThisCore(gemm.indirect))(
        strip.rows, count, Bytes32(strip.depth), strip.pieces * gemm.rows * sizeof(void*),
        reinterpret_cast<const void**>(const_cast<const float**>(strip.pointers)), panels, to.out,
        Bytes32(to.out_stride), Bytes32(gemm.columns), /*a_offset=*/0, /*zero=*/nullptr, &params);
  } else {
    reinterpret_cast<xnn_gemm_ukernel_fn>(strip.is_only_row ? gemm.one_row : ForThisCore(gemm.all_rows))(
        strip.rows, count, Bytes32(strip.depth), strip.left, Bytes32(strip.left_stride), panels, to.out,
        Bytes32(to.out_stride), Bytes32(gemm.columns), &params);
  }
}

void Multiply(const Strip& strip) {
  static const XnnpackGemm& gemm = *XnnpackFloatGemm();
  const int64_t depth = strip.pieces * strip.depth;
  const bool adjacent_panels = strip.panel_stride == (1 + depth) * gemm.columns;
  if (depth > 0 && adjacent_panels && strip.to.addend == nullptr) {
    MultiplyColumns(gemm, strip, 0, strip.columns, strip.to);
    return;
  }
  constexpr int64_t kCapacity = 64;
  float sums[kMaxTileRows * kCapacity];
  const int64_t step = depth > 0 && adjacent_panels ? kCapacity : gemm.columns;
  for (int64_t first = 0; first < strip.columns; first += step) {
    const int64_t count = std::min(step, strip.columns - first);
    FloatOutput to = strip.to;
    to.out += first;
    if (to.addend != nullptr) to.addend += first;
    if (depth == 0) {  // Only the bias is left.
      kBaselineMicrokernels.deliver(strip.panels + first / gemm.columns * strip.panel_stride, 0, strip.rows, count, to);
    } else {
      MultiplyColumns(gemm, strip, first, count, {sums, kCapacity});
      kBaselineMicrokernels.deliver(sums, kCapacity, strip.rows, count, to);
    }
  }
}

Microkernels MakeSet() {
  Microkernels set = kBaselineMicrokernels;
  set.multiply = nullptr;
  const XnnpackGemm* gemm = XnnpackFloatGemm();
  // The few that want interleaved panels (kr or sr above 1) cannot take a row in pieces, or only the start of one.
  if (gemm != nullptr && gemm->log2_depth == 0 && gemm->log2_rotations == 0 && gemm->rows <= kMaxTileRows &&
      gemm->columns >= 4 && kMaxTileColumns % gemm->columns == 0) {
    set.tile = {gemm->rows, gemm->columns};
    set.multiply = Multiply;
  }
  return set;
}

}  // namespace

const Microkernels* XnnpackMicrokernels() {
  static const Microkernels set = MakeSet();
  return set.multiply != nullptr ? &set : nullptr;
}

}  // namespace preheat
