#include "tools/cli/internals.h"

#include <stdexcept>
#include <utility>

#include "api/inspection.h"

namespace preheat::cli {
namespace {

template <typename T>
T ValueOrThrow(Expected<T> expected) {
  if (!expected.ok()) throw std::runtime_error(expected.error().message());
  return std::move(*expected);
}

}  // namespace

std::vector<std::string> AllPasses() { return PassNames(); }

bool CameFromPlan(const preheat_model* model) { return IsSavedPlan(model); }

std::string PrintGraph(preheat_model* model, const char* method) { return ValueOrThrow(GraphText(model, method)); }

}  // namespace preheat::cli
