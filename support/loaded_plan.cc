#include "support/loaded_plan.h"

#include "kernels/list.h"
#include "kernels/portable/list.h"
#include "runtime/checksums.h"

namespace preheat {
namespace {

const Kernel* FindKernel(std::string_view name, KernelList custom) {
  for (const KernelList list : {FastKernels(), PortableKernels(), custom}) {
    for (const Kernel* kernel : list) {
      if (name == kernel->name) return kernel;
    }
  }
  return nullptr;
}

}  // namespace

Expected<std::shared_ptr<const LoadedPlan>> LoadedPlan::Load(Memory memory, Bytes bytes, KernelList custom,
                                                             const TableCheck& check) {
  auto loaded = std::make_shared<LoadedPlan>();
  loaded->memory_ = std::move(memory);
  Plan& plan = loaded->plan_;
  PREHEAT_TRY(plan.Open(bytes));
  PREHEAT_TRY(CheckHeaderAndTables(plan));
  if (check) PREHEAT_TRY(check(plan.tables()));
  for (const flatbuffers::String* name : *plan.tables().kernels()) {
    const Kernel* kernel = loaded->kernels_.emplace_back(FindKernel(name->string_view(), custom));
    if (kernel == nullptr) {
      return Unsupported("the Plan needs the kernel {}, which is neither in this build nor among the custom operators",
                         Quote(name->string_view()));
    }
  }
  const bool is_foreign = plan.tables().kernel_fingerprint() != KernelFingerprint();
  Status status = plan.Link(loaded->kernels_);
  if (status.ok()) return std::shared_ptr<const LoadedPlan>(std::move(loaded));

  const Error error = status.instruction < 0 ? Error(status) : Error(status).In(Format("node {}", status.instruction));
  return error.In(is_foreign ? "the Plan was made for another kind of CPU" : "the Plan is not sound");
}

Error LoadedPlan::CheckWeights() const { return preheat::CheckWeights(plan_); }

Error LoadedPlan::Explain(const Status& status, const plan::Code& code) const {
  if (status.instruction < 0) return status;
  const plan::Instruction& instruction = *code.instructions()->Get(status.instruction);
  return Error(status).In(Format("node {} ({}, from {})", status.instruction, plan_.kernel(instruction.kernel()).name,
                                 Quote(plan_.tables().origins()->Get(instruction.origin())->string_view())));
}

}  // namespace preheat
