#include "prepare/memory/schedule.h"

#include <algorithm>

#include "kernels/portable/copy.h"
#include "prepare/graph/compare_types.h"
#include "prepare/memory/flatten.h"
#include "prepare/memory/share_buffers.h"
#include "prepare/memory/widen_scratch.h"
#include "runtime/limits.h"

namespace preheat {
namespace {

Error TooLarge(std::string_view what, int64_t bytes) {
  return Error(Code::kOutOfMemory, "{} needs {} bytes, beyond the limit of {}: if its sizes are bounds, lower them",
               what, bytes, kMaxMemoryBytes);
}

Error CheckTensorSizes(const Schedule& schedule) {
  for (const Placement& placement : schedule.placements) {
    if (!placement.fills || placement.type().ByteSize() <= kMaxMemoryBytes) continue;
    return TooLarge(Format("a tensor of {}", placement.type()), placement.type().ByteSize());
  }
  return {};
}

// Assigns arena offsets. Inputs and outputs get room too, for callers that supply no buffers of their own.
Error PlaceBuffers(Schedule& schedule, const ScheduleOptions& options) {
  const bool inputs_last = options.inputs_last;
  std::vector<Block> blocks;
  std::vector<int> block_of(schedule.buffers.size(), kNoIndex);
  for (const Buffer& buffer : schedule.buffers) {
    const Buffer::Home home = schedule.buffers[buffer.leader].home;
    if (home == Buffer::Home::kConstant || home == Buffer::Home::kState) continue;
    if (inputs_last && home == Buffer::Home::kInput) continue;
    if (block_of[buffer.leader] == kNoIndex) {
      block_of[buffer.leader] = static_cast<int>(blocks.size());
      blocks.push_back({0, buffer.first, buffer.last});
    }
    Block& block = blocks[block_of[buffer.leader]];
    block = {std::max(block.bytes, RoundUp(buffer.bytes, kAlignment)), std::min(block.first, buffer.first),
             std::max(block.last, buffer.last)};
  }
  PREHEAT_ASSIGN(const ArenaLayout layout, PlanArena(blocks, options.keep_searching));
  if (layout.bytes > kMaxMemoryBytes) return TooLarge("its arena", layout.bytes);
  PREHEAT_TRY(ValidateArena(blocks, layout));
  for (size_t i = 0; i < block_of.size(); ++i) {
    if (block_of[i] != kNoIndex) schedule.buffers[i].arena_offset = layout.offsets[block_of[i]];
  }
  schedule.arena_bytes = layout.bytes;
  schedule.arena_lower_bound_bytes = layout.lower_bound_bytes;
  WidenScratch(schedule, blocks, layout);
  for (Buffer& buffer : schedule.buffers) {
    if (!inputs_last || buffer.home != Buffer::Home::kInput) continue;
    buffer.arena_offset = schedule.arena_bytes;
    for (int64_t* total : {&schedule.arena_bytes, &schedule.arena_lower_bound_bytes, &schedule.trailing_input_bytes}) {
      *total = SaturatingAdd(*total, RoundUp(buffer.bytes, kAlignment));
    }
  }
  return IsSize(schedule.arena_bytes) ? Error() : Error(Code::kOutOfMemory, "the arena exceeds {} bytes", kMaxBytes);
}

}  // namespace

bool StridedType::operator<(const StridedType& other) const {
  const int order = CompareTypes(type, other.type);
  return (order != 0 ? order : std::memcmp(strides, other.strides, type.rank * sizeof(int64_t))) < 0;
}

Expected<Schedule> ScheduleMethod(const Graph& graph, const Method& method, const ScheduleOptions& options) {
  Schedule schedule = Flatten(graph, method, options);
  PREHEAT_TRY(CheckTensorSizes(schedule));
  ShareBuffers(schedule, options.reuse_in_place);
  for (Step& step : schedule.steps) {
    if (step.kernel == &kCopy && options.only_copy != nullptr) step.kernel = options.only_copy;
  }
  PREHEAT_TRY(PlaceBuffers(schedule, options));
  return schedule;
}

}  // namespace preheat
