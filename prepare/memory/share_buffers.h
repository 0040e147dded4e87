#pragma once

#include "prepare/memory/schedule.h"

namespace preheat {

// Decides which buffers share memory, and sets each one's leader. A buffer always shares with the one that it succeeds.
// With `in_place`, a result is also computed directly at its destination, which drops the move, and it overwrites an
// operand that is not read again, if its kernel allows.
void ShareBuffers(Schedule& schedule, bool in_place);

}  // namespace preheat
