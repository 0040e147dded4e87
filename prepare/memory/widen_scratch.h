#pragma once

#include "prepare/memory/schedule.h"

namespace preheat {

// The arena is planned for one thread. This moves each step's scratch into the widest gap that is free during that
// step, and gives it room for as many further workers as fit there. More threads then enlarge the arena only where it
// has no such gap. `layout` places the `blocks` of the schedule's buffers.
void WidenScratch(Schedule& schedule, const std::vector<Block>& blocks, const ArenaLayout& layout);

}  // namespace preheat
