// Replays the blocks' births and deaths against a map of the occupied ranges.

#include <algorithm>
#include <iterator>
#include <map>
#include <tuple>

#include "prepare/memory/arena_planner.h"

namespace preheat {

Error ValidateArena(const std::vector<Block>& blocks, const ArenaLayout& layout) {
  if (layout.offsets.size() != blocks.size()) return Error(Code::kInternal, "not every block has an offset");
  std::vector<std::tuple<int, bool, size_t>> events;  // A step, whether the block dies there, and the block.
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (layout.offsets[i] < 0 || layout.offsets[i] + blocks[i].bytes > layout.bytes) {
      return Error(Code::kInternal, "block {} lies outside the arena", i);
    }
    if (blocks[i].bytes == 0) continue;
    events.emplace_back(blocks[i].first, false, i);
    events.emplace_back(blocks[i].last, true, i);
  }
  std::sort(events.begin(), events.end());

  std::map<int64_t, int64_t> occupied;  // Maps each live block's offset to its end.
  for (const auto& [step, dies, i] : events) {
    const int64_t begin = layout.offsets[i];
    const int64_t end = begin + blocks[i].bytes;
    if (dies) {
      occupied.erase(begin);
      continue;
    }
    const auto above = occupied.lower_bound(end);
    if (above != occupied.begin() && std::prev(above)->second > begin) {
      return Error(Code::kInternal, "block {} overlaps another at step {}", i, step);
    }
    occupied.emplace(begin, end);
  }
  return {};
}

}  // namespace preheat
