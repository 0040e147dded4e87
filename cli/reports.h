// What `bench`, `inspect` and `cache list` found, to be printed as text or as JSON.
#pragma once

#include <preheat/preheat.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/slow_nodes.h"
#include "prepare/emit/precision_report.h"

namespace preheat::cli {

struct NodeTime {
  size_t index = 0;
  std::string kernel;
  std::string origin;
  std::string output_type;
  double ms = 0;  // The node's time in one call of the method.
  double share = 0;
  double multiply_adds = 0;  // The multiply-adds and the bytes are also counted for one call.
  double bytes = 0;

  double gflops() const { return ms > 0 ? 2e-6 * multiply_adds / ms : 0; }
  double gb_per_s() const { return ms > 0 ? 1e-6 * bytes / ms : 0; }
};

// One run of a node.
struct NodeEvent {
  NodeTime node;
  double start_ms;  // The time since the call's first node began.
};

struct KernelTime {
  std::string kernel;
  size_t nodes = 0;
  double ms = 0;
  double share = 0;
};

struct Profile {
  std::vector<NodeTime> nodes;      // The nodes are in the Plan's order.
  std::vector<size_t> costliest;    // The places in `nodes` of the few that take longest, the slowest first.
  std::vector<KernelTime> kernels;  // The slowest kernel comes first.
  double peak_gflops = 0;           // The peak f32 rate of all the model's threads together.
};

struct BenchReport {
  std::string method;
  std::string cpu_features;
  preheat_plan_info plan = {};
  double load_ms = 0;
  double first_ms = 0;
  double steady_ms = 0;
  size_t steady_calls = 0;
  std::optional<double> dirty_mb;  // It is nullopt if the system does not report it.
  bool fell_back = false;          // The calls left the range of f16, and were repeated at full precision.
  std::optional<Profile> profile;
};

struct MethodReport {
  preheat_method method = {};
  std::optional<preheat_plan_info> plan;
  std::string failure;  // Why preparing failed. It is empty if the method merely lacks shapes.
  std::optional<PrecisionReport> precision;
  SlowNodes slow;
  std::optional<std::string> graph;
};

struct InspectReport {
  std::vector<MethodReport> methods;
  size_t chosen = 0;
  std::optional<std::vector<preheat_named_value>> slots;
  std::vector<std::pair<std::string, size_t>> extra_files;  // Each extra file's name and size.
};

struct CachedPlanReport {
  std::string file;
  std::string model;  // The model's path, or empty if it was not opened by path.
  uint64_t bytes = 0;
  int64_t idle_seconds = 0;
  bool is_superseded = false;
};

struct CacheReport {
  std::string folder;
  std::vector<CachedPlanReport> plans;  // The most recently used Plan comes first.

  uint64_t TotalBytes() const;
};

const char* CacheText(preheat_cache_result result);

std::string ToText(const BenchReport& report);
std::string ToText(const InspectReport& report);
std::string ToText(const CacheReport& report);

}  // namespace preheat::cli
