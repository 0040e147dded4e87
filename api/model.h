#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "api/callable_plan.h"
#include "api/preparer.h"
#include "api/preparing_lock.h"
#include "api/saved_plan_loader.h"

namespace preheat {

// Joins preparing to running. It holds one Plan that lists every method and has the code of those used so far. The
// first use of another method, or of other shapes or larger sizes, makes a new Plan for all of them, so that they share
// their weights. It is thread-safe, and a call of a prepared method never waits while another method is being prepared.
class Model {
 public:
  // Where inputs are absent, a method takes the shapes that it had last.
  using Inputs = std::optional<Span<const preheat_value>>;

  struct Prepared {
    std::shared_ptr<const CallablePlan> plan;
    const CallablePlan::Entry* entry = nullptr;
  };

  // What preheat_prepare returns. It lasts as long as the model.
  struct Report {
    std::shared_ptr<const Signature> signature;
    std::string cache_note;
    preheat_plan_info info;
  };

  // Reads no more than the tables of a saved or cached Plan, if there is one.
  static Expected<std::shared_ptr<Model>> Open(Platform& platform, Source source, const preheat_options* options);
  static Expected<std::shared_ptr<Model>> Open(Platform& platform, Source source, Options options);

  Model(Platform& platform, Source source, Options options);

  Platform& platform() const { return platform_; }
  int threads() const { return options_.threads; }
  const preheat_thread_pool& app_thread_pool() const { return options_.thread_pool; }
  bool is_saved_plan() const { return !kHasPreparer || preparer_ == nullptr; }
  size_t method_count() const { return signatures_.size(); }
  const Signature& signature(size_t method) const { return *signatures_[method]; }
  Expected<size_t> FindMethod(const char* name) const;

  // Adds the file and the method to an error's message.
  Error InMethod(const Error& error, size_t method) const;

  // The state's layout is the same in every Plan of a model.
  std::shared_ptr<const CallablePlan> CurrentPlan();
  bool IsCurrent(const CallablePlan& plan) const { return &plan == current_; }
  void MarkUsed(const CallablePlan::Entry& entry) { entry.history->last_use = ++clock_; }

  // `cancelled` may be null.
  Expected<Prepared> Prepare(size_t method, const Inputs& inputs, const std::atomic<bool>* cancelled = nullptr);
  // Replaces a Plan in which a call has found damaged weights, unless another thread has. If the Plan was saved and is
  // used in place, it returns `damage`, which is the call's error.
  Error Repair(const CallablePlan& damaged, const Error& damage, const std::atomic<bool>* cancelled);
  // Fails if the Plan's weights are mapped from the caller's file, and that has been overwritten.
  Error CheckWeightsAreUnchanged() const { return saved_ ? saved_->CheckUnchanged().In(source_.label()) : Error(); }
  Expected<const Report*> Describe(size_t method, const Inputs& inputs);
  void SetPreparingCancelled(bool cancelled) { cancelled_ = cancelled; }
  Error Save(const std::string& path);

  Expected<Span<const preheat_named_value>> Slots();
  Expected<Span<const preheat_named_value>> ExtraFiles();
  // Prints the method's graph as the passes leave it.
  Expected<std::string> GraphText(size_t method);

 private:
  Error Start();
  // Makes a Plan from the preparer run on this CPU.
  Expected<ReadyPlan> ForThisCpu(const Expected<LoadedPlan::Shared>& made, preheat_cache_result cache,
                                 std::string note);
  std::shared_ptr<CallablePlan> MakeCallable(const ReadyPlan& ready) const;
  void Adopt(std::shared_ptr<const CallablePlan> plan, const ReadyPlan& ready);

  Progress ProgressFor(const std::atomic<bool>* cancelled) const;
  Expected<PreparingLock::Guard> LockPreparing(const Progress& progress);

  Prepared Find(size_t method, const Inputs& inputs);
  Error NotInSavedPlan(size_t method, const Inputs& inputs);
  Expected<Prepared> AddMethod(size_t method, Span<const preheat_value> inputs, const Progress& progress);
  // Prepares a method that can grow for inputs that it allows, unless it has been.
  Expected<Prepared> Grow(size_t method, Span<const preheat_value> inputs, const std::atomic<bool>* cancelled);
  // The sizes that the methods which can grow must go on serving, and that the samples of the precision `auto` have.
  SymbolBounds BoundsToKeep(const CallablePlan& plan) const;
  // Makes the successor of `old`. Its first variants are `kept`, and `added` may name one more method or variant, and
  // larger bounds.
  Expected<std::shared_ptr<CallablePlan>> Rebuild(const CallablePlan& old,
                                                  const std::vector<const CallablePlan::Entry*>& kept,
                                                  const Preparer::Contents& added, CacheUse use,
                                                  const Progress& progress);

  Platform& platform_;
  Source source_;
  const Options options_;
  const CustomOperators custom_;
  std::vector<std::shared_ptr<const Signature>> signatures_;
  std::atomic<bool> cancelled_{false};
  std::atomic<uint64_t> clock_{0};

  PreparingLock preparing_lock_;  // Guards this group of members.
  std::unique_ptr<Preparer> preparer_;
  std::optional<SavedPlanLoader> saved_;
  std::string miss_reason_;
  bool has_dropped_shapes_ = false;
  bool trusts_cached_weights_ = false;  // The cached Plan was loaded or written by this model.
  bool has_been_repaired_ = false;
  std::unique_ptr<NamedValues> slots_;

  // A ForkSafeLock guards the remaining members.
  std::shared_ptr<const CallablePlan> plan_;
  std::atomic<const CallablePlan*> current_{nullptr};
  bool uses_cache_ = false;
  std::string cache_note_;
  std::deque<Report> reports_;
  std::map<const CallablePlan::Entry*, const Report*> current_reports_;
  std::unique_ptr<NamedValues> extra_files_;
};

}  // namespace preheat
