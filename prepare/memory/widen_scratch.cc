#include "prepare/memory/widen_scratch.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace preheat {
namespace {

constexpr int64_t kMaxPlannedWorkers = 8;
// A step with more live blocks keeps its scratch as it is, so that the time stays linear in the number of steps.
constexpr size_t kMaxSearchedBlocks = 64;

using LiveBlocks = std::map<int64_t, int64_t>;  // From the offset of each to its end.

// The scratch is one of the live blocks, and its own place counts as free.
void MoveToWidestGap(Step& step, Buffer& scratch, const LiveBlocks& live, int64_t arena_bytes) {
  const int64_t own_offset = scratch.arena_offset;
  int64_t widest = 0;
  int64_t free_from = 0;
  const auto consider_gap_until = [&](int64_t end) {
    if (end - free_from <= widest) return;
    widest = end - free_from;
    scratch.arena_offset = free_from;
  };
  for (const auto& [offset, end] : live) {
    if (offset == own_offset) continue;
    consider_gap_until(offset);
    free_from = end;
  }
  consider_gap_until(arena_bytes);
  step.planned_workers = std::min(1 + (widest - scratch.bytes) / step.worker_bytes, kMaxPlannedWorkers);
  scratch.bytes += (step.planned_workers - 1) * step.worker_bytes;
}

}  // namespace

void WidenScratch(Schedule& schedule, const std::vector<Block>& blocks, const ArenaLayout& layout) {
  std::vector<size_t> births(blocks.size());
  std::iota(births.begin(), births.end(), 0);
  std::sort(births.begin(), births.end(), [&](size_t a, size_t b) { return blocks[a].first < blocks[b].first; });
  auto unborn = births.begin();
  std::multimap<int, size_t> deaths;
  LiveBlocks live;
  int64_t live_bytes = 0;
  for (int index = 0; index < static_cast<int>(schedule.steps.size()); ++index) {
    for (; !deaths.empty() && deaths.begin()->first < index; deaths.erase(deaths.begin())) {
      live.erase(layout.offsets[deaths.begin()->second]);
      live_bytes -= blocks[deaths.begin()->second].bytes;
    }
    for (; unborn != births.end() && blocks[*unborn].first <= index; ++unborn) {
      const Block& block = blocks[*unborn];
      if (block.bytes == 0 || block.last < index) continue;
      live.emplace(layout.offsets[*unborn], layout.offsets[*unborn] + block.bytes);
      deaths.emplace(block.last, *unborn);
      live_bytes += block.bytes;
    }
    Step& step = schedule.steps[index];
    if (step.kind != Step::Kind::kCall || step.worker_bytes == 0) continue;
    step.live_bytes = live_bytes;
    if (live.size() > kMaxSearchedBlocks) continue;
    MoveToWidestGap(step, schedule.buffers[step.scratch], live, layout.bytes);
  }
}

}  // namespace preheat
