// Helpers for kernels that work along one axis. An AxisSpan is the elements whose positions differ only on that axis.
#pragma once

#include "kernels/common/tasks.h"

namespace preheat {

struct AxisSpan {
  AxisSpan(const Tensor& whole, int64_t first, int64_t step) : tensor(whole), offset(first), stride(step) {}

  template <typename T>
  void Load(int64_t start, int64_t count, T* to) const {
    LoadRun(tensor, offset + start * stride, stride, count, to);
  }
  template <typename T>
  void Store(int64_t start, int64_t count, const T* from) const {
    StoreRun(from, count, tensor, offset + start * stride, stride);
  }
  std::byte* at(int64_t index) const { return tensor.at(offset + index * stride); }

  const Tensor& tensor;
  int64_t offset;
  int64_t stride;
};

// Walks the first element of each span of up to four tensors. They have one shape but for the size of `axis`, and all
// but the first may be absent.
inline StridedWalk WalkSpanStarts(int64_t axis, const Tensor* const (&tensors)[4]) {
  int64_t sizes[kMaxRank];
  std::copy_n(tensors[0]->sizes, tensors[0]->rank, sizes);
  sizes[axis] = 1;
  Tensor starts[4];
  for (int i = 0; i < 4; ++i) {
    if (tensors[i]->present()) starts[i] = {nullptr, tensors[i]->dtype, tensors[i]->rank, sizes, tensors[i]->strides};
  }
  return StridedWalk({&starts[0], &starts[1], &starts[2], &starts[3]});
}

// Calls visit(spans, worker's scratch) on any worker, with the matching spans of tensors that suit WalkSpanStarts.
template <typename Visit>
void ForEachAxisSpan(const Call& call, int64_t axis, const Tensor* const (&tensors)[4], const Visit& visit) {
  int64_t strides[4] = {};
  int64_t length = 0;
  for (int i = 0; i < 4; ++i) {
    if (!tensors[i]->present()) continue;
    strides[i] = tensors[i]->strides[axis];
    length = std::max(length, tensors[i]->sizes[axis]);
  }
  const StridedWalk walk = WalkSpanStarts(axis, tensors);
  ForEachRange(call, walk.element_count(), length, [&](int64_t begin, int64_t end, std::byte* scratch) {
    walk.ForEachElement(begin, end, [&](const int64_t* offsets) {
      const auto span = [&](int i) { return AxisSpan(*tensors[i], offsets[i], strides[i]); };
      const AxisSpan spans[] = {span(0), span(1), span(2), span(3)};
      visit(spans, scratch);
    });
  });
}

}  // namespace preheat
