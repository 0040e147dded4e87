#include "kernels/common/strided_walk.h"

namespace preheat {

template <int kCapacity>
BasicStridedWalk<kCapacity>::BasicStridedWalk(Span<const Tensor* const> tensors, Order order)
    : tensor_count_(static_cast<int>(tensors.size())) {
  const Tensor& lead = **tensors.begin();
  element_count_ = lead.ElementCount();

  int axes[kMaxRank];  // The axes to walk, innermost first, without those of size 1.
  int count = 0;
  for (int axis = lead.rank - 1; axis >= 0; --axis) {
    if (lead.sizes[axis] == 1) continue;
    int place = count++;
    for (; order == Order::kMemory && place > 0 && lead.strides[axes[place - 1]] > lead.strides[axis]; --place) {
      axes[place] = axes[place - 1];
    }
    axes[place] = axis;
  }

  for (int i = 0; i < count; ++i) {
    bool adjacent = rank_ > 0;
    int t = 0;
    for (const Tensor* tensor : tensors) {
      const int axis = axes[i] - (lead.rank - tensor->rank);
      const int64_t stride = axis < 0 || tensor->sizes[axis] == 1 ? 0 : tensor->strides[axis];
      adjacent = adjacent && stride == strides_[rank_ - 1][t] * sizes_[rank_ - 1];
      strides_[rank_][t++] = stride;
    }
    if (adjacent) {
      sizes_[rank_ - 1] *= lead.sizes[axes[i]];
    } else {
      sizes_[rank_++] = lead.sizes[axes[i]];
    }
  }
  if (rank_ == 0) {
    sizes_[rank_++] = 1;
    std::fill_n(strides_[0], tensor_count_, 1);
  }
}

template <int kCapacity>
auto BasicStridedWalk<kCapacity>::Seek(int64_t element) const -> Cursor {
  Cursor cursor{};
  for (int axis = 0; axis < rank_ && element > 0; ++axis) {
    cursor.index[axis] = element % sizes_[axis];
    element /= sizes_[axis];
    for (int t = 0; t < tensor_count_; ++t) cursor.offsets[t] += cursor.index[axis] * strides_[axis][t];
  }
  return cursor;
}

template <int kCapacity>
void BasicStridedWalk<kCapacity>::Advance(Cursor& cursor, int64_t length) const {
  for (int axis = 0; axis < rank_; ++axis) {
    const bool wraps = cursor.index[axis] + length == sizes_[axis];
    const int64_t step = wraps ? -cursor.index[axis] : length;
    cursor.index[axis] += step;
    for (int t = 0; t < tensor_count_; ++t) cursor.offsets[t] += step * strides_[axis][t];
    if (!wraps) return;
    length = 1;
  }
}

template class BasicStridedWalk<StridedWalk::kMaxTensors>;
template class BasicStridedWalk<WideStridedWalk::kMaxTensors>;

}  // namespace preheat
