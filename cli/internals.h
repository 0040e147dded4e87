// The command's access to library internals beyond the public API. The internal headers and <preheat/preheat.hpp> both
// define an Error, so no other file of the command includes the internal ones.
#pragma once

#include <preheat/preheat.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/arena_use.h"
#include "api/slow_nodes.h"
#include "cli/value.h"
#include "prepare/emit/precision_report.h"

namespace preheat::cli {

// Returns the names of all passes, in the order in which they run.
std::vector<std::string> AllPasses();

// Returns the names of all targets, starting with the host.
std::vector<std::string> AllTargets();

bool CameFromPlan(const preheat_model* model);

std::string PrintGraph(preheat_model* model, const char* method);

ArenaUse ReadArenaUse(preheat_model* model, const char* method);

std::optional<PrecisionReport> ReadPrecisionReport(preheat_model* model, const char* method);

SlowNodes ReadSlowNodes(preheat_model* model, const char* method);

// Puts inputs in the method's order, as preheat_run_named does.
std::vector<preheat_value> InMethodOrder(const preheat_method& method, const std::vector<preheat_named_value>& inputs);

int ThreadCount(const preheat_model* model);

// Returns the names of the operators that a model calls, and of the backends that it delegates to.
std::set<std::string> ReadOperatorNames(const std::string& path);

struct BundledCall {
  std::string method;
  std::vector<Value> inputs;
  std::vector<Value> expected_outputs;  // Leading outputs that are mutated inputs may be missing.
};

// Returns the test calls of a .bpte, or none for any other file.
std::vector<BundledCall> ReadBundledCalls(const std::string& path);

}  // namespace preheat::cli
