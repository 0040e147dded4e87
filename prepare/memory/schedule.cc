#include "prepare/memory/schedule.h"

#include <algorithm>

#include "prepare/memory/arena_planner.h"
#include "prepare/memory/flatten.h"
#include "prepare/memory/share_buffers.h"

namespace preheat {
namespace {

// Ports get room too, for callers that bring no buffers of their own.
Error PlaceBuffers(Schedule& schedule) {
  std::vector<Block> blocks;
  std::vector<int> block_of(schedule.buffers.size(), kNoIndex);
  for (const Buffer& buffer : schedule.buffers) {
    const Buffer::Home home = schedule.buffers[buffer.leader].home;
    if (home == Buffer::Home::kConstant || home == Buffer::Home::kState) continue;
    if (block_of[buffer.leader] == kNoIndex) {
      block_of[buffer.leader] = static_cast<int>(blocks.size());
      blocks.push_back({0, buffer.first, buffer.last});
    }
    Block& block = blocks[block_of[buffer.leader]];
    block = {std::max(block.bytes, RoundUp(buffer.bytes, kAlignment)), std::min(block.first, buffer.first),
             std::max(block.last, buffer.last)};
  }
  PREHEAT_ASSIGN(const ArenaLayout layout, PlanArena(blocks));
  PREHEAT_TRY(ValidateArena(blocks, layout));
  for (size_t i = 0; i < block_of.size(); ++i) {
    if (block_of[i] != kNoIndex) schedule.buffers[i].arena_offset = layout.offsets[block_of[i]];
  }
  schedule.arena_bytes = layout.bytes;
  schedule.arena_lower_bound_bytes = layout.lower_bound_bytes;
  return {};
}

}  // namespace

Expected<Schedule> ScheduleMethod(const Graph& graph, const Method& method, const ScheduleOptions& options) {
  Schedule schedule = Flatten(graph, method, options);
  ShareBuffers(schedule, options.reuse_in_place);
  PREHEAT_TRY(PlaceBuffers(schedule));
  return schedule;
}

}  // namespace preheat
