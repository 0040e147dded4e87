// The product of a few f32 rows and kF32 panels that are stored in f16 or bf16. Such a product waits for memory, so the
// weights are converted in registers. More rows share the cost of converting a block of weights into scratch.
#pragma once

#include "kernels/cpu/gemm/gemm_args.h"

namespace preheat {

struct HalfWeightLoops {
  using Multiply = void (*)(const GemmArgs& args);

  static constexpr int64_t kMaxRows = 4;
  // The terms are added one after another, which up to this many costs less than rounding the result to f16 does.
  static constexpr int64_t kMaxTerms = 32768;

  int64_t nr;    // The width of the panels that the loops read.
  Multiply f16;  // Null where vectors have no instruction for the conversion.
  Multiply bf16;
  // Turns a panel of bf16 with an even K into one of GemmType::kBf16.
  void (*pair_rows)(const std::byte* from, int64_t k, float* to);

  static const HalfWeightLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
