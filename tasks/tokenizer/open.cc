#include "tasks/tokenizer/open.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <deque>

#include "tasks/common/failure.h"
#include "tasks/common/files.h"
#include "tasks/common/utf8.h"
#include "tasks/tokenizer/prepare.h"

namespace preheat::tasks {
namespace {

constexpr std::string_view kCacheSuffix = ".tokenizer";
constexpr size_t kNameDigits = 16;
constexpr size_t kMaxCached = 32;

using Nanoseconds = std::chrono::nanoseconds;

Nanoseconds ChangeTime(const struct stat& status) {
#if defined(__APPLE__)
  const timespec& time = status.st_ctimespec;
#else
  const timespec& time = status.st_ctim;
#endif
  return std::chrono::seconds(time.tv_sec) + Nanoseconds(time.tv_nsec);
}

// Finds a tokenizer's files, and describes them without reading any.
struct SourcePaths {
  explicit SourcePaths(const std::string& path) {
    struct stat status = {};
    const bool is_file = stat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode);
    const std::string folder = is_file ? path.substr(0, path.rfind('/') + 1) : EndsWith(path, "/") ? path : path + "/";
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    for (size_t i = 0; i < kSourceFileCount; ++i) {
      const std::string file = i == kTokenizerJson && is_file ? path : folder + kSourceNames[i];
      const bool exists = stat(file.c_str(), &status) == 0;
      if (exists || i == kTokenizerJson) paths[i] = file;
      if (!exists) continue;
      const Nanoseconds changed = ChangeTime(status);
      key += Concatenate(" ", i, ":", status.st_ino, ":", status.st_size, ":", status.st_mtime, ":", changed.count());
      const bool is_coarse = changed % std::chrono::seconds(1) == Nanoseconds(0);
      is_settled = is_settled && std::chrono::abs(now - changed) > std::chrono::milliseconds(is_coarse ? 2000 : 11);
      if (i == kTokenizerJson) inode = status.st_ino;
    }
  }

  std::string paths[kSourceFileCount];  // Empty for a file that is missing.
  std::string key = preheat_version();  // It changes whenever a file does.
  // False if a file was changed so recently that another change might leave its times as they are.
  bool is_settled = true;
  uint64_t inode = 0;
};

// The inode names the entry, so that every spelling of a path finds it, also after the folder has moved.
std::string CachePath(const std::string& cache_dir, const SourcePaths& sources) {
  char name[kNameDigits + 1];
  std::snprintf(name, sizeof(name), "%016" PRIx64, sources.inode);
  return Concatenate(cache_dir, "/", name, kCacheSuffix);
}

// Gives null if the entry is missing, stale or damaged.
std::shared_ptr<const Tokenizer> MapCached(const std::string& path, std::string_view key) {
  if (access(path.c_str(), R_OK) != 0) return nullptr;
  try {
    const auto file = std::make_shared<const FileMapping>(path);
    const SectionReader sections(file->bytes(), kTokenizerMagic);
    return sections.Bytes(section::kSourceKey) == key ? std::make_shared<Tokenizer>(sections, file) : nullptr;
  } catch (const Failure&) {
    return nullptr;
  }
}

// The checksum exposes a file that a power cut has left incomplete, so it need not be synced.
void StoreIfPossible(const std::string& cache_dir, const std::string& path, std::string_view prepared) {
  for (size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;)
    mkdir(path.substr(0, slash).c_str(), S_IRWXU);
  TrimTokenizers(cache_dir, kMaxCached - 1);
  try {
    ReplaceFile(path, {prepared}, /*is_durable=*/false);
  } catch (const Failure&) {
    return;  // The tokenizer works from memory.
  }
}

std::shared_ptr<const Tokenizer> FromPrepared(const std::shared_ptr<const std::string>& prepared) {
  return At(kSourceNames[kTokenizerJson],
            [&] { return std::make_shared<Tokenizer>(SectionReader(*prepared, kTokenizerMagic), prepared); });
}

}  // namespace

std::shared_ptr<const Tokenizer> MakeTokenizer(const Sources& sources) {
  return FromPrepared(std::make_shared<const std::string>(PrepareTokenizer(sources, "")));
}

std::shared_ptr<const Tokenizer> OpenTokenizer(const std::string& path, const std::string& cache_dir) {
  if (path.empty()) RefuseArgument("the tokenizer's path is empty");
  const SourcePaths found(path);
  const std::string cache_path = cache_dir.empty() ? "" : CachePath(cache_dir, found);
  if (auto cached = MapCached(cache_path, found.key)) return cached;

  std::deque<FileMapping> files;
  Sources sources;
  for (size_t i = 0; i < kSourceFileCount; ++i) {
    if (!found.paths[i].empty()) sources[i] = files.emplace_back(found.paths[i]).bytes();
  }
  return At(Excerpt(path), [&] {
    const auto prepared = std::make_shared<const std::string>(PrepareTokenizer(sources, found.key));
    auto tokenizer = FromPrepared(prepared);
    if (!cache_dir.empty() && found.is_settled) StoreIfPossible(cache_dir, cache_path, *prepared);
    return tokenizer;
  });
}

// The temporary files of writers that were killed match too, and so go in their turn.
void TrimTokenizers(const std::string& cache_dir, size_t kept) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(cache_dir.c_str()), closedir);
  std::vector<std::pair<Nanoseconds, std::string>> files;
  while (const dirent* entry = folder != nullptr ? readdir(folder.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    const std::string path = Concatenate(cache_dir, "/", name);
    struct stat status = {};
    if (name.find_first_not_of("0123456789abcdef") == kNameDigits &&
        StartsWith(name.substr(kNameDigits), kCacheSuffix) && stat(path.c_str(), &status) == 0) {
      files.emplace_back(ChangeTime(status), path);
    }
  }
  std::sort(files.rbegin(), files.rend());
  for (size_t i = kept; i < files.size(); ++i) unlink(files[i].second.c_str());
}

}  // namespace preheat::tasks
