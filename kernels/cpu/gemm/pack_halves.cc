#include "kernels/cpu/gemm/pack_halves.h"

#include <algorithm>

#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/features/hardware.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/microkernels.h"

namespace preheat {
namespace {

Status Infer(const Call& call, Results& results) {
  const auto [arithmetic, width, depth] = call.attributes<PackHalvesAttributes>();
  const Tensor& panels = call.input(0);
  PREHEAT_TRY(CheckCpu());
  if (!IsHalf(arithmetic) || width < 1 || width > kMaxTileColumns || !IsSize(depth) || depth % 2 != 0) {
    return Invalid("no panel of halves has a width of {} and a depth of {}", width, depth);
  }
  if (panels.dtype != DType::kF32 || panels.rank != 1 || panels.sizes[0] % PanelFloats(depth, width) != 0) {
    return Invalid("these are not whole panels");
  }
  results.Add(DType::kF32, panels.shape()).sizes[0] =
      panels.sizes[0] / PanelFloats(depth, width) * PanelFloats(depth / 2, width);
  return Ok();
}

// The instruction for bf16 takes a column's two weights side by side.
Status Run(const Call& call) {
  const auto [arithmetic, width, depth] = call.attributes<PackHalvesAttributes>();
  const float* from = call.input(0).as<float>();
  const float* end = from + call.input(0).sizes[0];
  for (auto* to = call.output().as<float>(); from != end;) {
    to = std::copy_n(from, width, to);
    from += width;
    for (int64_t k = 0; k < depth; k += 2, from += 2 * width, to += width) {
      float rows[2 * kMaxTileColumns + kMaxLanes] = {};
      for (int64_t i = 0; i < 2 * width; ++i) rows[i] = from[arithmetic == DType::kBF16 ? i % 2 * width + i / 2 : i];
      ConvertFromF32(rows, 2 * width, arithmetic, to);
    }
  }
  return Ok();
}

}  // namespace

constexpr Kernel kPackHalves = Kernel("pack_halves")
                                   .Attributes<PackHalvesAttributes>("arithmetic:t width depth")
                                   .Inputs(1)
                                   .Infer(Infer)
                                   .NeedsUnitAxis([](const Call&, size_t) { return 0; })
                                   .Run(Run)
                                   .Packs();

}  // namespace preheat
