#pragma once

#include "kernels/portable/attention.h"

namespace preheat {

// Attention over one block of keys at a time, so that the scores of only a few queries exist at once.
extern const Kernel kTiledAttention;

}  // namespace preheat
