#include "api/saved_plan_loader.h"

#include "kernels/cpu/gemm/selected_types.h"
#include "runtime/call_rules.h"
#include "support/digest.h"
#include "support/migration/migration.h"

namespace preheat {
namespace {

// A library for Plans in f32 alone does without the cache, since nearly all CPUs of a kind share the layout of those.
constexpr bool kCachesCopies = kHasAny<MicrokernelType::kHalf, MicrokernelType::kInt8, MicrokernelType::kDynamic>;

}  // namespace

Expected<ReadyPlan> MigrateInMemory(ReadyPlan ready, Platform& platform, KernelList custom) {
  PlanEditor editor(ready.plan);
  ready.unmigrated = ready.plan;
  PREHEAT_TRY(Migrate(editor, HostCpuFeatures(), platform));
  if (editor.has_added_weights()) {
    PREHEAT_ASSIGN(Memory memory, WritePlanToMemory(editor.Image(0), platform, {}));
    PREHEAT_ASSIGN(ready.plan, LoadedPlan::Load(std::move(memory), custom));
  } else {
    PREHEAT_ASSIGN(ready.plan, editor.WithOriginalWeights(custom));
  }
  return ready;
}

Error SavedPlanLoader::CheckOptions() const {
  const auto refuse = [](const char* what) { return BadArgument("a saved Plan is already prepared, so {}", what); };
  if (!options_.bounds.empty() || !options_.disabled_passes.empty())
    return refuse("its bounds and passes cannot be changed");
  if (options_.precision != PREHEAT_FULL_PRECISION || options_.tune) {
    return refuse("it can neither be tuned nor given another precision");
  }
  if (options_.arena_limit_bytes != 0) return refuse("its arena cannot be given another limit");
  if (!options_.slots.empty() || !options_.slot_files.empty()) return refuse("its weights cannot be replaced");
  if (!options_.data_files.empty()) return refuse("it holds all its weights and takes no data file");
  return {};
}

Error SavedPlanLoader::CheckTarget() const {
  const std::string_view made_for = flatbuffers::GetStringView(saved_->plan().tables().target());
  if (!options_.target || made_for == *options_.target) return {};
  const auto quoted = [](std::string_view name) { return Quote(name.empty() ? "host" : name); };
  return BadArgument("the saved Plan was prepared for the target {}, not {}", quoted(made_for),
                     quoted(*options_.target));
}

Error SavedPlanLoader::CheckUnchanged() const {
  return runs_in_place() ? source_.CheckUnchanged([this] { return in_place_->IsUnchanged(); }) : Error();
}

Expected<ReadyPlan> SavedPlanLoader::Load(CacheUse use, const Progress& progress) {
  if (saved_ == nullptr) {
    PREHEAT_TRY(CheckOptions());
    PREHEAT_ASSIGN(saved_, LoadedPlan::Open({}, source_.bytes()));
    PREHEAT_TRY(saved_->Link(custom_, ScratchRule::kIgnored));
    PREHEAT_TRY(CheckTarget());
    if (options_.check_weights) PREHEAT_TRY(saved_->CheckWeights());
  }
  PlanEditor editor(saved_);
  PREHEAT_TRY(Migrate(editor, HostCpuFeatures(), platform_));
  if (editor.has_added_weights())
    return Copy(editor, "the saved Plan's weights were repacked for this CPU", use, progress);
  if (!IsAligned(source_.bytes().data(), kAlignment)) {
    return Copy(editor, Format("the saved Plan was copied, since it is not aligned to {} bytes", kAlignment), use,
                progress);
  }
  PREHEAT_ASSIGN(in_place_, editor.WithOriginalWeights(custom_));
  const char* note = editor.has_edits() ? "the saved Plan's tables were rewritten for this CPU and release" : "";
  return ReadyPlan{in_place_, PREHEAT_CACHE_OFF, note, saved_};
}

Expected<ReadyPlan> SavedPlanLoader::Copy(PlanEditor& editor, std::string reason, CacheUse use,
                                          const Progress& progress) {
  std::optional<CacheEntry> cache;
  ReadyPlan ready{nullptr, PREHEAT_CACHE_OFF, std::move(reason), saved_};
  if (kCachesCopies && options_.cache_dir) {
    // Through its checksums, the header stands for the whole Plan.
    if (const uint64_t checksum = saved_->plan().header().header_checksum; checksum != 0) source_.SetCacheKey(checksum);
    cache.emplace(platform_, *options_.cache_dir, options_.cache_limit_bytes, Digest().Add("a saved Plan").value(),
                  std::vector<Source*>{&source_});
    ready.cache = PREHEAT_CACHE_MISS;
  }
  if (kCachesCopies && cache && use == CacheUse::kReuse) {
    Expected<LoadedPlan::Shared> cached = cache->Load(custom_, options_.check_weights);
    if (!cached.ok() && cache->AdoptPlanOfEqualSources()) cached = cache->Load(custom_, options_.check_weights);
    if (cached.ok()) return ReadyPlan{*cached, PREHEAT_CACHE_HIT, "", saved_};
    ready.note = Format("{}; {}", cached.error().message(), ready.note);
  }

  const bool is_stored = kCachesCopies && cache && use != CacheUse::kBypass;
  PlanImage image = editor.Image(is_stored ? cache->Key() : 0);
  image.check_sources = [this] { return source_.CheckUnchanged([this] { return saved_->IsUnchanged(); }); };
  PREHEAT_TRY(image.check_sources());
  PREHEAT_ASSIGN(Memory memory, is_stored ? cache->Store(image, nullptr, progress, ready.note)
                                          : WritePlanToMemory(image, platform_, progress));
  PREHEAT_ASSIGN(ready.plan, LoadedPlan::Load(std::move(memory), custom_));
  if (progress.report) progress.report(1);
  return ready;
}

}  // namespace preheat
