#include "runtime/tensor.h"

#include <algorithm>

namespace preheat {
namespace {

int64_t Product(Span<const int64_t> sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) product *= size;
  return product;
}

// The sort is stable, so that axes which compare equal stay in row-major order.
template <typename IsOuter>
void SortAxes(uint8_t* axes, int count, IsOuter is_outer) {
  for (int i = 1; i < count; ++i) {
    for (int j = i; j > 0 && is_outer(axes[j], axes[j - 1]); --j) std::swap(axes[j], axes[j - 1]);
  }
}

}  // namespace

int64_t Tensor::ElementCount() const { return Product(shape()); }

int64_t Tensor::ExtentBytes() const {
  int64_t elements = 1;
  for (int axis = 0; axis < rank; ++axis) {
    if (sizes[axis] == 0) return 0;
    elements = SaturatingAdd(elements, SaturatingMultiply(sizes[axis] - 1, strides[axis]));
  }
  return SaturatingMultiply(elements, ElementBytes(dtype));
}

bool Tensor::IsRowMajor() const {
  int64_t expected = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (sizes[axis] != 1 && strides[axis] != expected) return ElementCount() == 0;
    expected *= sizes[axis];
  }
  return true;
}

TensorType TensorType::Of(DType dtype, Span<const int64_t> sizes) {
  TensorType type;
  type.dtype = dtype;
  type.rank = static_cast<int>(sizes.size());
  std::copy(sizes.begin(), sizes.end(), type.sizes);
  return type;
}

bool TensorType::IsValid() const {
  if (!preheat::IsValid(dtype) || rank < 0 || rank > kMaxRank) return false;
  uint32_t seen = 0;
  int64_t bytes = ElementBytes(dtype);
  for (int axis = 0; axis < rank; ++axis) {
    if (dim_order[axis] >= rank || sizes[axis] < 0) return false;
    seen |= 1U << dim_order[axis];
    bytes = SaturatingMultiply(bytes, std::max<int64_t>(sizes[axis], 1));
  }
  return seen == (1U << rank) - 1 && IsSize(bytes);
}

int64_t TensorType::ElementCount() const { return Product(shape()); }

void TensorType::GetStrides(int64_t* strides) const { DenseStrides(shape(), dim_order, strides); }

void TensorType::SetDimOrderFromStrides(const int64_t* strides) {
  for (int axis = 0; axis < rank; ++axis) dim_order[axis] = static_cast<uint8_t>(axis);
  SortAxes(dim_order, rank, [&](int a, int b) {
    return strides[a] != strides[b] ? strides[a] > strides[b] : sizes[a] > 1 && sizes[b] <= 1;
  });
  int64_t dense[kMaxRank];
  GetStrides(dense);
  if (std::equal(dense, dense + rank, strides)) return;

  uint8_t telling[kMaxRank];
  std::copy_if(dim_order, dim_order + rank, telling, [&](int axis) { return sizes[axis] > 1; });
  for (int axis = 0, next = 0; axis < rank; ++axis) {
    dim_order[axis] = sizes[axis] > 1 ? telling[next++] : static_cast<uint8_t>(axis);
  }
}

bool TensorType::HasLayout(const int64_t* strides) const {
  int64_t own[kMaxRank];
  GetStrides(own);
  for (int axis = 0; axis < rank; ++axis) {
    if (sizes[axis] != 1 && strides[axis] != own[axis]) return ElementCount() == 0;
  }
  return true;
}

bool TensorType::IsRowMajor() const {
  int64_t strides[kMaxRank];
  GetStrides(strides);
  return Tensor{nullptr, dtype, rank, sizes, strides}.IsRowMajor();
}

bool TensorType::IsChannelsLast() const {
  if (rank != 4 && rank != 5) return false;
  TensorType channels_last = Of(dtype, shape());
  std::rotate(channels_last.dim_order + 1, channels_last.dim_order + 2, channels_last.dim_order + rank);
  int64_t strides[kMaxRank];
  channels_last.GetStrides(strides);
  return HasLayout(strides);
}

bool SameShape(Span<const int64_t> a, Span<const int64_t> b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end());
}

void DenseStrides(Span<const int64_t> sizes, const uint8_t* dim_order, int64_t* strides) {
  int64_t stride = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    strides[dim_order[i]] = stride;
    stride *= std::max<int64_t>(sizes[dim_order[i]], 1);
  }
}

}  // namespace preheat
