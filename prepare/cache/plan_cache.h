#pragma once

#include <memory>
#include <string>

#include "prepare/cache/cache_folder.h"
#include "prepare/emit/write_plan.h"
#include "support/loaded_plan.h"

namespace preheat {

// One model's Plan in a cache folder.
class CacheEntry {
 public:
  // `name` tells which model this is, and with which options. `version` tells its present contents. A Plan of another
  // version, or from another build or CPU, is thus overwritten rather than left behind.
  CacheEntry(Platform& platform, std::string folder, uint64_t name, uint64_t version);

  // To be stamped on the Plan.
  uint64_t key() const { return key_; }

  // The error says why there is no usable Plan.
  Expected<std::shared_ptr<const LoadedPlan>> Load(KernelList custom) const;
  // See WritePlanToFile. First makes room for the Plan within `limit_bytes`, though one larger than that is stored too.
  // Fails rather than wait, if someone else is storing the same Plan.
  Expected<Memory> Store(const PlanImage& image, uint64_t limit_bytes, const Progress& progress) const;

 private:
  Platform& platform_;
  CacheFolder folder_;
  PlanFile file_;
  uint64_t key_;
};

}  // namespace preheat
