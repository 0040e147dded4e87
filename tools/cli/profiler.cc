#include "tools/cli/profiler.h"

#include <algorithm>

#include "tools/cli/value.h"

namespace preheat::cli {

void Profiler::Observe(void* user, const preheat_node* node) {
  const auto [entry, is_new] = static_cast<Profiler*>(user)->totals_.try_emplace(node->index);
  NodeTime& total = entry->second;
  if (is_new)
    total = {node->index, node->kernel, node->origin, node->output_count > 0 ? TypeText(node->outputs[0]) : ""};
  total.ms += static_cast<double>(node->nanoseconds) * 1e-6;
}

Profile Profiler::Average(size_t calls) const {
  double all_ms = 0;
  for (const auto& [index, total] : totals_) all_ms += total.ms;

  Profile profile;
  std::map<std::string, KernelTime> kernels;
  for (const auto& [index, total] : totals_) {
    NodeTime& node = profile.nodes.emplace_back(total);
    node.share = all_ms > 0 ? total.ms / all_ms : 0;
    node.ms /= static_cast<double>(calls);
    KernelTime& kernel = kernels[node.kernel];
    kernel = {node.kernel, kernel.nodes + 1, kernel.ms + node.ms, kernel.share + node.share};
  }
  for (const auto& [name, kernel] : kernels) profile.kernels.push_back(kernel);
  std::stable_sort(profile.kernels.begin(), profile.kernels.end(),
                   [](const KernelTime& a, const KernelTime& b) { return a.ms > b.ms; });
  return profile;
}

}  // namespace preheat::cli
