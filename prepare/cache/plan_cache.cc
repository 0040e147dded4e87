#include "prepare/cache/plan_cache.h"

#include <algorithm>

#include "kernels/list.h"
#include "prepare/build_id.h"
#include "support/digest.h"

namespace preheat {

CacheEntry::CacheEntry(Platform& platform, std::string folder, uint64_t name, uint64_t version)
    : platform_(platform),
      folder_(platform, std::move(folder)),
      file_{folder_.PlanPath(name), CacheFolder::TemporaryPath(folder_.PlanPath(name)), /*is_private=*/true},
      key_(Digest().Add(name).Add(version).Add(kBuildId).Add(KernelFingerprint()).value()) {}

Expected<std::shared_ptr<const LoadedPlan>> CacheEntry::Load(KernelList custom) const {
  platform_.RemoveIfAbandoned(file_.temporary_path.c_str());
  Expected<MappedFile> file = MapFile(platform_, file_.path);
  if (!file.ok()) return file.error().In("no cached Plan");
  const Bytes bytes(file->memory.data(), file->memory.size());
  auto loaded = LoadedPlan::Load(std::move(file->memory), bytes, custom, [&](const plan::Plan& tables) -> Error {
    if (tables.cache_key() == key_) return {};
    return BadModel("{} has changed since the Plan was cached",
                    tables.target() == nullptr && tables.kernel_fingerprint() != KernelFingerprint()
                        ? "the CPU"
                        : "the model or the library");
  });
  if (loaded.ok()) platform_.MarkUsed(file_.path.c_str());
  return loaded;
}

Expected<Memory> CacheEntry::Store(const PlanImage& image, uint64_t limit_bytes, const Progress& progress) const {
  PREHEAT_TRY(folder_.Create());
  folder_.Trim(limit_bytes - std::min<uint64_t>(limit_bytes, image.total_bytes), file_.path);
  return WritePlanToFile(image, platform_, file_, progress);
}

}  // namespace preheat
