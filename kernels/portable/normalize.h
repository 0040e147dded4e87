#pragma once

#include "runtime/kernel.h"

namespace preheat {

struct NormalizeAttributes {
  int64_t first_axis;  // The statistics cover this axis and all after it.
  double epsilon;
  int64_t rms;  // RMS norm: the mean is not subtracted.
};

#define PREHEAT_NORMALIZE_FIELDS "first_axis epsilon:f rms:b"

// normalize(x, scale?, bias?) = (x - mean) / sqrt(variance + epsilon) * scale + bias. The scale and the bias have x's
// dtype, and broadcast to its shape.
extern const Kernel kNormalize;

Status InferNormalize(const Call& call, Results& results);

}  // namespace preheat
