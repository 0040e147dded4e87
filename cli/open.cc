#include "cli/open.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <optional>

#include "cli/call.h"

namespace preheat::cli {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kPatience(400);

// The progress line is global, since the process has only one terminal.
std::optional<Clock::time_point> preparing_since;
int shown_percent = -1;

void ShowProgress(void* /*user*/, double fraction) {
  if (fraction >= 1) return ClearProgress();
  if (!preparing_since) preparing_since = Clock::now();
  const int percent = static_cast<int>(fraction * 100);
  if (percent == shown_percent || Clock::now() - *preparing_since < kPatience) return;
  std::fprintf(stderr, "\rPreparing the model for this CPU: %2d%%", percent);
  shown_percent = percent;
}

// A sample's inputs go by position, so the places of named ones are looked up in the model as it is without samples.
std::vector<Input> SampleInputs(const std::vector<Value>& inputs, const Call& call, ModelArguments arguments) {
  std::vector<preheat_value> views(inputs.size());
  std::transform(inputs.begin(), inputs.end(), views.begin(), [](const Value& input) { return input.View(); });
  if (std::any_of(inputs.begin(), inputs.end(), [](const Value& input) { return !input.name.empty(); })) {
    arguments.precision = PREHEAT_FULL_PRECISION;
    views = InputViews(inputs, Open(arguments).FindMethod(NameOrNull(call.method)));
  }
  return {views.begin(), views.end()};
}

}  // namespace

void ClearProgress() {
  if (shown_percent >= 0) std::fprintf(stderr, "\r%40s\r", "");
  shown_percent = -1;
  preparing_since.reset();
}

Model Open(const ModelArguments& arguments) {
  Options options;
  options.target = NameOrNull(arguments.target);
  options.threads = arguments.threads;
  if (!arguments.cache_dir.empty()) options.cache_dir = arguments.cache_dir;
  options.data_paths = arguments.data_paths;
  options.disabled_passes = arguments.disabled_passes;
  options.slot_paths = arguments.slot_paths;
  for (const Bound& bound : arguments.bounds) {
    options.bounds.push_back({NameOrNull(bound.method), bound.input, bound.axis, bound.size});
  }
  options.cache_limit_bytes = arguments.cache_limit_bytes;
  options.arena_limit_bytes = arguments.arena_limit_bytes;
  options.check_weights = arguments.check_weights ? 1 : 0;
  options.max_shapes = arguments.max_shapes;
  options.precision = arguments.precision;
  std::vector<std::vector<Value>> samples;
  if (arguments.precision == PREHEAT_AUTO_PRECISION) {
    options.min_db = arguments.min_db.value_or(0);
    for (const Call& call : arguments.samples) {
      const std::vector<Value>& inputs = samples.emplace_back(ReadInputs(call, samples.size()));
      options.AddSample(SampleInputs(inputs, call, arguments), NameOrNull(call.method));
    }
  }
  options.last_position_only = arguments.last_position_only ? 1 : 0;
  options.tune = arguments.tune ? 1 : 0;
  if (isatty(STDERR_FILENO) != 0) options.progress = ShowProgress;
  return Model(arguments.path, options);
}

}  // namespace preheat::cli
