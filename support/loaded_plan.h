#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "support/resources.h"
#include "support/weight_checks.h"

namespace preheat {

// Looks for a kernel among the library's and then among `custom`. Returns null if there is none.
const Kernel* FindKernel(std::string_view name, KernelList custom);

// A Plan with the memory and the kernels that it runs from. It holds its own copy of the header and the tables, so that
// what was verified stays true whatever happens to the file.
class LoadedPlan {
 public:
  using Shared = std::shared_ptr<const LoadedPlan>;

  // Reads and checks the header and the tables. `bytes` lie in `memory`, or else outlive the Plan.
  static Expected<std::shared_ptr<LoadedPlan>> Open(Memory memory, Bytes bytes);
  // Opens a Plan that has other tables, and uses the weights of `original` where they lie.
  static Expected<std::shared_ptr<LoadedPlan>> WithTables(Shared original, std::vector<std::byte> tables);
  // Finds the Plan's kernels and verifies its code. It also checks the
  // weights that no instruction reads: the states' first contents and the extra files.
  Error Link(KernelList custom, ScratchRule scratch = ScratchRule::kMustSuffice);
  // Opens and links a Plan that fills `memory`.
  static Expected<Shared> Load(Memory memory, KernelList custom);

  const Plan& plan() const { return plan_; }
  const plan::Method& method(size_t index) const { return *plan_.tables().methods()->Get(index); }
  size_t method_count() const { return plan_.tables().methods()->size(); }

  CheckedWeights& checked_weights() const { return *checked_weights_; }
  // Checks all weights that have not been checked yet.
  Error CheckWeights() const;
  // Checks a range that lies within the weights, and copies it.
  Error CopyWeights(int64_t offset, int64_t bytes, std::byte* destination) const;
  // Whether the Plan's bytes still hold what was read and checked so far.
  bool IsUnchanged() const;

  // Turns a failure of the executor into an error that names the node at fault.
  Error Explain(const Status& status, const plan::Code& code) const;

 private:
  Error OpenTables(Bytes bytes);
  Error CheckStatesAndExtraFiles() const;

  Memory memory_;
  Shared owner_;  // Holds the bytes of a Plan from WithTables.
  PlanHeader header_{};
  std::vector<std::byte> tables_;
  std::vector<const Kernel*> kernels_;
  Plan plan_;
  mutable std::optional<CheckedWeights> checked_weights_;
};

}  // namespace preheat
