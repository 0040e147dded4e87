#include "prepare/cache/trim.h"

#include <algorithm>
#include <string_view>
#include <vector>

namespace preheat {
namespace {

// A live writer touches its file far more often.
constexpr int64_t kOrphanSeconds = 3600;

struct File {
  std::string name;
  uint64_t bytes;
  int64_t idle_seconds;
};

// Takes one or more of these characters, and then `literal`, off the front of `name`.
bool Take(std::string_view& name, const char* characters, std::string_view literal) {
  const size_t count = name.find_first_not_of(characters);
  if (count == 0 || count == std::string_view::npos || name.substr(count, literal.size()) != literal) return false;
  name.remove_prefix(count + literal.size());
  return true;
}

}  // namespace

void TrimCache(Platform& platform, const std::string& folder, const std::string& spared, uint64_t limit_bytes) {
  std::vector<File> files;
  platform.List(
      folder.c_str(),
      [](void* list, const DirectoryEntry& entry) {
        static_cast<std::vector<File>*>(list)->push_back({entry.name, entry.bytes, entry.idle_seconds});
      },
      &files);
  std::sort(files.begin(), files.end(), [](const File& a, const File& b) { return a.idle_seconds < b.idle_seconds; });

  constexpr size_t kHashDigits = 16;
  uint64_t total = 0;
  for (const File& file : files) {
    std::string_view rest = file.name;
    if (file.name == spared || rest.find('.') != kHashDigits || !Take(rest, "0123456789abcdef", ".plan")) continue;
    const bool unwanted = rest.empty()
                              ? (total += file.bytes) > limit_bytes
                              : Take(rest, ".0123456789-", "tmp") && rest.empty() && file.idle_seconds > kOrphanSeconds;
    if (unwanted) platform.Remove((folder + "/" + file.name).c_str());
  }
}

}  // namespace preheat
