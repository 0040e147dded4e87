// What all kernels for Cortex-M share.
#pragma once

#include <cstddef>

#include "runtime/kernel.h"
#include "runtime/parts.h"

namespace preheat::cortex {

// They count in the core's own word, which is far cheaper there than the 64 bits of a Tensor.
using Index = ptrdiff_t;

// Shape rules keep sizes to this, so that the sum of two fits in 32 bits.
inline constexpr int64_t kMaxIndex = (int64_t{1} << 30) - 1;

inline Index SizeOf(const Tensor& tensor, int axis) { return static_cast<Index>(tensor.sizes[axis]); }

// Returns the stride of an axis, or 0 if the axis has one position, since its stride may then be any number.
[[gnu::always_inline]] inline Index StepOf(const Tensor& tensor, int axis) {
  return SizeOf(tensor, axis) > 1 ? static_cast<Index>(tensor.strides[axis]) : 0;
}

// Drops from a kernel what this build never asks of it, so that the linker drops the code. With static shapes,
// none of these kernels fails on a core and so needs its name. None has scratch for workers, so the size of the scratch
// serves only as a check.
constexpr Kernel Trimmed(Kernel kernel) {
  if (!kIsHosted) kernel.attribute_fields = nullptr;
  if (!IsKept(Part::kDynamicShapes)) {
    kernel.name = "";
    kernel.infer = nullptr;
    kernel.unit_axis = nullptr;
    kernel.scratch = nullptr;
  }
  return kernel;
}

// A call's attributes. They are read in place unless their last word is zero, since a copy takes as long as a small
// layer.
template <typename Attributes>
class InPlace {
 public:
  explicit InPlace(const Call& call) {
    const bool is_whole = call.attribute_words.size() == WordCount<Attributes>();
    attributes_ = is_whole ? reinterpret_cast<const Attributes*>(call.attribute_words.data())
                           : new (copy_) Attributes(call.attributes<Attributes>());
  }
  InPlace(const InPlace&) = delete;
  InPlace& operator=(const InPlace&) = delete;

  const Attributes& operator*() const { return *attributes_; }
  const Attributes* operator->() const { return attributes_; }

 private:
  const Attributes* attributes_;
  alignas(Attributes) std::byte copy_[sizeof(Attributes)];
};

constexpr Status Declined(const char* what) { return Failure(Code::kUnsupported, what); }

}  // namespace preheat::cortex
