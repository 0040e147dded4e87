#include "api/cpu_features.h"

#include <iterator>

#include "kernels/cpu/features/cpu_features.h"

namespace preheat {
namespace {

std::string NamesOf(uint32_t bits, const char* separator) {
  std::string names;
  for (size_t i = 0; i < std::size(kCpuFeatureNames); ++i) {
    if ((bits >> i & 1) != 0) names.append(names.empty() ? "" : separator).append(kCpuFeatureNames[i]);
  }
  return names;
}

Error CheckNames(const CpuFeatureList& features) {
  if (features.unknown.empty()) return {};
  return BadArgument("there is no CPU feature {}; the names are {}", Quote(features.unknown),
                     NamesOf(UINT32_MAX, ", "));
}

}  // namespace

Error DisableCpuFeaturesByName(const char* names) {
  const CpuFeatureList features(names);
  PREHEAT_TRY(CheckNames(features));
  const uint32_t in_use = DisableCpuFeatures(features) ? 0 : features.bits & UsedCpuFeatures();
  if (in_use == 0) return {};
  return BadArgument("it is too late to disable {}: do so before the first model is opened", NamesOf(in_use, ", "));
}

Error CheckCpuFeatureVariable() { return CheckNames(CpuFeatureList::FromEnvironment()).In(kCpuFeatureVariable); }

std::string UsedCpuFeatureNames() { return NamesOf(UsedCpuFeatures(), ","); }

}  // namespace preheat
