#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The p-norm of the difference of two rows, for each pair, without a tensor of the differences. From floats of
// [..., P, M] and [..., R, M], whose leading axes broadcast, it gives [..., P, R]. From one operand of [P, M], it gives
// the P (P - 1) / 2 distances above the diagonal, row by row.
struct DistanceAttributes {
  double p;
};
extern const Kernel kDistance;

}  // namespace preheat
