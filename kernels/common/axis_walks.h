// How reductions and normalizations divide their operands' axes. The fast kernels do it the same way.
#pragma once

#include "kernels/common/strided_walk.h"
#include "runtime/kernel.h"

namespace preheat {

struct ReductionWalks {
  StridedWalk kept;     // Of the input and the output.
  StridedWalk reduced;  // Of the input.
  bool across_results;  // Whether runs along the kept axes suit the input's memory better.
};
ReductionWalks WalksOfReduction(const Call& call);

// Walks axes [begin, end) of the result, x, the scale and the bias. It is in row-major order, so that sums do not
// depend on the strides.
StridedWalk WalkNormalizedAxes(const Call& call, int64_t begin, int64_t end);

}  // namespace preheat
