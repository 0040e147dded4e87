// Reads and writes elements of any real dtype as one of three working types: float, double or int64_t. A kernel is
// compiled once for each working type, rather than once for each combination of dtypes.
//
// Conversions are PyTorch's: integers wrap around, floats become integers by truncation, and anything but zero is true.
#pragma once

#include <cstdint>

#include "kernels/common/kept_dtypes.h"
#include "runtime/kernel.h"

namespace preheat {

// How many elements to convert at a time, in a buffer on the stack.
inline constexpr int64_t kRunCapacity = 64;

// LoadRun and StoreRun convert a run: `count` evenly spaced elements. `offset` and `stride` count elements.
template <typename Working>
void LoadRun(const Tensor& from, int64_t offset, int64_t stride, int64_t count, Working* to);
template <typename Working>
void StoreRun(const Working* from, int64_t count, const Tensor& to, int64_t offset, int64_t stride);

template <typename Working>
Working Load(const Tensor& from, int64_t offset = 0) {
  Working value;
  LoadRun(from, offset, 1, 1, &value);
  return value;
}
template <typename Working>
void Store(Working value, const Tensor& to, int64_t offset = 0) {
  StoreRun(&value, 1, to, offset, 1);
}

// Calls body(zero) with a zero of the type in which `dtype` is computed: float for f32 and the half types, double for
// f64, and int64_t for integers and bool.
template <typename Body>
auto WithWorkingType(DType dtype, const Body& body) {
  if (IsDouble(dtype)) return body(double{});
  if (IsFloat(dtype)) return body(float{});
  return body(int64_t{});
}

// Returns body(std::integral_constant<int64_t, bytes>()) for an element size of 1, 2, 4, 8 or 16 bytes.
template <typename Body>
auto WithElementBytes(int64_t bytes, const Body& body) {
  if (bytes == 1) return body(std::integral_constant<int64_t, 1>());
  if (bytes == 2) return body(std::integral_constant<int64_t, 2>());
  if (bytes == 4) return body(std::integral_constant<int64_t, 4>());
  return bytes == 8 ? body(std::integral_constant<int64_t, 8>()) : body(std::integral_constant<int64_t, 16>());
}

// Copies `count` elements of `element_bytes` each. The strides count elements.
void CopyRun(const void* from, int64_t from_stride, void* to, int64_t to_stride, int64_t count, int64_t element_bytes);

// Shows the visitor `count` elements of a tensor, which start at element `offset` and are `stride` elements apart.
void VisitRun(const Tensor& tensor, int64_t offset, int64_t stride, int64_t count, WriteVisitor& visitor);

// Broadcasts `from` into `to`, converting if both dtypes are real and differ. Does nothing if they are one tensor.
void CopyElements(const Tensor& from, const Tensor& to);

}  // namespace preheat
