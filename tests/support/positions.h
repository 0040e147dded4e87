// Builds tensors one element at a time, as expected values for the kernels that only move elements.
#pragma once

#include <gmock/gmock.h>

#include <numeric>
#include <string>
#include <vector>

#include "kernels/common/elements.h"
#include "tests/support/host_tensor.h"

namespace preheat::testing {

// Returns a tensor that holds 1, 2, 3, ... in row-major order.
inline HostTensor Counting(const Shape& shape, DType dtype = DType::kF32) {
  std::vector<double> values(TensorType::Of(dtype, shape).ElementCount());
  std::iota(values.begin(), values.end(), 1);
  return {dtype, shape, values};
}

inline double At(const HostTensor& tensor, const Shape& position) {
  return Load<double>(tensor, std::inner_product(position.begin(), position.end(), tensor.strides, int64_t{0}));
}

// Returns a tensor that holds element(position) at each position.
template <typename Element>
HostTensor Tabulate(DType dtype, const Shape& shape, const Element& element) {
  std::vector<double> values(TensorType::Of(dtype, shape).ElementCount());
  Shape position(shape.size());
  for (double& value : values) {
    value = static_cast<double>(element(position));
    for (size_t axis = shape.size(); axis-- > 0 && ++position[axis] == shape[axis];) position[axis] = 0;
  }
  return {dtype, shape, values};
}

inline HostTensor Floats(const Shape& shape, const std::vector<double>& values) { return {DType::kF32, shape, values}; }
inline HostTensor Longs(const Shape& shape, const std::vector<double>& values) { return {DType::kI64, shape, values}; }

// Returns the error's message, or an empty string if there is a value.
template <typename T>
std::string Refusal(const Expected<T>& outcome) {
  return outcome.error().message();
}

}  // namespace preheat::testing
