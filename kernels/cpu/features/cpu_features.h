// The instruction sets that a process can be told to do without. That is settled when the CPU is first looked at.
#pragma once

#include <cstdint>
#include <string_view>

namespace preheat {

enum class CpuFeature { kSse4, kAvx, kAvx2, kAvx512, kVnni, kFp16, kDotProduct, kI8mm };

// In the order of CpuFeature. Those of another architecture are allowed, and have no effect.
inline constexpr std::string_view kCpuFeatureNames[] = {"sse4", "avx",  "avx2",    "avx512",
                                                        "vnni", "fp16", "dotprod", "i8mm"};

inline constexpr char kCpuFeatureVariable[] = "PREHEAT_DISABLE_CPU_FEATURES";

constexpr uint32_t BitIf(bool present, CpuFeature feature) { return present ? 1U << static_cast<int>(feature) : 0; }

struct CpuFeatureList {
  // From names with commas or spaces between them. Null is an empty list.
  explicit CpuFeatureList(const char* names);
  static CpuFeatureList FromEnvironment();

  uint32_t bits = 0;
  std::string_view unknown;  // The first name that is not a feature's.
};

// False if it is too late.
bool DisableCpuFeatures(const CpuFeatureList& features);

// Whether neither DisableCpuFeatures nor the environment variable has named it. The first call ends the time for both.
bool IsAllowed(CpuFeature feature);

// A bit for each that the CPU has and that is allowed. It looks at the CPU.
uint32_t UsedCpuFeatures();

}  // namespace preheat
