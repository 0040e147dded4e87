#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "tools/cli/commands.h"
#include "tools/cli/internals.h"
#include "tools/cli/json.h"
#include "tools/cli/open.h"
#include "tools/cli/reports.h"

namespace preheat::cli {
namespace {

MethodReport Examine(const Model& model, const preheat_method& method, bool graph) {
  MethodReport report;
  try {
    report.plan = model.Prepare(method.name);
  } catch (const Error& error) {
    ClearProgress();
    report.failure = error.what();
  }
  report.method = model.FindMethod(method.name);
  if (graph && report.plan) report.graph = PrintGraph(model.get(), method.name);
  return report;
}

}  // namespace

void Inspect(const Arguments& arguments) {
  const Model model = Open(arguments.model);
  const char* only = NameOrNull(arguments.calls[0].method);
  InspectReport report;
  std::string failures;
  for (const preheat_method& method : only != nullptr ? std::vector{model.FindMethod(only)} : model.Methods()) {
    if (std::strcmp(method.name, "forward") == 0) report.chosen = report.methods.size();
    const MethodReport& added = report.methods.emplace_back(Examine(model, method, arguments.graph));
    if (!added.plan) failures += (failures.empty() ? "" : "\n") + added.failure;
  }
  std::fputs((arguments.json ? ToJson(report) : ToText(report)).c_str(), stdout);
  if (!failures.empty()) throw std::runtime_error(failures);
}

}  // namespace preheat::cli
