// What the command takes from beyond the public API. The library's own headers and <preheat/preheat.hpp> both name an
// Error, so no other file of the command includes the former.
#pragma once

#include <preheat/preheat.h>

#include <set>
#include <string>
#include <vector>

#include "api/arena_use.h"
#include "cli/value.h"

namespace preheat::cli {

// In the order in which they run.
std::vector<std::string> AllPasses();

// The host first.
std::vector<std::string> AllTargets();

bool CameFromPlan(const preheat_model* model);

std::string PrintGraph(preheat_model* model, const char* method);

ArenaUse ReadArenaUse(preheat_model* model, const char* method);

int ThreadCount(const preheat_model* model);

// With the backends that the model delegates to.
std::set<std::string> ReadOperatorNames(const std::string& path);

struct BundledCall {
  std::string method;
  std::vector<Value> inputs;
  std::vector<Value> expected_outputs;  // May lack the leading ones that are mutated inputs.
};

// None if the file is not a .bpte.
std::vector<BundledCall> ReadBundledCalls(const std::string& path);

}  // namespace preheat::cli
