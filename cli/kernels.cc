#include <cstdio>
#include <filesystem>
#include <stdexcept>

#include "cli/commands.h"
#include "cli/saved_plan.h"
#include "cli/source_text.h"
#include "cli/text.h"
#include "support/migration/retarget.h"

namespace preheat::cli {

void ListKernels(const Arguments& arguments) {
  std::set<std::string> names;
  for (const std::string& path : arguments.plan_paths) {
    names.merge(SavedPlan(path).KernelNames());
    if (std::error_code absent; std::filesystem::equivalent(path, arguments.output_path, absent)) {
      throw std::runtime_error("the source would replace the Plan " + Quoted(path));
    }
  }
  if (arguments.output_path.empty()) {
    for (const std::string& name : names) std::puts(Printable(name).c_str());
    return;
  }
  for (const std::string& name : std::set(names)) names.emplace(KernelWithoutHalfArithmetic(name));
  std::vector<const KernelSource*> kernels;
  for (const std::string& name : names) {
    // A name that has no source here is a custom operator, which the app supplies.
    if (const KernelSource* kernel = FindKernelSource(name)) kernels.push_back(kernel);
  }
  WriteIfChanged(
      arguments.output_path,
      "// Written by `preheat kernels`.\n#include \"kernels/common/selection.h\"\n\n" +
          KernelArrayText(kernels, "kSelected") +
          Printf("\npreheat::KernelList preheat::SelectedKernels() { return {kSelected, %zu}; }\n", kernels.size()));
}

}  // namespace preheat::cli
