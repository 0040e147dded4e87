#include "api/model.h"

#include <algorithm>
#include <cmath>

#include "api/find_method.h"
#include "runtime/arena_size.h"
#include "support/fork_safe_lock.h"

namespace preheat {
namespace {

using Entry = CallablePlan::Entry;

Preparer::Variant VariantOf(const Entry& entry) {
  const preheat_method& method = entry.signature->method();
  return {entry.signature->name(), {method.inputs, method.input_count}};
}

}  // namespace

Model::Model(Platform& platform, Source source, Options options)
    : platform_(platform),
      source_(std::move(source)),
      options_(std::move(options)),
      custom_(options_.custom_operators) {}

Expected<std::shared_ptr<Model>> Model::Open(Platform& platform, Source source, const preheat_options* options) {
  PREHEAT_ASSIGN(Options checked, Options::Read(options, platform));
  return Open(platform, std::move(source), std::move(checked));
}

Expected<std::shared_ptr<Model>> Model::Open(Platform& platform, Source source, Options options) {
  auto model = std::make_shared<Model>(platform, std::move(source), std::move(options));
  if constexpr (kHasPreparer) {
    PREHEAT_ASSIGN(model->preparer_, Preparer::Create(platform, model->source_, model->options_, model->custom_));
  }
  PREHEAT_TRY(model->Start().In(model->source_.label()));
  for (const Entry& method : model->plan_->methods()) model->signatures_.push_back(method.signature);
  return model;
}

Error Model::Start() {
  const auto from_cache = [&] { return ForThisCpu(preparer_->LoadCached(), PREHEAT_CACHE_HIT, ""); };
  const bool tries_cache =
      kHasPreparer && options_.cache_dir && !(source_.is_buffer() && Plan::HasMagic(source_.bytes()));
  // A file is read only after the cache has missed, since even its first page may have to come from the disk.
  Expected<ReadyPlan> ready = tries_cache ? from_cache() : Error();
  if (!ready.ok() && Plan::HasMagic(source_.bytes())) {
    preparer_.reset();
    ready =
        saved_.emplace(platform_, source_, options_, custom_.kernels()).Load(CacheUse::kReuse, ProgressFor(nullptr));
  } else if (!kHasPreparer) {
    return Unsupported("it is not a saved Plan, and this build cannot prepare: make one with `preheat prepare`");
  } else {
    if (!ready.ok() && tries_cache && preparer_->AdoptCachedPlanOfEqualFiles()) ready = from_cache();
    trusts_cached_weights_ = ready.ok();
    miss_reason_ = ready.ok() ? "the cached Plan lacked this method, or these shapes" : ready.error().message();
    if (!ready.ok())
      ready = ForThisCpu(preparer_->ListMethods(), tries_cache ? PREHEAT_CACHE_MISS : PREHEAT_CACHE_OFF, miss_reason_);
  }
  if (!ready.ok()) return ready.error();
  Adopt(MakeCallable(*ready), *ready);
  return {};
}

Expected<ReadyPlan> Model::ForThisCpu(const Expected<LoadedPlan::Shared>& made, preheat_cache_result cache,
                                      std::string note) {
  if (!made.ok()) return made.error();
  ReadyPlan ready{*made, cache, std::move(note)};
  if (options_.target.value_or("").empty()) return ready;
  return MigrateInMemory(std::move(ready), platform_, custom_.kernels());
}

std::shared_ptr<CallablePlan> Model::MakeCallable(const ReadyPlan& ready) const {
  const bool describes_target = !options_.target.value_or("").empty();
  auto plan = std::make_shared<CallablePlan>(ready.plan, describes_target ? ready.unmigrated : nullptr, threads());
  for (auto* entries : {&plan->methods(), &plan->variants()}) {
    for (Entry& entry : *entries) entry.history->was_cached = ready.cache == PREHEAT_CACHE_HIT && entry.code != nullptr;
  }
  return plan;
}

void Model::Adopt(std::shared_ptr<const CallablePlan> plan, const ReadyPlan& ready) {
  std::string note = ready.note;
  const ForkSafeLock lock;
  plan_.swap(plan);  // The old one is unmapped after the lock is released.
  current_ = plan_.get();
  uses_cache_ = ready.cache != PREHEAT_CACHE_OFF;
  cache_note_.swap(note);
  current_reports_.clear();
}

std::shared_ptr<const CallablePlan> Model::CurrentPlan() {
  const ForkSafeLock lock;
  return plan_;
}

Progress Model::ProgressFor(const std::atomic<bool>* cancelled) const {
  return {options_.progress, [this, cancelled] { return cancelled_ || (cancelled != nullptr && *cancelled); }};
}

Expected<PreparingLock::Guard> Model::LockPreparing(const Progress& progress) {
  Expected<PreparingLock::Guard> guard = preparing_lock_.Acquire(platform_, progress);
  return guard.ok() ? std::move(guard) : guard.error().In(source_.label());
}

Model::Prepared Model::Find(size_t method, const Inputs& inputs) {
  Prepared found{CurrentPlan()};
  found.entry = inputs ? found.plan->Find(method, *inputs) : found.plan->FindLatest(method, is_saved_plan());
  if (found.entry == nullptr && !inputs) found.entry = found.plan->Find(method, {});
  if (found.entry != nullptr) MarkUsed(*found.entry);
  return found;
}

Error Model::NotInSavedPlan(size_t method, const Inputs& inputs) {
  const Prepared other = Find(method, std::nullopt);
  if (other.entry == nullptr || !inputs) return Unsupported("the Plan was saved without code for it");
  return other.entry->signature->CheckTypes(*inputs).In("the Plan was saved only for other inputs");
}

Expected<Model::Prepared> Model::Prepare(size_t method, const Inputs& inputs, const std::atomic<bool>* cancelled) {
  if (inputs && !is_saved_plan() && signature(method).axes().can_grow() && signature(method).Allows(*inputs))
    return Grow(method, *inputs, cancelled);
  // The method is prepared before its inputs are checked, since a failure to prepare is the more useful error.
  if (inputs && signature(method).method().needs_shapes == 0) {
    PREHEAT_ASSIGN(Prepared prepared, Prepare(method, std::nullopt, cancelled));
    PREHEAT_TRY(InMethod(prepared.entry->signature->CheckTypes(*inputs), method));
    return prepared;
  }
  for (size_t i = 0; inputs && i < inputs->size(); ++i) {
    PREHEAT_TRY(InMethod(CheckWellFormed((*inputs)[i]).In(Format("input {}", i)), method));
  }
  if (Prepared found = Find(method, inputs); found.entry != nullptr) return found;
  if (is_saved_plan()) return InMethod(NotInSavedPlan(method, inputs), method);
  const preheat_method& declared = signature(method).method();
  if (!inputs && declared.needs_shapes != 0 && declared.input_count > 0) {
    return InMethod(BadArgument("the file has no shapes, so it can only be prepared for given inputs"), method);
  }

  const Progress progress = ProgressFor(cancelled);
  PREHEAT_ASSIGN(const auto guard, LockPreparing(progress));
  if (Prepared found = Find(method, inputs); found.entry != nullptr) return found;
  Expected<Prepared> rebuilt = AddMethod(method, inputs.value_or(Span<const preheat_value>()), progress);
  return rebuilt.ok() ? std::move(rebuilt) : rebuilt.error().In(source_.label());
}

Expected<Model::Prepared> Model::AddMethod(size_t method, Span<const preheat_value> inputs, const Progress& progress) {
  const std::shared_ptr<const CallablePlan> old = CurrentPlan();
  std::vector<const Entry*> kept;
  bool drops_used = false;
  const std::vector<const Entry*> variants = old->VariantsByUse();
  auto own = static_cast<size_t>(
      std::count_if(variants.begin(), variants.end(), [&](const Entry* variant) { return variant->method == method; }));
  for (const Entry* variant : variants) {
    if (variant->method == method && own-- >= options_.max_shapes) {
      drops_used = drops_used || variant->history->last_use != 0;
    } else {
      kept.push_back(variant);
    }
  }
  const bool is_variant = signature(method).method().needs_shapes != 0;
  const Preparer::Contents added =
      is_variant ? Preparer::Contents{{}, {{signature(method).name(), inputs}}} : Preparer::Contents{{method}, {}};
  PREHEAT_ASSIGN(const std::shared_ptr<CallablePlan> plan,
                 Rebuild(*old, kept, added, trusts_cached_weights_ ? CacheUse::kReuse : CacheUse::kReplace, progress));
  const Entry& entry = is_variant ? plan->variants().back() : plan->methods()[method];
  MarkUsed(entry);
  has_dropped_shapes_ = has_dropped_shapes_ || drops_used;
  if (options_.progress) options_.progress(1);
  return Prepared{plan, &entry};
}

// A first call gets its own sizes. After that a bound doubles, so that sizes which creep up are seldom prepared for.
// The model may not hold at the doubled size, and then gets just what the call needs.
Expected<Model::Prepared> Model::Grow(size_t method, Span<const preheat_value> inputs,
                                      const std::atomic<bool>* cancelled) {
  if (Prepared found = Find(method, inputs); found.entry != nullptr) return found;
  const Progress progress = ProgressFor(cancelled);
  PREHEAT_ASSIGN(const auto guard, LockPreparing(progress));
  if (Prepared found = Find(method, inputs); found.entry != nullptr) return found;

  const std::shared_ptr<const CallablePlan> old = CurrentPlan();
  const Entry& before = old->methods()[method];
  const std::string& name = signature(method).name();
  std::vector<int64_t> needed = BoundsToKeep(*old)[name];
  signature(method).axes().Cover(inputs, needed);
  std::vector<int64_t> doubled = needed;
  for (size_t i = 0; before.code != nullptr && i < needed.size(); ++i) {
    const int64_t bound = before.signature->axes().bounds()[i];
    if (needed[i] > bound) doubled[i] = std::max(needed[i], 2 * bound);
  }
  const auto rebuild = [&](const std::vector<int64_t>& bounds) {
    return Rebuild(*old, old->VariantsByUse(), {{method}, {}, {{name, bounds}}},
                   trusts_cached_weights_ ? CacheUse::kReuse : CacheUse::kReplace, progress);
  };
  Expected<std::shared_ptr<CallablePlan>> plan = rebuild(doubled);
  if (!plan.ok() && doubled != needed && plan.error().code() != Code::kCancelled) plan = rebuild(needed);
  if (!plan.ok()) return plan.error().In(source_.label());
  const Entry& entry = (*plan)->methods()[method];
  entry.history->was_cached = false;
  MarkUsed(entry);
  if (options_.progress) options_.progress(1);
  return Prepared{*plan, &entry};
}

SymbolBounds Model::BoundsToKeep(const CallablePlan& plan) const {
  SymbolBounds bounds;
  for (const Entry& entry : plan.methods()) {
    const Signature& planned = *entry.signature;
    if (planned.axes().bounds().empty()) continue;  // A method that has grown to its maxima must keep them too.
    std::vector<int64_t>& own = bounds[planned.name()] = planned.axes().bounds();
    for (const Sample& sample : options_.samples) {
      if (!SelectsMethod(sample.method ? sample.method->c_str() : nullptr, planned.name(), method_count())) continue;
      if (const std::vector<preheat_value> inputs = sample.Views(); planned.Allows(inputs))
        planned.axes().Cover(inputs, own);
    }
  }
  return bounds;
}

Expected<std::shared_ptr<CallablePlan>> Model::Rebuild(const CallablePlan& old, const std::vector<const Entry*>& kept,
                                                       const Preparer::Contents& added, CacheUse use,
                                                       const Progress& progress) {
  PREHEAT_TRY(progress.Advance(0));
  Preparer::Contents contents{added.methods, {}, BoundsToKeep(old)};
  for (const auto& [name, bounds] : added.bounds) contents.bounds[name] = bounds;
  for (const Entry& entry : old.methods()) {
    if (entry.code != nullptr) contents.methods.push_back(entry.method);
  }
  std::sort(contents.methods.begin(), contents.methods.end());
  contents.methods.erase(std::unique(contents.methods.begin(), contents.methods.end()), contents.methods.end());
  for (const Entry* variant : kept) contents.variants.push_back(VariantOf(*variant));
  contents.variants.insert(contents.variants.end(), added.variants.begin(), added.variants.end());

  std::string note = miss_reason_;
  const Expected<LoadedPlan::Shared> built = preparer_->Build(contents, use, progress, note);
  const Expected<ReadyPlan> ready =
      ForThisCpu(built, options_.cache_dir ? PREHEAT_CACHE_MISS : PREHEAT_CACHE_OFF, note);
  if (ready.error().message() == kDamagedWeightsMessage && use != CacheUse::kBypass) {
    return Rebuild(old, kept, added, use == CacheUse::kReuse ? CacheUse::kReplace : CacheUse::kBypass, progress);
  }
  if (!ready.ok()) return ready.error();
  trusts_cached_weights_ = true;
  std::shared_ptr<CallablePlan> plan = MakeCallable(*ready);
  const auto has_other_symbols = [&](const Entry& entry) {
    const size_t count = entry.signature->axes().bounds().size();
    return count != signature(entry.method).axes().bounds().size();
  };
  if (plan->methods().size() != method_count() ||
      std::any_of(plan->methods().begin(), plan->methods().end(), has_other_symbols) ||
      plan->variants().size() != contents.variants.size() ||
      plan->plan().tables().state_bytes() != old.plan().tables().state_bytes()) {
    return BadModel("the file has changed since it was opened");
  }
  const auto inherit = [&](Entry& entry, const Entry& predecessor) {
    entry.history = predecessor.history;
    if (use != CacheUse::kReuse) entry.history->was_cached = false;
  };
  for (size_t i = 0; i < method_count(); ++i) inherit(plan->methods()[i], old.methods()[i]);
  for (size_t i = 0; i < kept.size(); ++i) inherit(plan->variants()[i], *kept[i]);
  Adopt(plan, *ready);
  return plan;
}

// A Plan in memory has no checksums, so the second repair is the last.
Error Model::Repair(const CallablePlan& damaged, const Error& damage, const std::atomic<bool>* cancelled) {
  if (saved_ && saved_->runs_in_place()) return damage;
  const Progress progress = ProgressFor(cancelled);
  PREHEAT_ASSIGN(const auto guard, LockPreparing(progress));
  if (!IsCurrent(damaged)) return {};
  const CacheUse use = has_been_repaired_ ? CacheUse::kBypass : CacheUse::kReplace;
  miss_reason_ = kDamagedWeightsMessage;
  if (is_saved_plan()) {
    Expected<ReadyPlan> ready = saved_->Load(use, progress);
    if (!ready.ok()) return ready.error().In(source_.label());
    ready->note = Format("{}; {}", miss_reason_, ready->note);
    Adopt(MakeCallable(*ready), *ready);
  } else {
    PREHEAT_TRY(Rebuild(damaged, damaged.VariantsByUse(), {}, use, progress).error().In(source_.label()));
    if (options_.progress) options_.progress(1);
  }
  has_been_repaired_ = true;
  return {};
}

Expected<const Model::Report*> Model::Describe(size_t method, const Inputs& inputs) {
  PREHEAT_ASSIGN(const Prepared prepared, Prepare(method, inputs));
  const Entry& entry = *prepared.entry;
  const ForkSafeLock lock;
  if (const auto known = current_reports_.find(&entry); known != current_reports_.end()) return known->second;

  const bool hit = entry.history->was_cached;
  Report& report = reports_.emplace_back(Report{entry.signature, hit ? "" : cache_note_, {}});
  const plan::Code& code = *entry.unmigrated_code;
  const ArenaSize arena = ArenaSizeFor(code, threads());
  // Only firmware's arena can exceed its limit, by the room for its inputs. The figure that was limited is reported.
  const bool omits_inputs = code.arena_limit_bytes() != 0 && code.arena_bytes() > code.arena_limit_bytes();
  const int64_t omitted = omits_inputs ? arena.bytes - ArenaBytesWithoutInputs(MethodCode(code)) : 0;
  report.info.arena_bytes = arena.bytes - omitted;
  report.info.arena_lower_bound_bytes =
      std::clamp<int64_t>(arena.lower_bound_bytes - omitted, 0, arena.bytes - omitted);
  report.info.state_bytes = prepared.plan->plan().tables().state_bytes();
  report.info.plan_bytes = prepared.plan->unmigrated().header().total_bytes;
  report.info.cache = !uses_cache_ ? PREHEAT_CACHE_OFF : hit ? PREHEAT_CACHE_HIT : PREHEAT_CACHE_MISS;
  report.info.cache_note = report.cache_note.c_str();
  report.info.measured_db = entry.precision != nullptr ? entry.precision->measured_db() : NAN;
  report.info.predicted_gain = entry.precision != nullptr ? entry.precision->predicted_gain() : 1;
  if (prepared.plan == plan_) current_reports_[&entry] = &report;
  return &report;
}

Error Model::Save(const std::string& path) {
  if (is_saved_plan()) return BadArgument("{} is a saved Plan already: copy the file", source_.label());
  const Progress progress = ProgressFor(nullptr);
  PREHEAT_ASSIGN(const auto guard, LockPreparing(progress));
  if (has_dropped_shapes_) {
    return BadArgument("{} was used with more than {} sets of shapes, so the Plan would lack some: raise max_shapes",
                       source_.label(), options_.max_shapes);
  }
  const std::shared_ptr<const CallablePlan> plan = CurrentPlan();
  std::vector<Preparer::Variant> used;
  for (const Entry* variant : plan->VariantsByUse()) {
    if (variant->history->last_use != 0) used.push_back(VariantOf(*variant));
  }
  PREHEAT_TRY(preparer_->Save(used, path, progress).In(source_.label()));
  if (options_.progress) options_.progress(1);
  return {};
}

Expected<Span<const preheat_named_value>> Model::Slots() {
  if (is_saved_plan()) return Span<const preheat_named_value>();
  PREHEAT_ASSIGN(const auto guard, LockPreparing({}));
  if (slots_ == nullptr) {
    auto slots = std::make_unique<NamedValues>();
    PREHEAT_TRY(preparer_->ListSlots(*slots).In(source_.label()));
    slots_ = std::move(slots);
  }
  return slots_->items();
}

Expected<Span<const preheat_named_value>> Model::ExtraFiles() {
  if (const ForkSafeLock lock; extra_files_ != nullptr) return extra_files_->items();
  PREHEAT_TRY(CheckWeightsAreUnchanged());
  auto files = std::make_unique<NamedValues>();
  const std::shared_ptr<const CallablePlan> current = CurrentPlan();
  const auto* listed = current->plan().tables().extra_files();
  const Bytes weights = current->plan().weights();
  for (uint32_t i = 0; i < flatbuffers::VectorLength(listed); ++i) {
    const plan::ExtraFile& file = *listed->Get(i);
    files->AddString(file.name()->string_view(), weights.subspan(file.offset(), file.bytes()));
  }
  const ForkSafeLock lock;
  if (extra_files_ == nullptr) extra_files_ = std::move(files);
  return extra_files_->items();
}

Expected<std::string> Model::GraphText(size_t method) {
  if (is_saved_plan()) return BadArgument("{} is a saved Plan, which holds no graph", source_.label());
  Preparer::Contents contents{{method}, {}};
  Prepared variant;
  if (signature(method).method().needs_shapes != 0) {
    PREHEAT_ASSIGN(variant, Prepare(method, std::nullopt));
    contents = {{}, {VariantOf(*variant.entry)}};
  }
  contents.bounds = BoundsToKeep(*CurrentPlan());
  PREHEAT_ASSIGN(const auto guard, LockPreparing({}));
  Expected<std::string> text = preparer_->GraphText(contents);
  return text.ok() ? std::move(text) : text.error().In(source_.label());
}

Expected<size_t> Model::FindMethod(const char* name) const {
  Expected<size_t> found =
      FindMethodByName(method_count(), name, [&](size_t i) -> std::string_view { return signature(i).name(); });
  return found.ok() ? found : found.error().In(source_.label());
}

Error Model::InMethod(const Error& error, size_t method) const {
  return error.ok() ? Error() : error.In(Format("{}: method {}", source_.label(), Quote(signature(method).name())));
}

}  // namespace preheat
