#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <vector>

#include "cli/value.h"

namespace preheat::cli {

template <typename T>
Value TensorOf(preheat_dtype dtype, const std::vector<int64_t>& sizes, const std::vector<T>& parts) {
  Value tensor = Value::Zeros(dtype, sizes);
  EXPECT_EQ(tensor.bytes.size(), parts.size() * sizeof(T));
  if (!parts.empty()) std::memcpy(tensor.bytes.data(), parts.data(), tensor.bytes.size());
  return tensor;
}

inline Value Floats(const std::vector<float>& elements) {
  return TensorOf(PREHEAT_F32, {static_cast<int64_t>(elements.size())}, elements);
}

inline std::vector<double> Parts(const Value& tensor) {
  std::vector<double> parts(PartCount(tensor));
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = PartAt(tensor, i);
  return parts;
}

}  // namespace preheat::cli
