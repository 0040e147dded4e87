#include "kernels/common/partial_walk.h"

namespace preheat {

StridedWalk WalkWithout(const StridedWalk& walk, int tensor_count, uint32_t dropped, int innermost) {
  int64_t sizes[kMaxRank];
  int64_t strides[4][kMaxRank];
  int rank = 0;
  const auto append = [&](int axis) {
    for (int t = 0; t < 4; ++t) strides[t][rank] = t < tensor_count ? walk.stride(axis, t) : 0;
    sizes[rank++] = walk.size(axis);
  };
  for (int axis = walk.rank() - 1; axis >= 0; --axis) {
    if ((dropped >> axis & 1) == 0 && axis != innermost) append(axis);
  }
  if (innermost >= 0) append(innermost);
  const auto rest = [&](int t) { return Tensor{nullptr, DType::kU8, rank, sizes, strides[t]}; };
  const Tensor tensors[] = {rest(0), rest(1), rest(2), rest(3)};
  return StridedWalk({&tensors[0], &tensors[1], &tensors[2], &tensors[3]}, StridedWalk::Order::kRowMajor);
}

StridedWalk WithLongRuns(const StridedWalk& walk, int tensor_count) {
  constexpr int64_t kLongRun = 16;
  int axis = 0;
  while (axis < walk.rank() && walk.size(axis) < kLongRun) ++axis;
  return axis == 0 || axis == walk.rank() ? walk : WalkWithout(walk, tensor_count, 0, axis);
}

}  // namespace preheat
