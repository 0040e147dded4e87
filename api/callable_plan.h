#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "api/signature.h"
#include "runtime/undo_log.h"
#include "support/loaded_plan.h"

namespace preheat {

// A Plan's methods as callers meet them. The Plan lists the file's methods, and after them variants of those that need
// shapes: one for each set of inputs.
class CallablePlan {
 public:
  // What outlasts the Plan, as long as its successors have the same entry.
  struct History {
    bool was_cached = false;
    std::atomic<uint64_t> last_use{0};  // By the model's clock, or 0 if this model has not used it.
  };

  struct Entry {
    size_t method;
    const plan::Code* code;  // Null until it is prepared.
    std::shared_ptr<const Signature> signature;
    std::shared_ptr<History> history;
    UndoNeeds undo = {};
  };

  explicit CallablePlan(std::shared_ptr<const LoadedPlan> loaded);

  const LoadedPlan& loaded() const { return *loaded_; }
  const Plan& plan() const { return loaded_->plan(); }
  std::vector<Entry>& methods() { return methods_; }
  const std::vector<Entry>& methods() const { return methods_; }
  std::vector<Entry>& variants() { return variants_; }

  // The least recently used first.
  std::vector<const Entry*> VariantsByUse() const;

  // The entry with code for a call, or null. Allocates nothing.
  const Entry* Find(size_t method, Span<const preheat_value> inputs) const;
  // The same without inputs: the variant that was used last, or with `or_unused` any.
  const Entry* FindLatest(size_t method, bool or_unused) const;

 private:
  std::shared_ptr<const LoadedPlan> loaded_;
  std::vector<Entry> methods_;
  std::vector<Entry> variants_;
};

}  // namespace preheat
