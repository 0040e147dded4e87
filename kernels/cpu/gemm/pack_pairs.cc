#include "kernels/cpu/gemm/pack_pairs.h"

#include <algorithm>

#include "kernels/common/shape_rules.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/weight_layout.h"

namespace preheat {
namespace {

Status Infer(const Call& call, Results& results) {
  const auto [nr, k] = call.attributes<PackPairsAttributes>();
  const Tensor& panels = call.input(0);
  if (nr < 1 || nr > kMaxTileSide || !IsSize(k) || k % 2 != 0) {
    return Invalid("no panel of pairs has a width of {} and a K of {}", nr, k);
  }
  if (panels.dtype != DType::kF16 || panels.rank != 1 || panels.sizes[0] % PanelFloats(k, nr) != 0) {
    return Invalid("these are not whole panels of f16");
  }
  results.Add(DType::kF16, panels.shape());
  return Ok();
}

Status Run(const Call& call) {
  const auto [nr, k] = call.attributes<PackPairsAttributes>();
  const auto* from = call.input(0).as<uint16_t>();
  auto* to = call.output().as<uint16_t>();
  for (int64_t panels = call.input(0).sizes[0] / PanelFloats(k, nr); panels > 0; --panels) {
    to = std::copy_n(from, nr, to);  // These are the biases.
    from += nr;
    for (int64_t row = 0; row < k; row += 2, from += 2 * nr) {
      for (int64_t column = 0; column < nr; ++column) {
        *to++ = from[column];
        *to++ = from[nr + column];
      }
    }
  }
  return Ok();
}

}  // namespace

constexpr Kernel kPackPairs = Kernel("pack_pairs")
                                  .Attributes<PackPairsAttributes>("nr k")
                                  .Inputs(1)
                                  .Infer(Infer)
                                  .NeedsUnitAxis(LastAxisOfEach)
                                  .Run(Run)
                                  .Packs();

}  // namespace preheat
