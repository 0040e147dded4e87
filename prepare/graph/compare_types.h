#pragma once

#include <cstring>
#include <tuple>

#include "runtime/tensor.h"

namespace preheat {

// Puts types in an arbitrary order, for storing each of them once. The result is like that of memcmp.
inline int CompareTypes(const TensorType& a, const TensorType& b) {
  const auto head = [](const TensorType& type) { return std::tie(type.rank, type.dtype, type.dynamism); };
  if (head(a) != head(b)) return head(a) < head(b) ? -1 : 1;
  const int order = std::memcmp(a.sizes, b.sizes, a.rank * sizeof(int64_t));
  return order != 0 ? order : std::memcmp(a.dim_order, b.dim_order, a.rank);
}

}  // namespace preheat
