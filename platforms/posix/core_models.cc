#include "platforms/posix/core_models.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "kernels/cpu/features/core_kind.h"
#include "platforms/posix/system_file.h"

#if defined(__linux__)
#include <sched.h>
#include <sys/auxv.h>
#endif

namespace preheat {

std::vector<uint32_t> ParseMidrs(std::string_view cpuinfo) {
  constexpr uint32_t kMaxCores = 1024;
  std::vector<uint32_t> midrs;
  // Old kernels list all cores and then describe one, so fields apply to each core named since the last description.
  size_t undescribed = 0;
  uint32_t midr = 0;
  while (!cpuinfo.empty()) {
    const std::string line(cpuinfo.substr(0, cpuinfo.find('\n')));
    cpuinfo.remove_prefix(std::min(line.size() + 1, cpuinfo.size()));
    const size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    const auto value = static_cast<uint32_t>(std::strtoul(&line[colon + 1], nullptr, 0));
    const auto is = [&](std::string_view key) { return line.compare(0, key.size(), key) == 0; };
    if (is("processor") && value >= midrs.size() && value < kMaxCores) {
      if (undescribed == midrs.size()) undescribed = value;  // Past the cores that are offline.
      midrs.resize(value + 1);
    }
    if (is("CPU implementer")) midr = value << 24;
    if (is("CPU variant")) midr |= (value & 0xF) << 20;
    for (; is("CPU part") && undescribed < midrs.size(); ++undescribed)
      midrs[undescribed] = midr | (value & 0xFFF) << 4;
  }
  return midrs;
}

uint32_t ReadCurrentMidr() {
#if defined(__linux__) && defined(__aarch64__)
  constexpr uint64_t kKernelEmulatesIdRegisters = 1 << 11;  // HWCAP_CPUID, since Linux 4.11.
  if ((getauxval(AT_HWCAP) & kKernelEmulatesIdRegisters) != 0) {
    uint64_t midr = 0;
    asm volatile("mrs %0, midr_el1" : "=r"(midr));
    return static_cast<uint32_t>(midr);
  }
#endif
#if defined(__linux__) && (defined(__aarch64__) || defined(__arm__))
  // Never destroyed, since workers may outlive main().
  static const auto& midrs = *new std::vector<uint32_t>(ParseMidrs(ReadSystemFile("/proc/cpuinfo")));
  const auto core = static_cast<size_t>(sched_getcpu());
  return core < midrs.size() ? midrs[core] : 0;
#else
  return 0;
#endif
}

}  // namespace preheat
