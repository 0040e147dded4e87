#pragma once

#include "prepare/memory/arena_planner.h"

namespace preheat {

// Shrinks a valid layout, until it reaches the lower bound, is proved optimal, or `keep_searching` says to stop.
void SearchArena(const std::vector<Block>& blocks, const KeepSearching& keep_searching, ArenaLayout& layout);

}  // namespace preheat
