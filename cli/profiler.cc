#include "cli/profiler.h"

#include <algorithm>
#include <numeric>

#include "cli/value.h"

namespace preheat::cli {
namespace {

NodeTime Described(const preheat_node& node) {
  return {node.index,
          node.kernel,
          node.origin,
          node.output_count > 0 ? TypeText(node.outputs[0]) : "",
          static_cast<double>(node.nanoseconds) * 1e-6,
          0,
          static_cast<double>(node.multiply_adds),
          static_cast<double>(node.bytes)};
}

}  // namespace

double Median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

void Profiler::Observe(void* user, const preheat_node* node) {
  auto& profiler = *static_cast<Profiler*>(user);
  Record& record = profiler.records_[node->index];
  if (record.ms.empty()) record.node = Described(*node);
  if (record.ms.empty() || record.last_call != profiler.call_) {
    record.ms.push_back(0);
    record.node.multiply_adds = record.node.bytes = 0;
  }
  record.last_call = profiler.call_;
  record.ms.back() += static_cast<double>(node->nanoseconds) * 1e-6;
  record.node.multiply_adds += static_cast<double>(node->multiply_adds);
  record.node.bytes += static_cast<double>(node->bytes);
}

void Timeline::Observe(void* user, const preheat_node* node) {
  constexpr size_t kMaxEvents = 200'000;
  auto& timeline = *static_cast<Timeline*>(user);
  const auto began = std::chrono::steady_clock::now() - std::chrono::nanoseconds(node->nanoseconds);
  if (timeline.events_.empty()) timeline.start_ = began;
  if (timeline.events_.size() == kMaxEvents) return;
  timeline.events_.push_back(
      {Described(*node), std::chrono::duration<double, std::milli>(began - timeline.start_).count()});
}

Profile Profiler::Summarize() const {
  Profile profile;
  double all_ms = 0;
  for (const auto& [index, record] : records_) all_ms += profile.nodes.emplace_back(record.node).ms = Median(record.ms);

  constexpr size_t kCostliestShown = 10;
  profile.costliest.resize(profile.nodes.size());
  std::iota(profile.costliest.begin(), profile.costliest.end(), 0);
  std::stable_sort(profile.costliest.begin(), profile.costliest.end(),
                   [&](size_t a, size_t b) { return profile.nodes[a].ms > profile.nodes[b].ms; });
  profile.costliest.resize(std::min(profile.costliest.size(), kCostliestShown));

  std::map<std::string, KernelTime> kernels;
  for (NodeTime& node : profile.nodes) {
    node.share = all_ms > 0 ? node.ms / all_ms : 0;
    KernelTime& kernel = kernels[node.kernel];
    kernel = {node.kernel, kernel.nodes + 1, kernel.ms + node.ms, kernel.share + node.share};
  }
  for (const auto& [name, kernel] : kernels) profile.kernels.push_back(kernel);
  std::stable_sort(profile.kernels.begin(), profile.kernels.end(),
                   [](const KernelTime& a, const KernelTime& b) { return a.ms > b.ms; });
  return profile;
}

}  // namespace preheat::cli
