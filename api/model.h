#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "api/custom_operators.h"
#include "api/options.h"
#include "api/signature.h"
#include "api/source.h"
#include "prepare/cache/plan_cache.h"

namespace preheat {

// Joins preparing to running: it holds the sources, and one Plan that lists every method and has the code of those used
// so far. The first use of another method makes a new Plan for all of them, so that they share their weights.
// Thread-safe.
class Model {
 public:
  struct Prepared {
    std::shared_ptr<const LoadedPlan> plan;
    const preheat_plan_info* info;
  };

  // Reads no more than the tables of a saved or cached Plan, if there is one.
  static Expected<std::shared_ptr<Model>> Open(Platform& platform, Source source, const preheat_options* options);

  Model(Platform& platform, Source source, Options options);

  Platform& platform() const { return platform_; }
  int threads() const { return options_.prepare.threads; }
  bool is_saved_plan() const { return is_saved_plan_; }
  const std::deque<Signature>& signatures() const { return signatures_; }
  Expected<size_t> FindMethod(const char* name) const;

  // Says in which file and method an error arose.
  Error Blame(const Error& error, size_t method) const;

  // The state's layout is the same in every Plan of a model.
  std::shared_ptr<const LoadedPlan> CurrentPlan();
  Expected<Prepared> Prepare(size_t method);
  Error Save(const std::string& path);

  // A new graph, with `method` as the passes leave it.
  Expected<std::unique_ptr<Graph>> GraphAfterPasses(size_t method);

 private:
  Error Start();
  Error Adopt(Memory memory);
  Expected<std::unique_ptr<Graph>> ImportGraph();
  Error Rebuild(size_t method);
  uint64_t HashContents() const;
  Expected<PlanImage> Emit(Graph& graph, const std::vector<Method*>& methods, uint64_t cache_key);

  Platform& platform_;
  Source source_;
  std::vector<Source> data_files_;
  const Options options_;
  const CustomOperators custom_;
  std::optional<CacheEntry> cache_;
  bool is_saved_plan_ = false;
  std::deque<Signature> signatures_;

  std::mutex mutex_;
  std::shared_ptr<const LoadedPlan> plan_;
  std::unique_ptr<Graph> unused_graph_;  // From a cold open, until a method is prepared.
  std::vector<bool> was_cached_;
  std::deque<std::string> cache_notes_;  // The last one is current. Callers may point at any.
  std::deque<preheat_plan_info> infos_;
  std::vector<const preheat_plan_info*> current_infos_;
};

}  // namespace preheat
