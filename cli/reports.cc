#include "cli/reports.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "cli/text.h"
#include "cli/value.h"

namespace preheat::cli {
namespace {

std::string Line(const std::string& name, const std::string& value) {
  return Printf("  %-10s %s\n", name.c_str(), value.c_str());
}

std::string PlanText(const preheat_plan_info& plan) {
  const bool noted = plan.cache != PREHEAT_CACHE_OFF && plan.cache_note != nullptr && plan.cache_note[0] != '\0';
  return Line("arena", BytesText(plan.arena_bytes) + " (lower bound " + BytesText(plan.arena_lower_bound_bytes) + ")") +
         Line("state", BytesText(plan.state_bytes)) + Line("plan", BytesText(plan.plan_bytes)) +
         Line("cache", CacheText(plan.cache) + (noted ? " (" + Printable(plan.cache_note) + ")" : ""));
}

std::string PrecisionText(const PrecisionReport& report) {
  const std::string measured = std::isinf(report.measured_db) ? "no noise" : Printf("%.1f dB", report.measured_db);
  std::string text =
      Line("accuracy", Printf("%s on the samples, for a budget of %g dB", measured.c_str(), report.min_db));
  text += Line("gain", Printf("%.2f times the speed of full precision, as predicted", report.predicted_gain));
  text += Printf("\n%6s  %-9s  %-6s  %-20s %s\n", "layer", "precision", "kind", "weights", "origin");
  for (size_t i = 0; i < report.layers.size(); ++i) {
    const LayerReport& layer = report.layers[i];
    text += Printable(Printf("%6zu  %-9s  %-6s  %-20s %s\n", i, layer.precision.c_str(), layer.kind.c_str(),
                             layer.weight_shape.c_str(), layer.origin.c_str()));
  }
  return text;
}

std::string NodeTable(const char* title, const std::vector<NodeTime>& nodes, double peak_gflops) {
  std::string text = Printf("\n%s\n%6s %10s %6s %8s %7s  %-22s %-24s %s\n", title, "node", "ms", "share", "of peak",
                            "GB/s", "kernel", "output", "origin");
  for (const NodeTime& node : nodes) {
    const std::string of_peak = node.multiply_adds > 0 ? Printf("%.0f%%", 100 * node.gflops() / peak_gflops) : "-";
    text += Printf("%6zu %10.4f %5.1f%% %8s %7.1f  %-22s %-24s %s\n", node.index, node.ms, node.share * 100,
                   of_peak.c_str(), node.gb_per_s(), Printable(node.kernel).c_str(), node.output_type.c_str(),
                   Printable(node.origin).c_str());
  }
  return text;
}

std::string ProfileText(const Profile& profile) {
  std::vector<NodeTime> costliest;
  costliest.reserve(profile.costliest.size());
  for (const size_t node : profile.costliest) costliest.push_back(profile.nodes[node]);
  std::string text = Line("peak", Printf("%.0f GFLOP/s", profile.peak_gflops));
  text += NodeTable("the costliest nodes", costliest, profile.peak_gflops);
  text += Printf("\nby kernel\n%6s %10s %6s  %s\n", "nodes", "ms", "share", "kernel");
  for (const KernelTime& kernel : profile.kernels) {
    text += Printf("%6zu %10.4f %5.1f%%  %s\n", kernel.nodes, kernel.ms, kernel.share * 100,
                   Printable(kernel.kernel).c_str());
  }
  return text + NodeTable("all nodes, in order", profile.nodes, profile.peak_gflops);
}

// Nodes that differ only in their numbers share a line, since the layers of a network repeat.
std::string SlowText(const char* title, const std::vector<SlowNode>& nodes) {
  std::vector<std::pair<const SlowNode*, size_t>> lines;
  for (const SlowNode& node : nodes) {
    const auto line = std::find_if(lines.begin(), lines.end(), [&](const auto& other) {
      return std::tie(node.kernel, node.type, node.origin, node.reason) ==
             std::tie(other.first->kernel, other.first->type, other.first->origin, other.first->reason);
    });
    ++(line != lines.end() ? *line : lines.emplace_back(&node, 0)).second;
  }
  std::string text = lines.empty() ? "" : Printf("\n  %s\n", title);
  for (const auto& [node, count] : lines) {
    const std::string others = count > 1 ? Printf(" and %zu more", count - 1) : "";
    text += Printable(Printf("    node %zu%s: %s of %s, from %s: %s\n", node->index, others.c_str(),
                             node->kernel.c_str(), node->type.c_str(), node->origin.c_str(), node->reason.c_str()));
  }
  return text;
}

std::string SignatureText(const preheat_method& method) {
  std::string text;
  for (size_t i = 0; i < method.input_count; ++i) {
    const preheat_value& type = method.inputs[i];
    const bool fixed = type.kind != PREHEAT_TENSOR && type.kind != PREHEAT_NONE && type.dynamic == 0;
    text += Line(Printf("input %zu", i), TypeText(type, method.input_axes[i]) +
                                             (fixed ? ", fixed at " + ScalarText(type) : "") +
                                             NameSuffix(method.input_names[i]));
  }
  for (size_t i = 0; i < method.output_count; ++i) {
    text += Line(Printf("output %zu", i),
                 TypeText(method.outputs[i], method.output_axes[i]) + NameSuffix(method.output_names[i]));
  }
  return text;
}

std::string IdleText(int64_t seconds) {
  constexpr std::pair<int64_t, const char*> kUnits[] = {{86400, "d"}, {3600, "h"}, {60, "min"}};
  for (const auto& [length, unit] : kUnits) {
    if (seconds >= length) return std::to_string(seconds / length) + " " + unit;
  }
  return std::to_string(std::max<int64_t>(seconds, 0)) + " s";
}

}  // namespace

const char* CacheText(preheat_cache_result result) {
  return result == PREHEAT_CACHE_HIT ? "hit" : result == PREHEAT_CACHE_MISS ? "miss" : "off";
}

std::string ToText(const BenchReport& report) {
  std::string text = "method " + Quoted(report.method) + "\n";
  text += Line("cpu", report.cpu_features.empty() ? "baseline" : report.cpu_features);
  text += Line("load", Printf("%.3f ms", report.load_ms));
  text += Line("first", Printf("%.3f ms, load included", report.first_ms));
  text += Line("steady", Printf("%.4f ms, the median of %zu calls", report.steady_ms, report.steady_calls));
  if (report.fell_back) text += Line("fallback", "each call left the range of f16, and was repeated in f32");
  if (report.dirty_mb) text += Line("dirty", Printf("%.2f MiB", *report.dirty_mb));
  return text + PlanText(report.plan) + (report.profile ? ProfileText(*report.profile) : "");
}

std::string ToText(const InspectReport& report) {
  std::string text;
  for (const MethodReport& entry : report.methods) {
    text += (text.empty() ? "method " : "\nmethod ") + Quoted(entry.method.name) + "\n" + SignatureText(entry.method);
    text += entry.plan              ? PlanText(*entry.plan)
            : entry.failure.empty() ? "  the file has no shapes: give inputs or their types with -i\n"
                                    : "  cannot run\n";
    text += SlowText("left on portable kernels", entry.slow.portable);
    text += SlowText("packed at each call", entry.slow.packed_each_call);
    if (entry.precision) text += PrecisionText(*entry.precision);
    if (entry.graph) text += "\n" + Printable(*entry.graph);
  }
  if (!report.extra_files.empty()) text += "\nextra files\n";
  for (const auto& [name, bytes] : report.extra_files) text += Line(Quoted(name), BytesText(bytes));
  if (!report.slots) return text;
  text += report.slots->empty() ? "\nno slots: the file keeps no names of weights\n" : "\nslots\n";
  for (const preheat_named_value& slot : *report.slots) text += Line(Printable(slot.name), TypeText(slot.value));
  return text;
}

uint64_t CacheReport::TotalBytes() const {
  uint64_t total = 0;
  for (const CachedPlanReport& plan : plans) total += plan.bytes;
  return total;
}

std::string ToText(const CacheReport& report) {
  std::string text = report.plans.empty() ? "" : Printf("%-21s %12s %10s  %s\n", "file", "size", "unused for", "model");
  for (const CachedPlanReport& plan : report.plans) {
    text += Printf("%-21s %12s %10s  %s%s\n", plan.file.c_str(), BytesText(plan.bytes).c_str(),
                   IdleText(plan.idle_seconds).c_str(), plan.model.empty() ? "-" : Printable(plan.model).c_str(),
                   plan.is_superseded ? " (superseded)" : "");
  }
  return text + Printf("%zu Plan%s, %s, in %s\n", report.plans.size(), report.plans.size() == 1 ? "" : "s",
                       BytesText(report.TotalBytes()).c_str(), Printable(report.folder).c_str());
}

}  // namespace preheat::cli
