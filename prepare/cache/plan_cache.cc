#include "prepare/cache/plan_cache.h"

#include <xxhash.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "kernels/xnnpack/list.h"
#include "prepare/build_id.h"
#include "prepare/cache/trim.h"

namespace preheat {

Digest& Digest::Add(Bytes bytes) {
  value_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), value_);
  return *this;
}

CacheEntry::CacheEntry(Platform& platform, std::string folder, uint64_t name, uint64_t version)
    : platform_(platform),
      folder_(std::move(folder)),
      key_(Digest().Add(name).Add(version).Add(kBuildId).Add(KernelFingerprint()).value()) {
  char file_name[32];
  std::snprintf(file_name, sizeof(file_name), "%016" PRIx64 ".plan", name);
  file_name_ = file_name;
  path_ = folder_ + "/" + file_name_;
}

Expected<std::shared_ptr<const LoadedPlan>> CacheEntry::Load(KernelList custom) const {
  Expected<MappedFile> file = MapFile(platform_, path_);
  if (!file.ok()) return file.error().In("no cached Plan");
  const Bytes bytes(file->memory.data(), file->memory.size());
  auto loaded = LoadedPlan::Load(std::move(file->memory), bytes, custom, key_);
  if (loaded.ok()) platform_.MarkUsed(path_.c_str());
  return loaded;
}

Expected<Memory> CacheEntry::Store(const PlanImage& image, uint64_t limit_bytes, const Progress& progress) const {
  for (size_t slash = folder_.find('/', 1); slash != std::string::npos; slash = folder_.find('/', slash + 1)) {
    static_cast<void>(platform_.MakeDirectory(folder_.substr(0, slash).c_str()));  // The last one tells what matters.
  }
  PREHEAT_TRY(platform_.MakeDirectory(folder_.c_str()));
  TrimCache(platform_, folder_, file_name_, limit_bytes - std::min<uint64_t>(limit_bytes, image.total_bytes));
  return WritePlanToFile(image, platform_, path_, true, progress);
}

}  // namespace preheat
