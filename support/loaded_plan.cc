#include "support/loaded_plan.h"

#include <cstring>

#include "kernels/list.h"
#include "kernels/portable/list.h"
#include "runtime/checksums.h"

namespace preheat {

const Kernel* FindKernel(std::string_view name, KernelList custom) {
  for (const KernelList list : {FastKernels(), PortableKernels(), custom}) {
    for (const Kernel* kernel : list) {
      if (name == kernel->name) return kernel;
    }
  }
  return nullptr;
}

Expected<std::shared_ptr<LoadedPlan>> LoadedPlan::Open(Memory memory, Bytes bytes) {
  auto loaded = std::make_shared<LoadedPlan>();
  loaded->memory_ = std::move(memory);
  PREHEAT_TRY(Plan::ReadHeader(bytes, loaded->header_));
  const Bytes tables = bytes.subspan(static_cast<size_t>(loaded->header_.TablesOffset()), loaded->header_.table_bytes);
  loaded->tables_.assign(tables.begin(), tables.end());
  PREHEAT_TRY(loaded->OpenTables(bytes));
  PREHEAT_TRY(CheckHeaderAndTables(loaded->plan_));
  return loaded;
}

Expected<std::shared_ptr<LoadedPlan>> LoadedPlan::WithTables(Shared original, std::vector<std::byte> tables) {
  auto loaded = std::make_shared<LoadedPlan>();
  loaded->header_ = original->header_;
  loaded->header_.table_bytes = static_cast<uint32_t>(tables.size());
  loaded->tables_ = std::move(tables);
  loaded->owner_ = std::move(original);
  PREHEAT_TRY(loaded->OpenTables(loaded->owner_->plan_.bytes()));
  return loaded;
}

Error LoadedPlan::OpenTables(Bytes bytes) {
  PREHEAT_TRY(plan_.Open(bytes, header_, tables_.data()));
  checked_weights_.emplace(plan_);
  return {};
}

Error LoadedPlan::Link(KernelList custom, ScratchRule scratch) {
  kernels_.clear();
  for (const flatbuffers::String* name : *plan_.tables().kernels()) {
    if (kernels_.emplace_back(FindKernel(name->string_view(), custom)) != nullptr) continue;
    return Unsupported("the Plan needs the kernel {}, which is neither in this build nor among the custom operators",
                       Quote(name->string_view()));
  }
  const Status status = plan_.Link(kernels_, scratch);
  if (status.ok()) return CheckStatesAndExtraFiles();

  const Error error = status.instruction < 0 ? Error(status) : Error(status).In(Format("node {}", status.instruction));
  return error.In("the Plan is not sound");
}

Expected<LoadedPlan::Shared> LoadedPlan::Load(Memory memory, KernelList custom) {
  const Bytes bytes = memory;
  PREHEAT_ASSIGN(std::shared_ptr<LoadedPlan> loaded, Open(std::move(memory), bytes));
  PREHEAT_TRY(loaded->Link(custom));
  return Shared(std::move(loaded));
}

Error LoadedPlan::CheckStatesAndExtraFiles() const {
  for (const plan::StateEntry* state : *plan_.tables().states()) {
    if (state->initial() < 0) continue;
    PREHEAT_TRY(checked_weights_->Check(state->initial(), ReadType(*state->type()).ByteSize()));
  }
  const size_t weight_bytes = plan_.weights().size();
  for (uint32_t i = 0; i < flatbuffers::VectorLength(plan_.tables().extra_files()); ++i) {
    const plan::ExtraFile& file = *plan_.tables().extra_files()->Get(i);
    if (file.offset() > weight_bytes || file.bytes() > weight_bytes - file.offset()) {
      return BadModel("the extra file {} lies outside the Plan", Quote(file.name()->string_view()));
    }
    PREHEAT_TRY(checked_weights_->Check(file.offset(), file.bytes()));
  }
  return {};
}

Error LoadedPlan::CheckWeights() const { return checked_weights_->Check(0, plan_.weights().size()); }

Error LoadedPlan::CopyWeights(int64_t offset, int64_t bytes, std::byte* destination) const {
  PREHEAT_TRY(checked_weights_->Check(offset, bytes));
  std::copy_n(plan_.weights().data() + offset, bytes, destination);
  return {};
}

// Blocks that have not been used yet will be compared with this object's own copy of the checksums.
bool LoadedPlan::IsUnchanged() const {
  const bool has_same_header =
      owner_ != nullptr ? owner_->IsUnchanged() : std::memcmp(plan_.bytes().data(), &header_, sizeof(header_)) == 0;
  return has_same_header && checked_weights_->AreStillIntact();
}

Error LoadedPlan::Explain(const Status& status, const plan::Code& code) const {
  if (status.instruction < 0) return status;
  const plan::Instruction& instruction = *code.instructions()->Get(status.instruction);
  return Error(status).In(Format("node {} ({}, from {})", status.instruction, plan_.kernel(instruction.kernel()).name,
                                 Quote(plan_.tables().origins()->Get(instruction.origin())->string_view())));
}

}  // namespace preheat
