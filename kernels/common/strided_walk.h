#pragma once

#include <algorithm>
#include <initializer_list>

#include "runtime/tensor.h"

namespace preheat {

// Visits the elements of several tensors in step. It does so in runs: stretches of the innermost axis, along which each
// tensor has a constant stride. The first tensor gives the shape, and the others broadcast to it. Axes that are
// contiguous in every tensor are merged.
//
//   StridedWalk walk({&out, &x});
//   walk.ForEachRun([&](const int64_t* offsets, int64_t length) { ... out.at(offsets[0]) ... walk.run_stride(1) ... });
template <int kCapacity>
class BasicStridedWalk {
 public:
  static constexpr int kMaxTensors = kCapacity;
  enum class Order { kMemory, kRowMajor };  // The order in which the first tensor is visited.

  BasicStridedWalk(Span<const Tensor* const> tensors, Order order);
  explicit BasicStridedWalk(std::initializer_list<const Tensor*> tensors, Order order = Order::kMemory)
      : BasicStridedWalk(Span<const Tensor* const>(tensors.begin(), tensors.size()), order) {}

  int tensor_count() const { return tensor_count_; }
  int64_t element_count() const { return element_count_; }
  int64_t run_length() const { return sizes_[0]; }
  int64_t run_stride(int tensor) const { return strides_[0][tensor]; }

  // These describe the axes after merging, innermost first. There is at least one.
  int rank() const { return rank_; }
  int64_t size(int axis) const { return sizes_[axis]; }
  int64_t stride(int axis, int tensor) const { return strides_[axis][tensor]; }

  // Calls visit(offsets, length) for the runs that make up elements [begin, end) of the walk, none longer than
  // `max_length`. Offsets count elements, one for each tensor.
  template <typename Visit>
  void ForEachRun(int64_t begin, int64_t end, int64_t max_length, const Visit& visit) const {
    if (begin >= end) return;
    Cursor cursor = Seek(begin);
    for (int64_t left = end - begin; left > 0;) {
      const int64_t length = std::min({left, max_length, sizes_[0] - cursor.index[0]});
      visit(static_cast<const int64_t*>(cursor.offsets), length);
      Advance(cursor, length);
      left -= length;
    }
  }
  template <typename Visit>
  void ForEachRun(const Visit& visit) const {
    ForEachRun(0, element_count_, element_count_, visit);
  }
  // Calls visit(offsets) for each of the elements [begin, end).
  template <typename Visit>
  void ForEachElement(int64_t begin, int64_t end, const Visit& visit) const {
    ForEachRun(begin, end, 1, [&](const int64_t* offsets, int64_t /*length*/) { visit(offsets); });
  }

 private:
  struct Cursor {
    int64_t index[kMaxRank];
    int64_t offsets[kMaxTensors];
  };
  Cursor Seek(int64_t element) const;
  void Advance(Cursor& cursor, int64_t length) const;

  int tensor_count_ = 0;
  int rank_ = 0;
  int64_t element_count_ = 0;
  int64_t sizes_[kMaxRank];
  int64_t strides_[kMaxRank][kMaxTensors];
};

using StridedWalk = BasicStridedWalk<5>;
// This walks the many operands of fused nodes, and takes more of the stack.
using WideStridedWalk = BasicStridedWalk<13>;

}  // namespace preheat
