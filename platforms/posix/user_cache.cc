#include "platforms/posix/user_cache.h"

#include <cstdlib>

namespace preheat {
namespace {

#if defined(__APPLE__)
constexpr const char* kUnderHome = "/Library/Caches/preheat";
#else
constexpr const char* kUnderHome = "/.cache/preheat";
#endif

const char* AbsolutePathIn(const char* variable) {
  const char* path = std::getenv(variable);
  return path != nullptr && path[0] == '/' ? path : nullptr;
}

}  // namespace

std::string UserCacheFolder() {
  if (const char* caches = AbsolutePathIn("XDG_CACHE_HOME")) return std::string(caches) + "/preheat";
  if (const char* home = AbsolutePathIn("HOME")) return std::string(home) + kUnderHome;
  return "";
}

}  // namespace preheat
