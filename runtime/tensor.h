#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/arithmetic.h"
#include "runtime/dtype.h"
#include "runtime/span.h"

namespace preheat {

inline constexpr int kMaxRank = 16;
// The alignment of the arena, the state block, scratch, and each tensor that is not a view.
inline constexpr int64_t kAlignment = 64;
// Kernels may read, and then ignore, this much past the last element of an operand or of scratch.
inline constexpr int64_t kOverreadBytes = 64;

// A view of a tensor's elements, which it does not own. Strides count elements and are never negative.
struct Tensor {
  void* data = nullptr;  // Null while preparing.
  DType dtype = DType::kNone;
  int rank = 0;
  const int64_t* sizes = nullptr;
  const int64_t* strides = nullptr;

  bool present() const { return dtype != DType::kNone; }
  Span<const int64_t> shape() const { return {sizes, static_cast<size_t>(rank)}; }
  // A negative axis counts from the end.
  int64_t size(int64_t axis) const { return sizes[axis < 0 ? axis + rank : axis]; }
  int64_t stride(int64_t axis) const { return strides[axis < 0 ? axis + rank : axis]; }
  template <typename T>
  T* as() const {
    return static_cast<T*>(data);
  }
  // The address of the element `offset` elements past the first.
  std::byte* at(int64_t offset) const { return as<std::byte>() + offset * ElementBytes(dtype); }

  int64_t ElementCount() const;
  // Counts the bytes from the first element to the end of the last. It is 0 if there is none, and kTooLarge on
  // overflow.
  int64_t ExtentBytes() const;
  bool IsRowMajor() const;
};

enum class Dynamism : uint8_t {
  kStatic,     // `sizes` are the sizes.
  kBounded,    // `sizes` are upper bounds, and the sizes are known only while running.
  kUnbounded,  // `sizes` are those of an example. The caller must supply bounds before memory can be planned.
};

// What is known of a densely stored tensor before running.
struct TensorType {
  DType dtype = DType::kNone;
  int rank = 0;
  Dynamism dynamism = Dynamism::kStatic;
  uint8_t dim_order[kMaxRank] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};  // Outermost axis first.
  int64_t sizes[kMaxRank] = {};

  // Makes a static, row-major type. `sizes` has at most kMaxRank items.
  static TensorType Of(DType dtype, Span<const int64_t> sizes);
  static TensorType Of(const Tensor& tensor) { return Of(tensor.dtype, tensor.shape()); }

  bool is_static() const { return dynamism == Dynamism::kStatic; }
  Span<const int64_t> shape() const { return {sizes, static_cast<size_t>(rank)}; }
  int64_t size(int64_t axis) const { return sizes[axis < 0 ? axis + rank : axis]; }

  // Whether the dtype and rank are known, the dim order is a permutation, and neither the bytes nor a stride exceed
  // kMaxBytes. All functions after IsValid need a valid type.
  bool IsValid() const;
  int64_t ElementCount() const;
  int64_t ByteSize() const { return ElementCount() * ElementBytes(dtype); }
  void GetStrides(int64_t* strides) const;
  // Takes the dim order that sorts `strides`. Axes of size 0 or 1 have no telling stride: they go where the strides put
  // them if that reproduces the strides exactly, and otherwise stay in their row-major place.
  void SetDimOrderFromStrides(const int64_t* strides);
  // Whether `strides` place every element where this type does.
  bool HasLayout(const int64_t* strides) const;
  bool IsRowMajor() const;
  bool IsChannelsLast() const;
};

bool SameShape(Span<const int64_t> a, Span<const int64_t> b);

// Computes the strides of a dense tensor. An empty axis counts as 1, as in PyTorch.
void DenseStrides(Span<const int64_t> sizes, const uint8_t* dim_order, int64_t* strides);

}  // namespace preheat
