#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Grid sampling of f32 images and volumes.
extern const Kernel kVectorGridSample;

}  // namespace preheat
