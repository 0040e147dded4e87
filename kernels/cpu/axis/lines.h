#pragma once

#include "kernels/common/axis_spans.h"
#include "kernels/common/partial_walk.h"
#include "kernels/cpu/axis/panels.h"

namespace preheat {

// Calls visit(offsets, count, worker's scratch), on any worker, for runs of at most `width` that make up the walk. Each
// element of the walk stands for `work` elements of a tensor.
template <typename Visit>
void ForEachGroup(const Call& call, const StridedWalk& walk, int64_t width, int64_t work, const Visit& visit) {
  const int64_t total = walk.element_count();
  ForEachRange(call, DivideRoundingUp(total, width), width * work, [&](int64_t begin, int64_t end, std::byte* scratch) {
    walk.ForEachRun(begin * width, std::min(end * width, total), width,
                    [&](const int64_t* offsets, int64_t count) { visit(offsets, count, scratch); });
  });
}

// The lines along one axis of up to four tensors, which have one shape but for the size of that axis. All but the first
// may be absent.
class Lines {
 public:
  Lines(int64_t axis, const Tensor& a, const Tensor& b, const Tensor& c = kAbsent, const Tensor& d = kAbsent)
      : axis_(axis), tensors_{&a, &b, &c, &d}, starts_(WalkSpanStarts(axis, tensors_)) {
    if (stride(0) == 1) starts_ = WithLongRuns(starts_, 4);
  }

  // Walks the first element of each line.
  const StridedWalk& starts() const { return starts_; }
  int64_t stride(int tensor) const { return tensors_[tensor]->strides[axis_]; }

  // The neighbouring lines of a tensor that begin at `offsets`, as columns, from a position on.
  Patch PatchOf(int tensor, const int64_t* offsets, int64_t position = 0) const {
    return {*tensors_[tensor], offsets[tensor] + position * stride(tensor), stride(tensor), starts_.run_stride(tensor)};
  }

  // Whether the first tensor's lines are best worked on side by side, because they are strided or short.
  bool SuitPanels() const {
    constexpr int64_t kShortLine = 32;
    return stride(0) != 1 ? starts_.run_length() >= 2
                          : tensors_[0]->sizes[axis_] <= kShortLine && starts_.run_length() >= 8;
  }

 private:
  int64_t axis_;
  const Tensor* tensors_[4];
  StridedWalk starts_;
};

}  // namespace preheat
