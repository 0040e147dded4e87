#include "kernels/cpu/features/cpu_features.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <iterator>

namespace preheat {
namespace {

constexpr uint32_t kSettled = uint32_t{1} << 31;
std::atomic<uint32_t> disabled{0};

}  // namespace

CpuFeatureList::CpuFeatureList(const char* names) {
  constexpr char kSeparators[] = ", ";
  while (names != nullptr && *(names += std::strspn(names, kSeparators)) != '\0') {
    const std::string_view name(names, std::strcspn(names, kSeparators));
    const auto* found = std::find(std::begin(kCpuFeatureNames), std::end(kCpuFeatureNames), name);
    if (found != std::end(kCpuFeatureNames)) {
      bits |= uint32_t{1} << (found - std::begin(kCpuFeatureNames));
    } else if (unknown.empty()) {
      unknown = name;
    }
    names += name.size();
  }
}

CpuFeatureList CpuFeatureList::FromEnvironment() {
  return CpuFeatureList(std::getenv(kCpuFeatureVariable));  // NOLINT(concurrency-mt-unsafe): we never set one
}

bool DisableCpuFeatures(const CpuFeatureList& features) {
  uint32_t state = disabled.load();
  while ((state & kSettled) == 0) {
    if (disabled.compare_exchange_weak(state, state | features.bits)) return true;
  }
  return false;
}

bool IsAllowed(CpuFeature feature) {
  static const uint32_t settled = disabled |= CpuFeatureList::FromEnvironment().bits | kSettled;
  return (settled >> static_cast<int>(feature) & 1) == 0;
}

}  // namespace preheat
