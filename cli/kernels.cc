#include <cstdio>
#include <filesystem>
#include <stdexcept>

#include "cli/commands.h"
#include "cli/saved_plan.h"
#include "cli/source_text.h"
#include "cli/text.h"
#include "runtime/instruction.h"
#include "support/migration/retarget.h"

namespace preheat::cli {
namespace {

// Tensors of f16 count too, since elementwise kernels have loops of their own for those.
std::set<std::string> MicrokernelTypesOf(const SavedPlan& plan) {
  std::set<std::string> types;
  const auto add = [&](MicrokernelType type) { types.emplace(kMicrokernelTypeNames[static_cast<size_t>(type)]); };
  add(MicrokernelType::kF32);
  for (const std::string& name : plan.KernelNames()) add(MicrokernelTypeOf(name));
  for (const plan::Method* method : *plan.tables().methods()) {
    if (method->code() == nullptr) continue;
    for (const plan::Tensor& tensor : MethodCode(*method->code()).tensors) {
      if (static_cast<DType>(tensor.dtype()) == DType::kF16) add(MicrokernelType::kHalf);
    }
  }
  return types;
}

}  // namespace

void ListKernels(const Arguments& arguments) {
  std::set<std::string> names;
  std::set<std::string> types;
  for (const std::string& path : arguments.plan_paths) {
    const SavedPlan plan(path);
    names.merge(plan.KernelNames());
    types.merge(MicrokernelTypesOf(plan));
    if (std::error_code absent; std::filesystem::equivalent(path, arguments.output_path, absent)) {
      throw std::runtime_error("the source would replace the Plan " + Quoted(path));
    }
  }
  if (arguments.types || arguments.output_path.empty()) {
    for (const std::string& name : arguments.types ? types : names) std::puts(Printable(name).c_str());
  }
  if (arguments.output_path.empty()) return;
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
