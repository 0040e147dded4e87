#pragma once

#include "kernels/common/strided_walk.h"

namespace preheat {

// The walk that remains, in the same order, without the axes whose bits are set in `dropped`. It serves kernels whose
// inner loop covers those axes. `walk` is of up to four tensors.
inline StridedWalk WalkWithout(const StridedWalk& walk, int tensor_count, uint32_t dropped) {
  int64_t sizes[kMaxRank];
  int64_t strides[4][kMaxRank];
  int rank = 0;
  for (int axis = walk.rank() - 1; axis >= 0; --axis) {
    if ((dropped >> axis & 1) != 0) continue;
    for (int t = 0; t < 4; ++t) strides[t][rank] = t < tensor_count ? walk.stride(axis, t) : 0;
    sizes[rank++] = walk.size(axis);
  }
  const auto rest = [&](int t) { return Tensor{nullptr, DType::kU8, rank, sizes, strides[t]}; };
  const Tensor tensors[] = {rest(0), rest(1), rest(2), rest(3)};
  return StridedWalk({&tensors[0], &tensors[1], &tensors[2], &tensors[3]}, StridedWalk::Order::kRowMajor);
}

}  // namespace preheat
