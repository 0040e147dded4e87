#pragma once

#include <algorithm>

#include "runtime/tensor.h"

namespace preheat {

// A Tensor that owns its sizes and strides, so that a kernel can reshape it. Axis arguments must not be negative.
class LocalTensor : public Tensor {
 public:
  LocalTensor() : Tensor{nullptr, DType::kNone, 0, own_sizes, own_strides} {}
  explicit LocalTensor(const Tensor& tensor) : LocalTensor() { Assign(tensor); }
  // Describes a dense tensor of this type at `address`.
  LocalTensor(const TensorType& type, void* address) : Tensor{address, type.dtype, type.rank, own_sizes, own_strides} {
    std::copy_n(type.sizes, rank, own_sizes);
    type.GetStrides(own_strides);
  }
  LocalTensor(const LocalTensor& other) : LocalTensor() { Assign(other); }
  LocalTensor& operator=(const LocalTensor& other) {
    if (this != &other) Assign(other);
    return *this;
  }
  ~LocalTensor() = default;

  // Keeps `length` positions of an axis, from `start` on.
  LocalTensor& Slice(int64_t axis, int64_t start, int64_t length) {
    data = at(start * own_strides[axis]);
    own_sizes[axis] = length;
    return *this;
  }
  // Keeps one position of an axis, and drops the axis.
  LocalTensor& Select(int64_t axis, int64_t index) {
    data = at(index * own_strides[axis]);
    std::copy(own_sizes + axis + 1, own_sizes + rank, own_sizes + axis);
    std::copy(own_strides + axis + 1, own_strides + rank, own_strides + axis);
    --rank;
    return *this;
  }
  // Adds an axis before `axis`. The rank must be below kMaxRank.
  LocalTensor& InsertAxis(int64_t axis, int64_t size = 1, int64_t stride = 0) {
    std::copy_backward(own_sizes + axis, own_sizes + rank, own_sizes + rank + 1);
    std::copy_backward(own_strides + axis, own_strides + rank, own_strides + rank + 1);
    own_sizes[axis] = size;
    own_strides[axis] = stride;
    ++rank;
    return *this;
  }
  // Repeats the elements, by strides of 0, to a shape that they broadcast to.
  LocalTensor& BroadcastTo(Span<const int64_t> target) {
    while (static_cast<size_t>(rank) < target.size()) InsertAxis(0);
    for (int axis = 0; axis < rank; ++axis) {
      if (own_sizes[axis] != target[axis]) own_strides[axis] = 0;
      own_sizes[axis] = target[axis];
    }
    return *this;
  }

  int64_t own_sizes[kMaxRank];
  int64_t own_strides[kMaxRank];

 private:
  void Assign(const Tensor& tensor) {
    data = tensor.data;
    dtype = tensor.dtype;
    rank = tensor.rank;
    // For so few numbers, one loop is faster than two calls of memmove.
    for (int axis = 0; axis < rank; ++axis) {
      own_sizes[axis] = tensor.sizes[axis];
      own_strides[axis] = tensor.strides[axis];
    }
  }
};

// The tensor without its last axis.
inline Tensor RowsOf(const Tensor& tensor) {
  return {tensor.data, tensor.dtype, tensor.rank - 1, tensor.sizes, tensor.strides};
}

}  // namespace preheat
