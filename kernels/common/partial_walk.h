// Walks that are made from another walk, of up to four tensors, for kernels with loops of their own over some axes.
#pragma once

#include "kernels/common/strided_walk.h"

namespace preheat {

// The walk that remains without the axes whose bits are set in `dropped`. It keeps their order, except that the axis
// `innermost`, if there is one, comes first.
StridedWalk WalkWithout(const StridedWalk& walk, int tensor_count, uint32_t dropped, int innermost = -1);

// The same elements, with the first long axis innermost if the walk's runs are too short to fill vectors.
StridedWalk WithLongRuns(const StridedWalk& walk, int tensor_count);

}  // namespace preheat
