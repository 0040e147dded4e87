// What the kernels that replace a primitive share.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The shape rule of the primitive that the call's kernel replaces.
Status InferAsReplaced(const Call& call, Results& results);
// The same, if input 0 and the one result are f32, f16 or bf16.
Status InferAsReplacedInFloats(const Call& call, Results& results);

// A run of such a tensor as adjacent floats: where it lies if it is that already, and otherwise in `buffer`. Like the
// tensor, the buffer must allow for reading kOverreadBytes too far.
const float* FetchRun(const Tensor& from, int64_t offset, int64_t stride, int64_t count, float* buffer);
// Where to compute a run of a result. Once it is there, DeliverRun finishes the job.
inline float* TargetOfRun(const Tensor& to, int64_t offset, int64_t stride, float* buffer) {
  return to.dtype == DType::kF32 && stride == 1 ? to.as<float>() + offset : buffer;
}
void DeliverRun(const float* target, int64_t count, const Tensor& to, int64_t offset, int64_t stride);

// Such a buffer, for the stack.
struct RunBuffer {
  static constexpr int64_t kCapacity = 256;
  float values[kCapacity + kOverreadBytes / sizeof(float)];
};

}  // namespace preheat
