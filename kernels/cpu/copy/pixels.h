// Copies a tensor into or out of a method's port, with fast loops for the layouts that camera frames have.
#pragma once

#include "runtime/tensor.h"

namespace preheat {

// Does what CopyElements does for tensors of one dtype, and likewise reads nothing but their elements' extent. Here the
// strides of `from` may also be negative.
void CopyPixels(const Tensor& from, const Tensor& to);

}  // namespace preheat
