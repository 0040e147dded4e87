// Places blocks in one arena so that no two that are alive together overlap. It knows nothing of tensors.
#pragma once

#include <cstdint>
#include <vector>

#include "prepare/graph/error.h"

namespace preheat {

struct Block {
  int64_t bytes;  // A multiple of the alignment wanted.
  int first;      // The steps in which it is alive, both included.
  int last;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
  int64_t lower_bound_bytes = 0;  // The most that is alive at one step.
};

// Deterministic. Fails only if the blocks together exceed kMaxBytes.
Expected<ArenaLayout> PlanArena(const std::vector<Block>& blocks);

// Checks a layout by another method than the one that made it.
Error ValidateArena(const std::vector<Block>& blocks, const ArenaLayout& layout);

}  // namespace preheat
