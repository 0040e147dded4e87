// Places blocks in one arena so that no two that are alive together overlap. It knows nothing of tensors.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "support/error.h"

namespace preheat {

struct Block {
  int64_t bytes;  // The size, which the caller has rounded up to the alignment that it wants.
  int first;      // The block is alive from step `first` to step `last`, both included.
  int last;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
  int64_t lower_bound_bytes = 0;  // The peak of live bytes over all steps.
};

// Says whether the search may go on, given the work done so far. A unit of work takes a few nanoseconds.
using KeepSearching = std::function<bool(int64_t work)>;

// SearchBriefly allows a few milliseconds, and SearchLong a few seconds. Each does the same work on every machine.
inline bool SearchBriefly(int64_t work) { return work < 2'000'000; }
inline bool SearchLong(int64_t work) { return work < 2'000'000'000; }

// Assigns each block an offset. It fails only if the blocks together exceed kMaxBytes.
Expected<ArenaLayout> PlanArena(const std::vector<Block>& blocks, const KeepSearching& keep_searching = SearchBriefly);

// Checks that no live blocks overlap. It shares no code with the planner.
Error ValidateArena(const std::vector<Block>& blocks, const ArenaLayout& layout);

}  // namespace preheat
