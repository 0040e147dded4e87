// From an imported graph to a Plan.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "prepare/emit/emit_plan.h"
#include "prepare/targets/target.h"
#include "support/progress.h"

namespace preheat {

// The name under which a Plan with f16 arithmetic can be told to do without its methods' fallbacks.
inline constexpr char kFallbackSwitch[] = "keep_fallback";

struct PrepareOptions {
  PrepareOptions() : PrepareOptions(HostTarget()) {}
  explicit PrepareOptions(const Target& for_target) : target(&for_target) {}

  const Target* target;
  std::set<std::string, std::less<>> disabled_passes;
  std::set<Request> requests;
  int64_t arena_limit_bytes = 0;  // 0 means that there is none.
  LayerLowering lower_layers;     // If set, it decides which layers the requests apply to.
  // If set, Request::kHalfPrecision holds only for the methods that this accepts.
  std::function<bool(const Method&)> gets_half_precision;
  mutable TunedForms tuned_forms;  // It is kept, so that a model's later Plans agree with its first.

  // Disabling select_kernels also disables the target's other passes, which bring in its kernels too.
  void Disable(const std::string& pass);

  bool IsEnabled(std::string_view pass) const {
    return disabled_passes.count(pass) + disabled_passes.count("all") == 0;
  }
};

// The graph passes, and then the switches of the layout stage, in the order of first use. But select_kernels
// comes before the passes that need it.
std::vector<std::string> PassNames();

Error RunPasses(Graph& graph, Method& method, const PrepareOptions& options, const Progress& progress = {});

// Runs the passes on `methods`, which have not been through them, and gives a Plan with their code. The stamp's
// target and fingerprint are taken from the options. A method that is given f16 arithmetic also gets a fallback: its
// code at full precision, for the calls that leave the range of f16.
Expected<PlanImage> Prepare(Graph& graph, const std::vector<Method*>& methods, const PrepareOptions& options,
                            const PlanStamp& stamp, const Progress& progress = {});

}  // namespace preheat
