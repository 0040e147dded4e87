// Gather and scatter, by whole rows wherever the indices select those.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

extern const Kernel kBlockedGather;
// It replaces elements of any dtype, and adds those of f32.
extern const Kernel kBlockedScatter;

}  // namespace preheat
