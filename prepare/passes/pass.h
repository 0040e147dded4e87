#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "kernels/cpu/features/cpu_features.h"
#include "prepare/graph/graph.h"
#include "support/progress.h"

namespace preheat {

// For each kind of node that has been timed, the number of its fastest form.
using TunedForms = std::map<std::string, size_t>;

// Gives a method's layers their precisions, once the layers have been fused with their epilogues.
using LayerLowering = std::function<Error(Graph& graph, Method& method)>;

// The most that a method's arena may take.
struct ArenaLimit {
  static Error Exceeded(int64_t limit_bytes, int64_t least_bytes) {
    return {Code::kOutOfMemory, "the arena cannot be kept within {} bytes: the least that can be had is {} bytes",
            limit_bytes, least_bytes};
  }

  int64_t bytes;
  bool counts_inputs;
  // Runs the passes after the present one on a method, lays it out, and returns the bytes that count.
  std::function<Expected<int64_t>(Method& method)> arena_bytes_of;
};

struct PassContext {
  CpuFeatures cpu;  // That of the target. A pass never asks the CPU that it is running on.
  const Progress& progress;
  TunedForms& tuned_forms;
  LayerLowering lower_layers = nullptr;
  const ArenaLimit* arena_limit = nullptr;
};

// The work that is done only if the user asks for it.
enum class Request : uint8_t { kHalfPrecision, kInt8Weights, kTuning };

// A rewrite that keeps a method's results. Any pass may be left out.
struct Pass {
  const char* name;
  Error (*run)(Graph& graph, Method& method, const PassContext& context);
  std::optional<Request> only_on = std::nullopt;
  const char* only_with = nullptr;  // If set, disabling the pass of this name leaves this one out too.
};

// Adapts a rewrite that needs no context to Pass::run.
template <Error (*kRewrite)(Graph&, Method&)>
Error WithoutContext(Graph& graph, Method& method, const PassContext& /*context*/) {
  return kRewrite(graph, method);
}

// The passes with which a target brings in its own kernels, for each of three places among the common passes.
struct TargetPasses {
  Span<const Pass> recognize;  // These run while the file's axes are still in place.
  Span<const Pass> quantize;   // These run after epilogues are fused, and before constants are folded again.
  Span<const Pass> select;     // These run on the final graph, and include select_kernels.
};

}  // namespace preheat
