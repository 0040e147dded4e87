#include "kernels/cpu/elementwise/activation.h"

#include <algorithm>

#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {

void ApplyActivation(const UnaryAttributes& activation, const float* from, int64_t count, float* to) {
  if (HostVectorKernels().map(activation, from, count, to)) return;
  if (from != to) std::copy_n(from, count, to);
  ApplyUnary(activation, to, count);
}

SplitActivation::SplitActivation(const UnaryAttributes& activation) : rest(activation) {
  if (activation.op != UnaryOp::kClamp || !(activation.alpha <= activation.beta)) return;
  bounds.min = static_cast<float>(activation.alpha);
  bounds.max = static_cast<float>(activation.beta);
  rest = {};
}

void SplitActivation::Finish(const FloatOutput& to, int64_t rows, int64_t columns) const {
  if (rest.op == UnaryOp::kIdentity) return;
  const int64_t together = to.stride == columns ? rows : 1;
  for (int64_t row = 0; row < rows; row += together)
    ApplyActivation(rest, to.data + row * to.stride, together * columns);
}

}  // namespace preheat
