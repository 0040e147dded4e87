#include "api/options.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "api/preparer.h"
#include "api/signature.h"
#include "kernels/common/elements.h"
#include "kernels/common/half.h"
#include "runtime/address_space.h"
#include "support/digest.h"

namespace preheat {
namespace {

constexpr int kMaxThreads = 256;

Expected<preheat_options> WithNewerFields(const preheat_options* given) {
  preheat_options options{};
  if (given == nullptr) return options;
  constexpr size_t kFirstVersionBytes = offsetof(preheat_options, progress_user) + sizeof(void*);
  constexpr size_t kMaxStructBytes = 4096;
  if (given->struct_bytes < kFirstVersionBytes || given->struct_bytes > kMaxStructBytes) {
    return BadArgument("the options must start from PREHEAT_OPTIONS_INIT");
  }
  const auto* bytes = reinterpret_cast<const char*>(given);
  const size_t known = std::min(given->struct_bytes, sizeof(options));
  if (std::any_of(bytes + known, bytes + given->struct_bytes, [](char byte) { return byte != 0; })) {
    return Unsupported("an option is set that is newer than this library");
  }
  std::memcpy(&options, given, known);
  return options;
}

template <typename Item>
Expected<Span<const Item>> ListOf(const Item* items, size_t count, const char* name) {
  if (items == nullptr && count > 0) return BadArgument("{} is null, but has a count of {}", name, count);
  return Span<const Item>(items, count);
}

Expected<std::vector<std::string>> StringsOf(const char* const* items, size_t count, const char* name) {
  PREHEAT_ASSIGN(const auto list, ListOf(items, count, name));
  if (std::count(list.begin(), list.end(), nullptr) != 0) return BadArgument("{} holds a null", name);
  return std::vector<std::string>(list.begin(), list.end());
}

Expected<std::vector<Options::File>> FilesOf(const Expected<std::vector<std::string>>& paths,
                                             const Expected<Span<const preheat_file_range>>& ranges) {
  if (!paths.ok()) return paths.error();
  if (!ranges.ok()) return ranges.error();
  std::vector<Options::File> files;
  for (const std::string& path : *paths) files.push_back({path, {}});
  for (const preheat_file_range& range : *ranges) files.push_back({std::nullopt, range});
  return files;
}

// Knowing this by the name lets a build without the preparer, which has no list of targets, check the options too.
bool IsFirmwareTarget(std::string_view name) { return name.rfind("cortex-m", 0) == 0; }

Expected<Options::Slot> CopySlot(const preheat_named_value& given) {
  if (given.name == nullptr) return BadArgument("a slot has no name");
  const std::string place = "the replacement of " + Quote(given.name);
  if (given.value.kind != PREHEAT_TENSOR) return BadArgument("{} must be a tensor", place);
  PREHEAT_TRY(CheckWellFormed(given.value).In(place));
  PREHEAT_TRY(CheckElements(given.value).In(place));
  Options::Slot slot{given.name, TypeOf(given.value), {}};
  slot.bytes.resize(SaturatingSize(slot.type.ByteSize()));
  CopyElements(ToTensor(given.value), LocalTensor(slot.type, slot.bytes.data()));
  return slot;
}

Error ReadSlots(const preheat_options& in, Options& options) {
  PREHEAT_ASSIGN(const auto slots, ListOf(in.slots, in.slot_count, "slots"));
  if (!kHasPreparer && !slots.empty()) return BadArgument("this build cannot prepare, so it cannot replace weights");
  for (const preheat_named_value& given : slots) {
    PREHEAT_ASSIGN(Options::Slot slot, CopySlot(given));
    options.slots.push_back(std::move(slot));
  }
  if (kHasPreparer)
    std::sort(options.slots.begin(), options.slots.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
  PREHEAT_ASSIGN(options.slot_files, FilesOf(StringsOf(in.slot_paths, in.slot_path_count, "slot_paths"),
                                             ListOf(in.slot_ranges, in.slot_range_count, "slot_ranges")));
  return {};
}

Error ReadSpeedOptions(const preheat_options& in, Options& options) {
  const int precision = in.precision;
  if (precision < 0 || precision > PREHEAT_AUTO_PRECISION) return BadArgument("there is no precision {}", precision);
  options.precision = in.precision;
  options.tune = in.tune != 0;
  const std::string target = options.target.value_or("");
  if (IsFirmwareTarget(target) && (precision != PREHEAT_FULL_PRECISION || options.tune)) {
    return BadArgument("the target {} can neither be tuned nor given a lower precision", Quote(target));
  }
  if (target.empty() || !options.tune) return {};
  return BadArgument("the target {} cannot be tuned, since tuning times the kernels on this CPU", Quote(target));
}

Error ReadBudget(const preheat_options& in, Options& options) {
  if (in.precision != PREHEAT_AUTO_PRECISION) {
    return in.min_db == 0 && in.sample_count == 0 ? Error()
                                                  : BadArgument("min_db and samples are only for the precision auto");
  }
  if (!kHasPreparer) return {};  // A saved Plan refuses the precision itself.
  if (!(in.min_db > 0) || std::isinf(in.min_db)) {
    return BadArgument("the precision auto needs min_db, a signal-to-noise ratio above 0 such as 35, not {}",
                       in.min_db);
  }
  PREHEAT_ASSIGN(const auto samples, ListOf(in.samples, in.sample_count, "samples"));
  if (samples.empty()) return BadArgument("the precision auto needs samples: the inputs of at least one typical call");
  options.min_db = in.min_db;
  for (size_t i = 0; i < samples.size(); ++i) {
    Expected<Sample> sample = Sample::CopyOf(samples[i]);
    if (!sample.ok()) return sample.error().In(Format("sample {}", i));
    options.samples.push_back(std::move(*sample));
  }
  return {};
}

}  // namespace

Expected<Options> Options::Read(const preheat_options* given, Platform& platform) {
  PREHEAT_ASSIGN(const preheat_options in, WithNewerFields(given));
  Options options;
  if (in.threads < 0 || in.threads > kMaxThreads)
    return BadArgument("threads must be 0 to {}, not {}", kMaxThreads, in.threads);
  if (in.target != nullptr) options.target = in.target == std::string_view("host") ? "" : in.target;
  if (in.target != nullptr && in.target[0] == '\0') return BadArgument("the target's name is empty");
  if (!IsFirmwareTarget(options.target.value_or(""))) {
    options.threads = in.threads != 0 ? in.threads : platform.DefaultThreadCount();
  } else if (in.threads > 1) {
    return BadArgument("the target {} has one thread, not {}", Quote(in.target), in.threads);
  }
  options.thread_pool = in.thread_pool;
  if (in.cache_dir != nullptr) options.cache_dir = in.cache_dir;
  if (options.cache_dir == "") return BadArgument("the cache folder's name is empty");
  if (in.cache_limit_bytes != 0) options.cache_limit_bytes = in.cache_limit_bytes;
  PREHEAT_ASSIGN(options.data_files, FilesOf(StringsOf(in.data_paths, in.data_path_count, "data_paths"),
                                             ListOf(in.data_ranges, in.data_range_count, "data_ranges")));

  PREHEAT_ASSIGN(const auto passes, StringsOf(in.disabled_passes, in.disabled_pass_count, "disabled_passes"));
  options.disabled_passes.insert(passes.begin(), passes.end());

  PREHEAT_ASSIGN(const auto bounds, ListOf(in.bounds, in.bound_count, "bounds"));
  for (const preheat_bound& bound : bounds) {
    options.bounds.push_back({std::nullopt, {bound.input, bound.axis, bound.size}});
    if (bound.method != nullptr) options.bounds.back().method = bound.method;
  }

  PREHEAT_ASSIGN(const auto custom, ListOf(in.custom_operators, in.custom_operator_count, "custom_operators"));
  for (const preheat_custom_operator& op : custom) {
    if (op.name == nullptr || op.run == nullptr)
      return BadArgument("a custom operator needs a name and a run function");
    options.custom_operators.push_back({op.name, op});
  }
  if (in.progress != nullptr) {
    options.progress = [report = in.progress, user = in.progress_user](double fraction) { report(user, fraction); };
  }

  if (in.cache_key != nullptr) options.cache_key = in.cache_key;
  if (options.cache_key == "") return BadArgument("the cache key is empty");
  options.check_weights = in.check_weights != 0;
  options.last_position_only = in.last_position_only != 0;
  if (in.max_shapes < 0) return BadArgument("max_shapes must not be negative");
  if (in.max_shapes != 0) options.max_shapes = in.max_shapes;
  options.arena_limit_bytes = static_cast<int64_t>(std::min<uint64_t>(in.arena_limit_bytes, kMaxBytes));
  PREHEAT_TRY(ReadSlots(in, options));
  PREHEAT_TRY(ReadSpeedOptions(in, options));
  PREHEAT_TRY(ReadBudget(in, options));
  return options;
}

uint64_t Options::Hash() const {
  Digest digest;
  digest.Add(target.value_or("")).Add(precision).Add(tune ? 1 : 0).Add(disabled_passes.size()).Add(bounds.size());
  digest.Add(arena_limit_bytes);
  digest.Add(last_position_only ? 1 : 0);
  for (const std::string& pass : disabled_passes) digest.Add(pass);
  for (const auto& [method, bound] : bounds)
    digest.Add(method.value_or("")).Add(bound.input).Add(bound.axis).Add(bound.size);
  for (const CustomOperator& op : custom_operators) digest.Add(op.name).Add(op.functions.shape != nullptr ? 1 : 0);
  for (const Slot& slot : slots) {
    digest.Add(slot.name).Add(ToString(slot.type));
    cache_key ? digest.Add(*cache_key) : digest.Add(slot.bytes);
  }
  for (const Sample& sample : samples) digest.Add(sample.Hash()).Add(BitCast<uint64_t>(min_db));
  return digest.value();
}

}  // namespace preheat
