#include "kernels/xnnpack/activation.h"

namespace preheat {

void ApplyActivation(const UnaryAttributes& activation, float* values, int64_t count) {
  ApplyUnary(activation, values, count);
}

}  // namespace preheat
