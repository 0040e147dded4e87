#include <preheat/tasks.h>

#include <cstdio>
#include <stdexcept>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/text.h"
#include "support/cache_folder.h"

namespace preheat::cli {
namespace {

CacheFolder FolderOf(const Arguments& arguments) {
  if (arguments.model.cache_dir.empty())
    throw std::runtime_error("this user has no cache folder: name one with --cache");
  return {DefaultPlatform(), arguments.model.cache_dir};
}

CacheReport ListPlans(const Arguments& arguments) {
  const CacheFolder folder = FolderOf(arguments);
  CacheReport report{arguments.model.cache_dir, {}};
  for (const CachedPlan& plan : folder.Plans()) {
    const PlanOrigin origin = folder.OriginOf(plan);
    report.plans.push_back(
        {plan.path.substr(plan.path.rfind('/') + 1), origin.path, plan.bytes, plan.idle_seconds, origin.is_superseded});
  }
  return report;
}

}  // namespace

void ListCache(const Arguments& arguments) {
  const CacheReport report = ListPlans(arguments);
  std::fputs((arguments.json ? ToJson(report) : ToText(report)).c_str(), stdout);
}

void ClearCache(const Arguments& arguments) {
  const CacheReport before = ListPlans(arguments);
  FolderOf(arguments).Clear();
  preheat_clear_tokenizers(arguments.model.cache_dir.c_str());
  const CacheReport after = ListPlans(arguments);
  if (!after.plans.empty()) {
    throw std::runtime_error(Printf("%zu of the Plans in %s could not be removed, or have just been stored",
                                    after.plans.size(), Quoted(after.folder).c_str()));
  }
  std::printf("Removed %zu Plan%s, %s\n", before.plans.size(), before.plans.size() == 1 ? "" : "s",
              BytesText(before.TotalBytes()).c_str());
}

}  // namespace preheat::cli
