// The files of a cache folder. None is ever touched whose name the cache could not have made.
#pragma once

#include <string>
#include <vector>

#include "support/error.h"
#include "support/platform.h"

namespace preheat {

struct CachedPlan {
  std::string path;
  uint64_t bytes;
  int64_t idle_seconds;
};

// What a cached Plan says of its model.
struct PlanOrigin {
  std::string path;            // Empty if it had none.
  bool is_superseded = false;  // The model has changed or is gone, or the Plan is unreadable.
};

class CacheFolder {
 public:
  CacheFolder(Platform& platform, std::string path) : platform_(platform), path_(std::move(path)) {}

  std::string PlanPath(uint64_t name) const;
  // One for each Plan, so that its next user finds what a killed writer left without listing the folder.
  static std::string TemporaryPath(const std::string& plan_path) { return plan_path + ".tmp"; }

  // With its parents.
  Error Create() const;

  // The most recently used first.
  std::vector<CachedPlan> Plans() const;
  PlanOrigin OriginOf(const CachedPlan& plan) const;

  // Removes what killed processes left, superseded Plans, and then the least recently used until the others fit
  // `limit_bytes`. The Plan at `spared` neither counts nor goes.
  void Trim(uint64_t limit_bytes, const std::string& spared) const;
  // Whoever has a Plan mapped keeps it.
  void Clear() const;

 private:
  enum class Kind : uint8_t { kForeign, kPlan, kTemporary };

  static Kind KindOf(std::string_view name);
  std::vector<CachedPlan> Files(Kind kind) const;
  void RemoveAbandoned() const;
  void RemoveSuperseded() const;

  Platform& platform_;
  std::string path_;
};

}  // namespace preheat
