// Copies a tensor into or out of a method's port, with fast loops for the layouts that camera frames have.
#pragma once

#include "runtime/tensor.h"

namespace preheat {

// Does what CopyElements does for tensors of one dtype, and likewise reads nothing but their elements' extent. Here the
// strides of `from` may also be negative.
void CopyPixels(const Tensor& from, const Tensor& to);

// Loops over bytes, of which each pixel has one in each of 2, 3 or 4 channels. The index is that number minus 2.
struct PixelLoops {
  static const PixelLoops kBaseline, kAvx2, kAvx512;

  // Copies one channel of adjacent pixels into a plane.
  void (*extract[3])(const uint8_t* channel, uint8_t* plane, int64_t pixels);
  // Joins planes, which lie `plane_stride` bytes apart, into adjacent pixels.
  void (*interleave[3])(const uint8_t* planes, int64_t plane_stride, uint8_t* to, int64_t pixels);
};

}  // namespace preheat
