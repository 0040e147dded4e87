#pragma once

#include <memory>
#include <string>

#include "api/options.h"
#include "support/migration/plan_editor.h"
#include "support/plan_cache.h"

namespace preheat {

// A Plan that is ready to run, and what preheat_plan_info says about its origin.
struct ReadyPlan {
  LoadedPlan::Shared plan;
  preheat_cache_result cache = PREHEAT_CACHE_OFF;
  std::string note = {};
  LoadedPlan::Shared unmigrated = {};  // If `plan` was migrated for this CPU, this is the Plan that it came from.
};

// Makes a Plan that was just prepared for another CPU run here too. It repacks into memory.
Expected<ReadyPlan> MigrateInMemory(ReadyPlan ready, Platform& platform, KernelList custom);

// Turns a saved Plan into one that runs here. That is the file itself where possible. Otherwise it is a copy in the
// cache or in memory, because the file is not aligned or its weights must be repacked for this CPU.
class SavedPlanLoader {
 public:
  // All arguments are kept.
  SavedPlanLoader(Platform& platform, Source& source, const Options& options, KernelList custom)
      : platform_(platform), source_(source), options_(options), custom_(custom) {}

  // Is called once with CacheUse::kReuse, and again whenever a copy in the cache turns out to be damaged.
  Expected<ReadyPlan> Load(CacheUse use, const Progress& progress);

  // Whether calls read their weights from the saved Plan itself, so that nothing can replace damaged ones.
  bool runs_in_place() const { return in_place_ != nullptr; }
  // Fails if calls read the saved Plan's file, and that has been overwritten. Thread-safe.
  Error CheckUnchanged() const;

 private:
  Error CheckOptions() const;
  Error CheckTarget() const;
  Expected<ReadyPlan> Copy(PlanEditor& editor, std::string reason, CacheUse use, const Progress& progress);

  Platform& platform_;
  Source& source_;
  const Options& options_;
  KernelList custom_;
  std::shared_ptr<LoadedPlan> saved_;
  LoadedPlan::Shared in_place_;
};

}  // namespace preheat
