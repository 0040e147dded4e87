// Manages the files of a cache folder. It never touches a file whose name the cache could not have made.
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
  std::string path;            // Empty if the model had no path.
  bool is_superseded = false;  // A source of the Plan has changed or is gone, or the Plan is unreadable.
};

class CacheFolder {
 public:
  CacheFolder(Platform& platform, std::string path) : platform_(platform), path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string PlanPath(uint64_t name) const;
  // Each Plan has one temporary name, so that its next user finds what a killed writer left without listing the
  // folder. Whoever has created that file may write the Plan.
  static std::string TemporaryPath(const std::string& plan_path) { return plan_path + ".tmp"; }

  // Makes the folder and its parents.
  Error Create() const;

  // Lists the Plans, the most recently used first.
  std::vector<CachedPlan> Plans() const;
  // `new_model` is the path of a model whose Plan is about to be stored, if there is one.
  PlanOrigin OriginOf(const CachedPlan& plan, std::string_view new_model = {}) const;

  // Removes what killed processes left, superseded Plans, and then the least recently used until the others fit
  // `limit_bytes`. The Plan at `spared` neither counts nor goes.
  void Trim(uint64_t limit_bytes, const std::string& spared, std::string_view new_model) const;
  // Removes all Plans. A process that has one mapped can go on using it.
  void Clear() const;

 private:
  enum class Kind : uint8_t { kForeign, kPlan, kTemporary };

  static Kind KindOf(std::string_view name);
  std::vector<CachedPlan> Files(Kind kind) const;
  void RemoveAbandoned() const;
  void RemoveSuperseded(const std::string& spared, std::string_view new_model) const;

  Platform& platform_;
  std::string path_;
};

}  // namespace preheat
