#include "prepare/prepare.h"

#include <algorithm>

#include "prepare/emit/emit_code.h"
#include "prepare/graph/copy_method.h"
#include "prepare/graph/prefetched.h"
#include "prepare/passes/list.h"
#include "prepare/passes/normalize_constant_layout.h"
#include "prepare/targets/f16.h"

namespace preheat {
namespace {

constexpr char kNormalizeConstantLayout[] = "normalize_constant_layout";
constexpr char kSelectKernels[] = "select_kernels";
constexpr char kPropagateChannelsLast[] = "propagate_channels_last";
constexpr char kAliasViews[] = "alias_views";
constexpr char kConcatInPlace[] = "concat_in_place";
constexpr char kReuseInPlace[] = "reuse_in_place";

Error CheckBounded(const Method& method) {
  for (size_t i = 0; i < method.inputs.size(); ++i) {
    if (method.inputs[i].type.dynamism == Dynamism::kUnbounded) {
      return BadArgument("input {} is dynamic, and the file gives it no bounds: supply them when opening the model", i);
    }
  }
  return {};
}

bool IsRequested(Request request, const Method& method, const PrepareOptions& options) {
  return options.requests.count(request) != 0 &&
         (request != Request::kHalfPrecision || !options.gets_half_precision || options.gets_half_precision(method));
}

Expected<Schedule> LayOut(const Graph& graph, const Method& method, const PrepareOptions& options,
                          const Progress& progress) {
  PREHEAT_TRY(CheckBounded(method));
  ScheduleOptions layout;
  layout.alias_views = options.IsEnabled(kAliasViews);
  layout.keep_dim_order = options.IsEnabled(kPropagateChannelsLast);
  layout.reuse_in_place = options.IsEnabled(kReuseInPlace);
  layout.concat_in_place = options.IsEnabled(kConcatInPlace);
  if (options.requests.count(Request::kTuning) != 0) {
    layout.keep_searching = [&](int64_t work) { return SearchLong(work) && progress.Check().ok(); };
  }
  layout.inputs_last = options.target->is_firmware;
  if (options.IsEnabled(kSelectKernels)) {
    layout.fast_kernels = options.target->kernels();
    layout.only_copy = options.target->only_copy;
  }
  return ScheduleMethod(graph, method, layout);
}

// Returns the part of an arena that a limit applies to. Firmware reads its inputs in place, so their room does not
// count.
int64_t LimitedBytes(const Schedule& schedule) {
  return ArenaOverheadOf(schedule) + schedule.arena_bytes - schedule.trailing_input_bytes;
}

Error RunPassesOf(Span<const Pass> passes, Graph& graph, Method& method, const PrepareOptions& options,
                  const Progress& progress) {
  size_t next = 0;
  const auto arena_bytes_of = [&](Method& trial) -> Expected<int64_t> {
    PREHEAT_TRY(RunPassesOf(passes.subspan(next, passes.size() - next), graph, trial, options, progress));
    PREHEAT_ASSIGN(const Schedule schedule, LayOut(graph, trial, options, progress));
    return LimitedBytes(schedule);
  };
  const ArenaLimit limit{options.arena_limit_bytes, !options.target->is_firmware, arena_bytes_of};
  const PassContext context{options.target->cpu, progress, options.tuned_forms, options.lower_layers,
                            limit.bytes != 0 ? &limit : nullptr};
  while (next < passes.size()) {
    const Pass& pass = passes[next++];
    const bool is_wanted = (!pass.only_on || IsRequested(*pass.only_on, method, options)) &&
                           (pass.only_with == nullptr || options.IsEnabled(pass.only_with));
    if (is_wanted && options.IsEnabled(pass.name)) PREHEAT_TRY(pass.run(graph, method, context).In(pass.name));
    PREHEAT_TRY(progress.Check());
  }
  return {};
}

Expected<Schedule> PrepareMethod(Graph& graph, Method& method, const PrepareOptions& options,
                                 const Progress& progress) {
  PREHEAT_TRY(RunPasses(graph, method, options, progress));
  PREHEAT_ASSIGN(Schedule schedule, LayOut(graph, method, options, progress));
  schedule.arena_limit_bytes = options.arena_limit_bytes;
  if (options.arena_limit_bytes != 0 && LimitedBytes(schedule) > options.arena_limit_bytes) {
    return ArenaLimit::Exceeded(options.arena_limit_bytes, LimitedBytes(schedule));
  }
  return schedule;
}

}  // namespace

void PrepareOptions::Disable(const std::string& pass) {
  disabled_passes.insert(pass);
  if (pass != kSelectKernels) return;
  for (const Span<const Pass> stage : {target->passes.recognize, target->passes.quantize, target->passes.select}) {
    for (const Pass& other : stage) disabled_passes.insert(other.name);
  }
}

std::vector<std::string> PassNames() {
  std::vector<std::string> names;
  // The Arm targets have the host's passes, and can be asked without settling the CPU's features.
  for (const Target* target : {&ArmTargets()[0], &FirmwareTargets()[0]}) {
    auto next = names.begin();
    for (const Pass& pass : PassesWith(target->passes)) {
      const auto known = std::find(names.begin(), names.end(), pass.name);
      next = known == names.end() ? names.emplace(next, pass.name) + 1 : std::max(next, known + 1);
    }
  }
  const auto place_of = [&](const char* name) { return std::find(names.begin(), names.end(), name); };
  std::rotate(place_of(ArmTargets()[0].passes.recognize[0].name), place_of(kSelectKernels),
              place_of(kSelectKernels) + 1);
  names.insert(names.end(), {kAliasViews, kConcatInPlace, kReuseInPlace, kFallbackSwitch});
  return names;
}

Error RunPasses(Graph& graph, Method& method, const PrepareOptions& options, const Progress& progress) {
  if (!method.failure.ok()) return method.failure;
  for (const Node* node : Prefetched(Walk(*method.body))) {
    for (Value* output : node->outputs) {
      if (output->source < 0) output->source = output->id;
    }
  }
  return RunPassesOf(PassesWith(options.target->passes), graph, method, options, progress);
}

Expected<PlanImage> Prepare(Graph& graph, const std::vector<Method*>& methods, const PrepareOptions& options,
                            const PlanStamp& stamp, const Progress& progress) {
  if (options.IsEnabled(kNormalizeConstantLayout)) NormalizeStateLayout(graph);
  PrepareOptions full_precision(*options.target);
  full_precision.disabled_passes = options.disabled_passes;
  full_precision.arena_limit_bytes = options.arena_limit_bytes;
  const bool may_need_fallbacks = HasF16Arithmetic(options.target->cpu) && options.IsEnabled(kFallbackSwitch);
  std::map<const Method*, MethodSchedules> schedules;
  for (Method* method : methods) {
    const std::string place = Format("method {}", Quote(method->name));
    std::optional<Method> fallback;
    if (may_need_fallbacks && method->failure.ok() && IsRequested(Request::kHalfPrecision, *method, options))
      fallback = CopyMethod(graph, *method);
    Expected<Schedule> schedule = PrepareMethod(graph, *method, options, progress);
    if (!schedule.ok()) return schedule.error().In(place);
    schedules[method].main = std::move(*schedule);
    if (!fallback || !HasF16Values(*method)) continue;
    schedule = PrepareMethod(graph, *fallback, full_precision, progress);
    if (!schedule.ok()) return schedule.error().In(place);
    schedules[method].fallback = std::move(*schedule);
  }
  PlanStamp targeted = stamp;
  targeted.target = options.target->name;
  targeted.kernel_fingerprint = options.target->cpu.bits;
  return EmitPlan(graph, schedules, targeted);
}

}  // namespace preheat
