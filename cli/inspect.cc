#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "cli/arena_chart.h"
#include "cli/call.h"
#include "cli/commands.h"
#include "cli/internals.h"
#include "cli/json.h"
#include "cli/open.h"
#include "cli/reports.h"
#include "cli/source_text.h"

namespace preheat::cli {
namespace {

// Prepares the report's method, unless the file has no shapes and no inputs supply them.
void PrepareInto(MethodReport& report, const Model& model, const Arguments& arguments) {
  const Call& call = arguments.calls[0];
  if (report.method.needs_shapes != 0 || !call.inputs.empty()) {
    const auto inputs = call.inputs.empty() ? DefaultInputs(arguments.model, report.method, 0) : ReadInputs(call, 0);
    if (!inputs) return;
    report.method = model.PrepareFor(InputViews(*inputs, report.method), report.method.name);
  }
  report.plan = model.Prepare(report.method.name);
  report.precision = ReadPrecisionReport(model.get(), report.method.name);
  report.slow = ReadSlowNodes(model.get(), report.method.name);
}

MethodReport Examine(const Model& model, const preheat_method& method, const Arguments& arguments) {
  MethodReport report;
  report.method = method;
  try {
    PrepareInto(report, model, arguments);
  } catch (const Error& error) {
    ClearProgress();
    report.failure = error.what();
  }
  if (arguments.graph && report.plan) report.graph = PrintGraph(model.get(), method.name);
  return report;
}

}  // namespace

void Inspect(const Arguments& arguments) {
  const Model model = Open(arguments.model);
  const Call& call = arguments.calls[0];
  const bool only_one = call.method || !call.inputs.empty();
  InspectReport report;
  std::string failures;
  for (const preheat_method& method :
       only_one ? std::vector{model.FindMethod(NameOrNull(call.method))} : model.Methods()) {
    if (std::strcmp(method.name, "forward") == 0) report.chosen = report.methods.size();
    const MethodReport& added = report.methods.emplace_back(Examine(model, method, arguments));
    if (!added.failure.empty()) failures += (failures.empty() ? "" : "\n") + added.failure;
  }
  if (arguments.chart_path && failures.empty()) {
    const char* name = model.FindMethod(NameOrNull(call.method)).name;
    WriteIfChanged(*arguments.chart_path, ArenaChart(ReadArenaUse(model.get(), name), name));
  }
  if (arguments.slots) report.slots = model.Slots();
  for (const auto& [name, contents] : model.ExtraFiles()) report.extra_files.emplace_back(name, contents.size());
  std::fputs((arguments.json ? ToJson(report) : ToText(report)).c_str(), stdout);
  if (!failures.empty()) throw std::runtime_error(failures);
}

}  // namespace preheat::cli
