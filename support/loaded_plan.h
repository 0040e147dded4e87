#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/plan.h"
#include "support/resources.h"

namespace preheat {

// A verified Plan, with the memory and the kernels that it runs from.
class LoadedPlan {
 public:
  using TableCheck = std::function<Error(const plan::Plan&)>;

  // `bytes` lie in `memory`, or else outlive the Plan. `custom` kernels are looked up after the library's own.
  // `check` may refuse the Plan before its code is verified.
  static Expected<std::shared_ptr<const LoadedPlan>> Load(Memory memory, Bytes bytes, KernelList custom,
                                                          const TableCheck& check = {});

  const Plan& plan() const { return plan_; }
  const plan::Method& method(size_t index) const { return *plan_.tables().methods()->Get(index); }
  size_t method_count() const { return plan_.tables().methods()->size(); }

  // Reads them all. A Plan that has no checksum for them passes.
  Error CheckWeights() const;

  // A failure of the executor, with the node that is to blame.
  Error Explain(const Status& status, const plan::Code& code) const;

 private:
  Memory memory_;
  std::vector<const Kernel*> kernels_;
  Plan plan_;
};

}  // namespace preheat
