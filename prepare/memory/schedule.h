// A method as a flat list of steps over tensors that have strides and buffers: the Graph with its layout decided.
#pragma once

#include <vector>

#include "prepare/graph/graph.h"
#include "prepare/memory/arena_planner.h"

namespace preheat {

inline constexpr int kNoIndex = -1;

// Memory whose every byte is written once in program order, and read through any number of placements.
struct Buffer {
  enum class Home : uint8_t { kArena, kConstant, kState, kInput, kOutput };

  Home home = Home::kArena;
  size_t index = 0;  // Of the state, or of the port among those that are no literals.
  const Value* constant = nullptr;
  int64_t bytes = 0;
  // The steps in which it is alive, both included. -1 is before the call, and the number of steps is after it.
  int first = -1;
  int last = -1;
  // An earlier buffer whose memory it must have. So the old and the new contents of a state or of a loop's carry are
  // two buffers, as are the two branches' versions of a result, and the gap between them can be used.
  int succeeds = kNoIndex;
  // Decided by ShareBuffers: the buffer that stands for all which have one memory.
  int leader = kNoIndex;
  int64_t arena_offset = 0;  // Of a leader that is neither constant nor state.
};

// A tensor within a buffer.
struct Placement {
  TensorType type;                 // The dim order counts only if it `fills` the buffer.
  int64_t strides[kMaxRank] = {};  // At the bounds.
  int buffer = kNoIndex;
  int64_t offset_bytes = 0;
  bool fills = false;          // It is the dense tensor that the buffer was made for.
  bool run_time_view = false;  // A step finds its offset and strides.
  bool dense = false;          // It has no gaps and no repeats, whatever its sizes turn out to be.
  bool exact_strides = false;  // They are the same in every call.
  int continues = kNoIndex;    // An earlier placement whose run-time sizes this one overwrites.
  int source = -1;

  Tensor tensor() const { return {nullptr, type.dtype, type.rank, type.sizes, strides}; }
  bool is_fixed() const { return type.is_static() && !run_time_view; }
};

struct Step {
  enum class Kind : uint8_t { kCall, kJump, kJumpIfFalse, kLoopBegin, kLoopEnd, kNothing };

  Kind kind = Kind::kCall;
  const Kernel* kernel = nullptr;
  const Node* node = nullptr;  // Has the attributes. Null for a copy that layout added.
  std::string_view origin;
  std::vector<int> inputs;  // Placements, or kNoIndex.
  std::vector<int> outputs;
  std::vector<int> dynamic_scalars;  // One for each of the node's bound words.
  int scratch = kNoIndex;            // A buffer.
  int target = kNoIndex;             // A step.
  bool is_move = false;              // A copy that only gets a result to its destination.
};

struct Schedule {
  std::vector<Buffer> buffers;
  std::vector<Placement> placements;
  std::vector<Step> steps;
  std::vector<int> inputs;  // The placements of the ports that are no literals.
  std::vector<int> outputs;
  int64_t arena_bytes = 0;  // Without the executor's table and the padding.
  int64_t arena_lower_bound_bytes = 0;
};

struct ScheduleOptions {
  int threads = 1;
  bool alias_views = true;      // Otherwise each view is copied.
  bool keep_dim_order = true;   // Otherwise each result is row-major, where its kernel allows.
  bool reuse_in_place = true;   // Otherwise no result takes an operand's or a destination's memory.
  bool concat_in_place = true;  // Otherwise a concat copies all of its parts.
  bool inputs_last = false;     // Their room ends the arena, so a caller with buffers of its own can leave it off.
  KeepSearching keep_searching = SearchBriefly;  // For a smaller arena.
  KernelList fast_kernels;                       // Searched for a faster copy.
  const Kernel* only_copy = nullptr;             // If given, it takes the place of every portable copy.
};

// Lays out the tensors, adds the copies that kernels and ports need, and places the buffers in the arena.
Expected<Schedule> ScheduleMethod(const Graph& graph, const Method& method, const ScheduleOptions& options);

}  // namespace preheat
