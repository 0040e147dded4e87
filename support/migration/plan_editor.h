// Makes a changed copy of a linked Plan. It knows no kernel and no Graph.
#pragma once

#include <string_view>
#include <vector>

#include "support/loaded_plan.h"
#include "support/write_plan.h"

namespace preheat {

// The parts of a method's code that can be edited.
struct EditableCode {
  std::vector<plan::Instruction> instructions;
  std::vector<plan::Tensor> tensors;
  std::vector<uint32_t> operands;
  std::vector<int64_t> numbers;
  std::vector<plan::WorkerScratch> worker_scratch;
  int64_t arena_bytes = 0;
};

class PlanEditor {
 public:
  explicit PlanEditor(LoadedPlan::Shared original);

  const LoadedPlan::Shared& original() const { return original_; }

  // Returns the code of a method that has some. It is copied at the first request.
  EditableCode& Code(size_t method);
  bool has_edits() const { return has_edits_; }

  // Returns the index that instructions use for a kernel. The name is kept.
  uint16_t KernelIndex(std::string_view name);

  // Adds a weight, and returns the offset that a tensor gives for it.
  int64_t AddWeight(int64_t bytes, std::function<Error(std::byte* destination)> compute);
  bool has_added_weights() const { return !added_.empty(); }

  // Verifies and returns the edited Plan, which uses the original weights where they lie. None may have been added.
  Expected<LoadedPlan::Shared> WithOriginalWeights(KernelList custom);

  // Returns the whole edited Plan, without the weights that nothing reads any more. Each original weight is checked
  // before it is copied.
  PlanImage Image(uint64_t cache_key);

 private:
  class Relocation;

  // With a relocation, the tables are for a new Plan of the present version.
  flatbuffers::FlatBufferBuilder Emit(const Relocation* relocation, uint64_t cache_key);

  LoadedPlan::Shared original_;
  std::vector<std::optional<EditableCode>> codes_;
  std::vector<std::string_view> kernels_;
  std::vector<Blob> added_;
  int64_t added_end_;  // Added weights get offsets past the original ones.
  bool has_edits_ = false;
};

}  // namespace preheat
