#include "support/cache_folder.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "runtime/plan.h"
#include "support/cache_record.h"

namespace preheat {
namespace {

constexpr size_t kNameDigits = 16;
constexpr std::string_view kPlanSuffix = ".plan";

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// A file whose whole folder is gone may only have moved, as all of an app's files do when iOS updates it. Its Plan then
// waits a while to be found again, unless a new model of the same name is taking its place.
bool IsSuperseded(Platform& platform, const RecordedSource& source, const CachedPlan& plan,
                  std::string_view new_model) {
  constexpr int64_t kSecondsToBeFoundAgain = int64_t{30} * 24 * 3600;
  if (source.path.empty()) return false;
  if (const std::optional<FileIdentity> file = IdentifyFile(platform, source.path)) {
    return RecordedSource::VersionOf(*file) != source.numbers.version;
  }
  if (plan.idle_seconds > kSecondsToBeFoundAgain || FileName(source.path) == FileName(new_model)) return true;
  Platform::File folder = 0;
  if (!platform.OpenForReading(source.path.substr(0, source.path.rfind('/') + 1).c_str(), folder).ok()) return false;
  platform.Close(folder);
  return true;
}

}  // namespace

std::string CacheFolder::PlanPath(uint64_t name) const {
  char digits[kNameDigits + 1];
  std::snprintf(digits, sizeof(digits), "%016" PRIx64, name);
  return Format("{}/{}{}", path_, digits, kPlanSuffix);
}

CacheFolder::Kind CacheFolder::KindOf(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kNameDigits) return Kind::kForeign;
  if (name.substr(kNameDigits, kPlanSuffix.size()) != kPlanSuffix) return Kind::kForeign;
  name.remove_prefix(kNameDigits + kPlanSuffix.size());
  if (name.empty()) return Kind::kPlan;
  const size_t end = name.find_first_not_of(".0123456789-");  // Release 0.2 numbered its temporary files.
  return end > 0 && end != std::string_view::npos && name.substr(end - 1) == ".tmp" ? Kind::kTemporary : Kind::kForeign;
}

Error CacheFolder::Create() const {
  for (size_t slash = path_.find('/', 1); slash != std::string::npos; slash = path_.find('/', slash + 1)) {
    static_cast<void>(platform_.MakeDirectory(path_.substr(0, slash).c_str()));  // The last one tells what matters.
  }
  return platform_.MakeDirectory(path_.c_str());
}

std::vector<CachedPlan> CacheFolder::Files(Kind kind) const {
  std::vector<CachedPlan> files;
  auto add = [&](const DirectoryEntry& entry) {
    if (KindOf(entry.name) == kind) files.push_back({path_ + "/" + entry.name, entry.bytes, entry.idle_seconds});
  };
  platform_.List(
      path_.c_str(), [](void* visit, const DirectoryEntry& entry) { (*static_cast<decltype(add)*>(visit))(entry); },
      &add);
  return files;
}

std::vector<CachedPlan> CacheFolder::Plans() const {
  std::vector<CachedPlan> plans = Files(Kind::kPlan);
  std::sort(plans.begin(), plans.end(),
            [](const CachedPlan& a, const CachedPlan& b) { return a.idle_seconds < b.idle_seconds; });
  return plans;
}

PlanOrigin CacheFolder::OriginOf(const CachedPlan& plan, std::string_view new_model) const {
  const Expected<MappedFile> file = MapFile(platform_, plan.path);
  if (!file.ok()) return {};
  PlanHeader header{};
  const Status status = Plan::ReadHeader(file->memory, header);
  if (!status.ok()) return {"", status.code == Code::kInvalidModel};  // A newer release may share the folder.
  if (header.version < kPlanVersion) return {"", true};
  const std::vector<RecordedSource> sources = ReadCacheRecord(file->memory);
  const auto is_superseded = [&](const RecordedSource& one) { return IsSuperseded(platform_, one, plan, new_model); };
  return {sources.empty() ? "" : sources[0].path, std::any_of(sources.begin(), sources.end(), is_superseded)};
}

void CacheFolder::RemoveAbandoned() const {
  for (const CachedPlan& file : Files(Kind::kTemporary)) platform_.RemoveIfAbandoned(file.path.c_str());
}

// Opens only the largest Plans, so that a folder of thousands does not slow a cold start.
void CacheFolder::RemoveSuperseded(const std::string& spared, std::string_view new_model) const {
  constexpr size_t kMaxOpened = 32;
  std::vector<CachedPlan> plans = Files(Kind::kPlan);
  std::sort(plans.begin(), plans.end(), [](const CachedPlan& a, const CachedPlan& b) { return a.bytes > b.bytes; });
  size_t kept = 0;
  for (const CachedPlan& plan : plans) {
    if (plan.path != spared && OriginOf(plan, new_model).is_superseded) {
      platform_.Remove(plan.path.c_str());
    } else if (++kept == kMaxOpened) {
      return;
    }
  }
}

void CacheFolder::Trim(uint64_t limit_bytes, const std::string& spared, std::string_view new_model) const {
  RemoveAbandoned();
  RemoveSuperseded(spared, new_model);
  uint64_t total = 0;
  for (const CachedPlan& plan : Plans()) {
    if (plan.path != spared && (total += plan.bytes) > limit_bytes) platform_.Remove(plan.path.c_str());
  }
}

void CacheFolder::Clear() const {
  RemoveAbandoned();
  for (const CachedPlan& plan : Files(Kind::kPlan)) platform_.Remove(plan.path.c_str());
}

}  // namespace preheat
