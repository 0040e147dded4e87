#pragma once

#include "runtime/kernel.h"

namespace preheat {

// rotate(x, cos, sin) is a rotary position embedding, in f32. It turns each pair (a, b) on x's last axis into
// (a cos - b sin, b cos + a sin). cos and sin broadcast to x on the other axes.
struct RotateAttributes {
  // If set, x is [..., pairs, 2], and cos and sin are [..., pairs]. Otherwise a and b are in the two halves of the last
  // axis, and cos and sin have an element for each of x's.
  int64_t interleaved;
};
extern const Kernel kRotate;

}  // namespace preheat
