#include "kernels/xnnpack/activation.h"

#include <algorithm>

#include "kernels/xnnpack/microkernels/vector_kernels.h"

namespace preheat {

void ApplyActivation(const UnaryAttributes& activation, const float* from, int64_t count, float* to) {
  if (BestVectorKernels().map(activation, from, count, to)) return;
  if (from != to) std::copy_n(from, count, to);
  ApplyUnary(activation, to, count);
}

}  // namespace preheat
