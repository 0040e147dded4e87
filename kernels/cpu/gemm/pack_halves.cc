#include "kernels/cpu/gemm/pack_halves.h"

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/shape_rules.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {
namespace {

Status Infer(const Call& call, Results& results) {
  const auto [arithmetic, nr, k] = call.attributes<PackHalvesAttributes>();
  const Tensor& panels = call.input(0);
  if (arithmetic == DType::kF16 && nr == 0 && panels.dtype == DType::kF32 && panels.rank == 1) {
    results.Add(DType::kF16, panels.shape());
    return Ok();
  }
  if (!IsHalf(arithmetic) || nr < 1 || nr > kMaxTileSide || !IsSize(k) || k % 2 != 0) {
    return Invalid("no panel of halves has a width of {} and a K of {}", nr, k);
  }
  if (panels.dtype != DType::kF32 || panels.rank != 1 || panels.sizes[0] % PanelFloats(k, nr) != 0) {
    return Invalid("these are not whole panels");
  }
  results.Add(DType::kF32, panels.shape()).sizes[0] = panels.sizes[0] / PanelFloats(k, nr) * PanelFloats(k / 2, nr);
  return Ok();
}

Status Run(const Call& call) {
  const auto [arithmetic, nr, k] = call.attributes<PackHalvesAttributes>();
  const float* from = call.input(0).as<float>();
  const float* end = from + call.input(0).sizes[0];
  if (nr == 0) {
    for (auto* to = call.output().as<Float16>(); from != end;) {
      float run[kRunCapacity + kMaxLanes] = {};  // Converting may read past the end, which a pack must not.
      const int64_t count = std::min<int64_t>(kRunCapacity, end - from);
      std::copy_n(from, count, run);
      ConvertFromF32(run, count, DType::kF16, to);
      from += count;
      to += count;
    }
    return Ok();
  }
  // The instruction for bf16 takes a column's two weights side by side.
  for (auto* to = call.output().as<float>(); from != end;) {
    to = std::copy_n(from, nr, to);
    from += nr;
    for (int64_t row = 0; row < k; row += 2, from += 2 * nr, to += nr) {
      float rows[2 * kMaxTileSide + kMaxLanes] = {};
      for (int64_t i = 0; i < 2 * nr; ++i) rows[i] = from[i % 2 * nr + i / 2];
      ConvertFromF32(rows, 2 * nr, arithmetic, to);
    }
  }
  return Ok();
}

}  // namespace

constexpr Kernel kPackHalves = Kernel("pack_halves")
                                   .Attributes<PackHalvesAttributes>("arithmetic:t nr k")
                                   .Inputs(1)
                                   .Infer(Infer)
                                   .NeedsUnitAxis(LastAxisOfEach)
                                   .Run(Run)
                                   .Packs();

}  // namespace preheat
