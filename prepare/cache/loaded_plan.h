#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "prepare/emit/resources.h"
#include "runtime/plan.h"

namespace preheat {

// A verified Plan, with the memory and the kernels that it runs from.
class LoadedPlan {
 public:
  // `bytes` lie in `memory`, or else outlive the Plan. `custom` kernels are looked up after the library's own.
  // A Plan from the cache must bear `cache_key`.
  static Expected<std::shared_ptr<const LoadedPlan>> Load(Memory memory, Bytes bytes, KernelList custom,
                                                          std::optional<uint64_t> cache_key = std::nullopt);

  const Plan& plan() const { return plan_; }
  const plan::Method& method(size_t index) const { return *plan_.tables().methods()->Get(index); }
  size_t method_count() const { return plan_.tables().methods()->size(); }

  // A failure of the executor, with the node that is to blame.
  Error Explain(const Status& status, const plan::Code& code) const;

 private:
  Memory memory_;
  std::vector<const Kernel*> kernels_;
  Plan plan_;
};

}  // namespace preheat
