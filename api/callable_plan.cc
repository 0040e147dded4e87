#include "api/callable_plan.h"

#include <algorithm>
#include <map>

#include "runtime/arena_size.h"

namespace preheat {

CallablePlan::CallablePlan(LoadedPlan::Shared loaded, LoadedPlan::Shared unmigrated, int threads)
    : loaded_(std::move(loaded)), unmigrated_(unmigrated != nullptr ? std::move(unmigrated) : loaded_) {
  std::map<std::string_view, size_t> without_shapes;
  std::map<size_t, std::pair<std::vector<Entry>*, size_t>> places;  // Of the entries, by their index in the Plan.
  for (size_t index = 0; index < loaded_->method_count(); ++index) {
    const plan::Method* stored = &loaded_->method(index);
    Entry entry{methods_.size(), stored->code(), std::make_shared<Signature>(*stored), std::make_shared<History>()};
    if (entry.code != nullptr) {
      entry.undo = UndoNeedsOf(plan(), MethodCode(*entry.code));
      entry.checks = std::make_shared<CheckedMethod>(plan(), *entry.code, loaded_->checked_weights());
      entry.arena_bytes = ArenaSizeFor(*entry.code, threads).bytes;
      entry.unmigrated_code = unmigrated_->method(index).code();
      entry.precision = stored->precision();
    }
    if (stored->fallback_of() >= 0) {
      const auto place = places.find(stored->fallback_of());
      if (place != places.end()) AttachFallback((*place->second.first)[place->second.second], std::move(entry));
      continue;
    }
    const auto owner = without_shapes.find(stored->name()->string_view());
    if (owner == without_shapes.end()) {
      if (stored->needs_example()) without_shapes.emplace(stored->name()->string_view(), entry.method);
      places[index] = {&methods_, methods_.size()};
      methods_.push_back(std::move(entry));
    } else if (entry.code != nullptr) {
      entry.method = owner->second;
      places[index] = {&variants_, variants_.size()};
      variants_.push_back(std::move(entry));
    }
  }
}

void CallablePlan::AttachFallback(Entry& entry, Entry fallback) const {
  if (entry.code == nullptr || fallback.code == nullptr) return;
  entry.undo = UndoNeedsOfWholeCall(plan(), MethodCode(*entry.code));
  fallback.method = entry.method;
  entry.fallback = std::make_shared<Entry>(std::move(fallback));
}

std::vector<const CallablePlan::Entry*> CallablePlan::VariantsByUse() const {
  // Other threads go on calling, so the times are read once.
  std::vector<std::pair<uint64_t, const Entry*>> timed;
  timed.reserve(variants_.size());
  for (const Entry& variant : variants_) timed.emplace_back(variant.history->last_use, &variant);
  std::sort(timed.begin(), timed.end());
  std::vector<const Entry*> sorted;
  sorted.reserve(timed.size());
  for (const auto& [time, variant] : timed) sorted.push_back(variant);
  return sorted;
}

const CallablePlan::Entry* CallablePlan::Find(size_t method, Span<const preheat_value> inputs) const {
  if (const Entry& entry = methods_[method]; entry.code != nullptr)
    return entry.signature->IsOutgrownBy(inputs) ? nullptr : &entry;
  for (const Entry& variant : variants_) {
    if (variant.method == method && variant.signature->Accepts(inputs)) return &variant;
  }
  return nullptr;
}

const CallablePlan::Entry* CallablePlan::FindLatest(size_t method, bool or_unused) const {
  if (methods_[method].code != nullptr) return &methods_[method];
  const Entry* latest = nullptr;
  for (const Entry& variant : variants_) {
    if (variant.method != method || (variant.history->last_use == 0 && !or_unused)) continue;
    if (latest == nullptr || variant.history->last_use > latest->history->last_use) latest = &variant;
  }
  return latest;
}

}  // namespace preheat
