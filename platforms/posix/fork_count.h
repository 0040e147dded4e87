#pragma once

#include <cstdint>

namespace preheat {

// Returns a number that rises in the child of each fork. An object that saw another number was made by an ancestor
// process, whose other threads do not exist here. Unlike getpid, this makes no system call.
uint32_t ForkCount();

}  // namespace preheat
