#pragma once

#include <string>
#include <vector>

#include "support/cache_folder.h"
#include "support/loaded_plan.h"
#include "support/source.h"
#include "support/write_plan.h"

namespace preheat {

// Says how far a new Plan may rely on the cache. Each value trusts it less than the one before.
enum class CacheUse : uint8_t {
  kReuse,    // What the cache holds is used.
  kReplace,  // The cached Plan is damaged, so all of it is written again.
  kBypass,   // A Plan that was written again is damaged too, so the new one is kept in memory.
};

// One model's Plan in a cache folder.
//
// A Plan is valid for the contents of its sources, wherever they lie. Its file is named after the settings, the
// sources' sizes and their inodes, so that a warm start finds it without reading the sources, and so that the Plan of a
// model's new version overwrites the old one.
class CacheEntry {
 public:
  // `settings` is a hash of all else that shapes the Plan, apart from the library and the CPU. The sources are kept,
  // and the model is the first.
  CacheEntry(Platform& platform, std::string folder, uint64_t limit_bytes, uint64_t settings,
             std::vector<Source*> sources);

  // Returns the value for the Plan's cache_key. This hashes each source that no cached Plan has vouched for.
  uint64_t Key() const;

  // The error says why there is no usable Plan. With `check_weights`, all weights are checked now, not at first use.
  Expected<LoadedPlan::Shared> Load(KernelList custom, bool check_weights) const;
  // Looks for a Plan that was made from equal sources in other files, and moves it to this entry's name.
  bool AdoptPlanOfEqualSources() const;

  // Returns the cached Plan whose weights a new Plan can use. It is null if there is none, or if so much of its file is
  // unused that writing a new one is better.
  LoadedPlan::Shared FindBase() const;

  // Writes and maps a Plan that was emitted on top of `base`, which may be null. It first makes room within the limit,
  // though a larger Plan is stored too. If the file system fails, or someone else is storing the same Plan, the Plan is
  // written to memory, and `note` gains the reason.
  Expected<Memory> Store(const PlanImage& image, const LoadedPlan* base, const Progress& progress,
                         std::string& note) const;

 private:
  Expected<std::shared_ptr<LoadedPlan>> Open(const std::string& path) const;
  void RefreshRecord(const Plan& plan) const;

  Platform& platform_;
  CacheFolder folder_;
  uint64_t limit_bytes_;
  uint64_t settings_;
  std::vector<Source*> sources_;
  std::string path_;
};

}  // namespace preheat
