#pragma once

#include "prepare/memory/schedule.h"

namespace preheat {

// Sets each buffer's leader. Successors always share their memory. With `in_place`, a result is also computed where a
// move would take it, which drops the move, and takes over an operand that dies at its step, if its kernel allows.
void ShareBuffers(Schedule& schedule, bool in_place);

}  // namespace preheat
