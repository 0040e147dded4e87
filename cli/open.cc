#include "cli/open.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <optional>

namespace preheat::cli {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kPatience(400);

// Of the one terminal.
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

std::vector<const char*> CStrings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size());
  for (const std::string& string : strings) pointers.push_back(string.c_str());
  return pointers;
}

}  // namespace

void ClearProgress() {
  if (shown_percent >= 0) std::fprintf(stderr, "\r%40s\r", "");
  shown_percent = -1;
  preparing_since.reset();
}

Model Open(const ModelArguments& arguments) {
  const std::vector<const char*> data_paths = CStrings(arguments.data_paths);
  const std::vector<const char*> disabled_passes = CStrings(arguments.disabled_passes);
  const std::vector<const char*> slot_paths = CStrings(arguments.slot_paths);
  std::vector<preheat_bound> bounds;
  bounds.reserve(arguments.bounds.size());
  for (const Bound& bound : arguments.bounds) {
    bounds.push_back({NameOrNull(bound.method), bound.input, bound.axis, bound.size});
  }

  Options options;
  options.target = NameOrNull(arguments.target);
  options.threads = arguments.threads;
  options.cache_dir = arguments.cache_dir.empty() ? nullptr : arguments.cache_dir.c_str();
  options.data_paths = data_paths.data();
  options.data_path_count = data_paths.size();
  options.disabled_passes = disabled_passes.data();
  options.disabled_pass_count = disabled_passes.size();
  options.bounds = bounds.data();
  options.bound_count = bounds.size();
  options.slot_paths = slot_paths.data();
  options.slot_path_count = slot_paths.size();
  options.cache_limit_bytes = arguments.cache_limit_bytes;
  options.check_weights = arguments.check_weights ? 1 : 0;
  options.max_shapes = arguments.max_shapes;
  options.precision = arguments.precision;
  options.tune = arguments.tune ? 1 : 0;
  if (isatty(STDERR_FILENO) != 0) options.progress = ShowProgress;
  return Model(arguments.path, options);
}

}  // namespace preheat::cli
