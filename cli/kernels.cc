#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <stdexcept>

#include "cli/commands.h"
#include "cli/saved_plan.h"
#include "cli/source_text.h"
#include "cli/text.h"
#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/conv/strip_conv.h"
#include "kernels/cpu/formula/formula.h"
#include "prepare/graph/fields.h"
#include "runtime/instruction.h"
#include "support/loaded_plan.h"
#include "support/migration/retarget.h"

namespace preheat::cli {
namespace {

bool HasActivationBesidesClamp(const Kernel& kernel, Span<const int64_t> words) {
  const std::vector<Field> fields = FieldsOf(kernel);
  return std::any_of(fields.begin(), fields.end(), [&](const Field& field) {
    return field.name.find("activation") != std::string_view::npos && field.first_word < words.size() &&
           UnaryOp{words[field.first_word]} > UnaryOp::kClamp;
  });
}

bool HasWideDepthwiseWindow(const Kernel& kernel, Span<const int64_t> words) {
  const std::string_view name = KernelWithoutHalfArithmetic(kernel.name);
  if (name != kDepthwiseConv.name && name != kStripConv.name) return false;
  const PackedConvAttributes conv = name == kDepthwiseConv.name ? ReadAttributes<PackedConvAttributes>(words)
                                                                : ReadAttributes<StripConvAttributes>(words).depthwise;
  return *std::max_element(conv.weight_sizes + 1, std::end(conv.weight_sizes)) > 3;
}

// The Plan has not been linked, so an instruction may be unsound. Such a one needs nothing.
std::vector<MicrokernelType> NeedsOf(const SavedPlan& plan, const MethodCode& code,
                                     const plan::Instruction& instruction) {
  const auto& names = *plan.tables().kernels();
  if (instruction.opcode() != plan::Opcode::Call || instruction.kernel() >= names.size() ||
      uint64_t{instruction.words()} + instruction.word_count() > code.numbers.size())
    return {};
  const Kernel* kernel = FindKernel(names[instruction.kernel()]->string_view(), {});
  if (kernel == nullptr) return {};
  const Span<const int64_t> words = code.numbers.subspan(instruction.words(), instruction.word_count());
  std::vector<MicrokernelType> needs;
  if (HasActivationBesidesClamp(*kernel, words)) needs.push_back(MicrokernelType::kActivation);
  if (TakesFormula(*kernel) && words.size() > kFirstFormulaWord) needs.push_back(MicrokernelType::kFormula);
  if (HasWideDepthwiseWindow(*kernel, words)) needs.push_back(MicrokernelType::kWideDepthwise);
  if (kernel->packs) needs.push_back(MicrokernelType::kPack);
  return needs;
}

// Tensors of f16 and bf16 count too, since other kernels have loops of their own for those.
std::set<std::string> MicrokernelTypesOf(const SavedPlan& plan) {
  std::set<std::string> types;
  const auto add = [&](MicrokernelType type) { types.emplace(kMicrokernelTypeNames[static_cast<size_t>(type)]); };
  add(MicrokernelType::kF32);
  for (const std::string& name : plan.KernelNames()) add(MicrokernelTypeOf(name));
  for (const plan::Method* method : *plan.tables().methods()) {
    if (method->code() == nullptr) continue;
    const MethodCode code(*method->code());
    for (const plan::Tensor& tensor : code.tensors) {
      if (IsHalf(static_cast<DType>(tensor.dtype()))) add(MicrokernelType::kHalf);
    }
    for (const plan::Instruction& instruction : code.instructions) {
      for (const MicrokernelType type : NeedsOf(plan, code, instruction)) add(type);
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
