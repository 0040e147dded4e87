// Splits the axes of a reduction or a normalization into strided walks, for portable and optimized kernels alike.
#pragma once

#include "kernels/common/strided_walk.h"
#include "runtime/kernel.h"

namespace preheat {

struct ReductionWalks {
  StridedWalk kept;     // Walks the axes that remain, in the input and the output.
  StridedWalk reduced;  // Walks the reduced axes of the input.
  bool across_results;  // Whether the inner loop should follow the kept axes, as they are closer in memory.
};
ReductionWalks WalksOfReduction(const Call& call);

// Walks axes [begin, end) of a normalization's result, input, scale and bias. The order is row-major, so that sums do
// not depend on the strides.
StridedWalk WalkNormalizedAxes(const Call& call, int64_t begin, int64_t end);

}  // namespace preheat
