// A method as a flat list of steps over tensors that have strides and buffers: the Graph with its layout decided.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "prepare/graph/graph.h"
#include "prepare/memory/arena_planner.h"

namespace preheat {

inline constexpr int kNoIndex = -1;

// A block of memory in which each byte is written once, and which is read through any number of placements.
struct Buffer {
  enum class Home : uint8_t { kArena, kConstant, kState, kInput, kOutput };

  Home home = Home::kArena;
  size_t index = 0;  // The number of the state, or of the input or output among those that are no literals.
  const Value* constant = nullptr;
  int64_t bytes = 0;
  // The buffer is alive from step `first` to step `last`, both included. -1 means before the call, and the number of
  // steps means after it.
  int first = -1;
  int last = -1;
  // An earlier buffer whose memory this one must reuse. The old and new contents of a state or a loop carry are two
  // such buffers, and so are the two branches' versions of a cond's result. Between them, the memory is free for other
  // uses.
  int succeeds = kNoIndex;
  // The buffer that represents all those which share this one's memory. ShareBuffers sets it.
  int leader = kNoIndex;
  int64_t arena_offset = 0;  // Set only for a leader that is neither a constant nor a state.
};

// This is large, and few of a method's tensors differ in it, so a Schedule stores each one once.
struct StridedType {
  bool operator<(const StridedType& other) const;

  TensorType type;
  int64_t strides[kMaxRank] = {};
};

// A tensor within a buffer.
struct Placement {
  const StridedType* layout = nullptr;
  int buffer = kNoIndex;
  int64_t offset_bytes = 0;
  bool fills = false;          // This is the dense tensor that the buffer was made for.
  bool run_time_view = false;  // A step computes the offset and strides at run time.
  bool dense = false;          // There are no gaps and no repeated elements, whatever the sizes turn out to be.
  bool exact_strides = false;  // The strides are the same in every call.
  int continues = kNoIndex;    // An earlier placement whose run-time sizes this one overwrites.
  int source = -1;

  const TensorType& type() const { return layout->type; }     // Its dim order is meaningful only if `fills` is true.
  const int64_t* strides() const { return layout->strides; }  // The strides when all sizes are at their bounds.
  Tensor tensor() const { return {nullptr, type().dtype, type().rank, type().sizes, strides()}; }
  bool is_fixed() const { return type().is_static() && !run_time_view; }
};

struct Step {
  enum class Kind : uint8_t { kCall, kJump, kJumpIfFalse, kLoopBegin, kLoopEnd, kNothing };

  Kind kind = Kind::kCall;
  const Kernel* kernel = nullptr;
  const Node* node = nullptr;  // The source of the attributes. Null for a copy that the layout stage added.
  std::string_view origin;
  std::vector<int> inputs;  // Indices of placements, with kNoIndex for an absent operand.
  std::vector<int> outputs;
  std::vector<int> dynamic_scalars;  // The placement of the scalar for each of the node's dynamic attributes.
  int scratch = kNoIndex;            // The index of the scratch buffer.
  int64_t worker_bytes = 0;          // The scratch that each worker needs.
  int64_t planned_workers = 1;       // How many workers the scratch buffer has room for.
  int64_t live_bytes = 0;            // The bytes that are alive during this step, if it has worker_bytes.
  int target = kNoIndex;             // The index of the step to jump to.
  bool is_move = false;              // A copy whose only purpose is to get a result to its destination.
};

struct Schedule {
  std::vector<Buffer> buffers;
  std::vector<Placement> placements;
  std::unique_ptr<std::set<StridedType>> layouts = std::make_unique<std::set<StridedType>>();
  std::vector<Step> steps;
  std::vector<int> inputs;  // The placements of the ports that are no literals.
  std::vector<int> outputs;
  int64_t arena_bytes = 0;  // Excludes the executor's table and the padding.
  int64_t arena_lower_bound_bytes = 0;
  int64_t trailing_input_bytes = 0;  // The part of both sizes that `inputs_last` has put at the end.
  int64_t arena_limit_bytes = 0;     // Unless 0, scratch for further threads must not take the arena past this.
};

struct ScheduleOptions {
  bool alias_views = true;      // If false, each view is copied.
  bool keep_dim_order = true;   // If false, each result is row-major where its kernel allows.
  bool reuse_in_place = true;   // If false, no result reuses the memory of an operand or of its destination.
  bool concat_in_place = true;  // If false, a concat copies all of its parts.
  bool inputs_last = false;  // Puts the inputs at the arena's end, so a caller with its own buffers can omit that part.
  KeepSearching keep_searching = SearchBriefly;  // How long to search for a smaller arena.
  KernelList fast_kernels;                       // The kernels among which to look for a faster copy.
  const Kernel* only_copy = nullptr;             // If given, it takes the place of every portable copy.
};

// Lays out the tensors, adds the copies that kernels and ports need, and places the buffers in the arena.
Expected<Schedule> ScheduleMethod(const Graph& graph, const Method& method, const ScheduleOptions& options);

}  // namespace preheat
