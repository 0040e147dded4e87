// Places blocks in one arena so that no two that are alive together overlap. It knows nothing of tensors.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "support/error.h"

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

// Is asked now and then, with the work done so far. A unit of that takes a few nanoseconds.
using KeepSearching = std::function<bool(int64_t work)>;

// These allow a few milliseconds and a few seconds, and the same work on every machine.
inline bool SearchBriefly(int64_t work) { return work < 2'000'000; }
inline bool SearchLong(int64_t work) { return work < 2'000'000'000; }

// Fails only if the blocks together exceed kMaxBytes.
Expected<ArenaLayout> PlanArena(const std::vector<Block>& blocks, const KeepSearching& keep_searching = SearchBriefly);

// Checks a layout by another method than the one that made it.
Error ValidateArena(const std::vector<Block>& blocks, const ArenaLayout& layout);

}  // namespace preheat
