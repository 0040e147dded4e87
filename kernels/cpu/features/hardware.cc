// On x86-64 this file stands in for XNNPACK's hardware-config.c. That one starts cpuinfo, which reads /proc and /sys
// and executes dozens of CPUIDs, each a trap in a virtual machine: 0.2 ms of a warm start, where three CPUIDs tell all
// that is needed. XNNPACK's GEMM configs may still ask cpuinfo for the core's model, so whoever uses one of those must
// call cpuinfo_initialize first.
#include "kernels/cpu/features/hardware.h"

#include "kernels/cpu/features/cpu_features.h"
#include "xnnpack/hardware-config.h"

#if defined(__x86_64__)
#include <cpuid.h>

namespace preheat {
namespace {

struct Leaf {
  Leaf(unsigned leaf, unsigned subleaf) { __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx); }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

constexpr bool Bit(uint64_t word, int index) { return (word >> index & 1) != 0; }

// Whether the system saves all these parts of the register state.
bool SystemSaves(const Leaf& basic, uint32_t parts) {
  if (!Bit(basic.ecx, 27)) return false;
  uint32_t low = 0;
  uint32_t high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return (low & parts) == parts;
}

// AMX and AVX-VNNI-INT8 are left out, so those CPUs get the VNNI microkernels. Only newer compilers build XNNPACK's for
// them, our drivers have never run with those, and asking for AMX enlarges the whole process's signal frames.
xnn_hardware_config Probe() {
  xnn_hardware_config config{};
  const auto set = [&](bool& field, uint64_t flag, bool present) {
    field = present;
    if (present) config.arch_flags |= flag;
    return present;
  };
  if (!IsAllowed(CpuFeature::kSse4)) return config;
  const Leaf basic(1, 0);
  set(config.use_x86_ssse3, xnn_arch_x86_ssse3, Bit(basic.ecx, 9));
  set(config.use_x86_sse4_1, xnn_arch_x86_sse4_1, Bit(basic.ecx, 19));
  if (!IsAllowed(CpuFeature::kAvx)) return config;
  if (!set(config.use_x86_avx, xnn_arch_x86_avx, Bit(basic.ecx, 28) && SystemSaves(basic, 0x6))) return config;
  set(config.use_x86_f16c, xnn_arch_x86_f16c, Bit(basic.ecx, 29));
  set(config.use_x86_fma3, xnn_arch_x86_fma3, Bit(basic.ecx, 12));

  if (!IsAllowed(CpuFeature::kAvx2)) return config;
  const Leaf extended(7, 0);  // Every CPU with AVX has leaves up to 13.
  if (!set(config.use_x86_avx2, xnn_arch_x86_avx2, Bit(extended.ebx, 5))) return config;
  const bool allows_vnni = IsAllowed(CpuFeature::kVnni);
  set(config.use_x86_avxvnni, xnn_arch_x86_avxvnni, allows_vnni && extended.eax >= 1 && Bit(Leaf(7, 1).eax, 4));
  if (!IsAllowed(CpuFeature::kAvx512)) return config;
  if (!set(config.use_x86_avx512f, xnn_arch_x86_avx512f, Bit(extended.ebx, 16) && SystemSaves(basic, 0xE6)) ||
      !set(config.use_x86_avx512skx, xnn_arch_x86_avx512skx,
           Bit(extended.ebx, 17) && Bit(extended.ebx, 30) && Bit(extended.ebx, 31))) {
    return config;
  }
  const bool gfni = Bit(extended.ecx, 8);
  const bool vnni = set(config.use_x86_avx512vnni, xnn_arch_x86_avx512vnni, allows_vnni && Bit(extended.ecx, 11));
  set(config.use_x86_avx512vbmi, xnn_arch_x86_avx512vbmi, Bit(extended.ecx, 1));
  set(config.use_x86_avx512vnnigfni, xnn_arch_x86_avx512vnnigfni, vnni && gfni);
  set(config.use_x86_avx512fp16, xnn_arch_x86_avx512fp16, Bit(extended.edx, 23));
  set(config.use_x86_avx256skx, xnn_arch_x86_avx256skx, true);
  set(config.use_x86_avx256vnni, xnn_arch_x86_avx256vnni, config.use_x86_avxvnni);
  set(config.use_x86_avx256vnnigfni, xnn_arch_x86_avx256vnnigfni, config.use_x86_avxvnni && gfni);
  return config;
}

}  // namespace

bool HasAvx2() {
  const xnn_hardware_config& config = *xnn_init_hardware_config();
  return config.use_x86_avx2 && config.use_x86_fma3 && config.use_x86_f16c;
}

bool HasAvx512() { return HasAvx2() && xnn_init_hardware_config()->use_x86_avx512skx; }

bool HasBf16() {
  static const bool has = HasAvx512() && Bit(Leaf(7, 1).eax, 5);
  return has;
}

uint32_t UsedCpuFeatures() {
  const xnn_hardware_config& config = *xnn_init_hardware_config();
  return BitIf(config.use_x86_sse4_1, CpuFeature::kSse4) | BitIf(config.use_x86_avx, CpuFeature::kAvx) |
         BitIf(config.use_x86_avx2, CpuFeature::kAvx2) | BitIf(config.use_x86_avx512f, CpuFeature::kAvx512) |
         BitIf(config.use_x86_avxvnni || config.use_x86_avx512vnni, CpuFeature::kVnni);
}

}  // namespace preheat

const xnn_hardware_config* xnn_init_hardware_config() {
  static const xnn_hardware_config config = preheat::Probe();
  return &config;
}
#endif

#if !PREHEAT_ARM  // See arm/hardware.cc.
namespace preheat {

Status CheckCpu() {
  return xnn_init_hardware_config() != nullptr ? Ok()
                                               : Failure(Code::kUnsupported, "XNNPACK does not support this CPU");
}

uint64_t InstructionSets() { return CheckCpu().ok() ? xnn_init_hardware_config()->arch_flags : 0; }

#if !defined(__x86_64__)
uint32_t UsedCpuFeatures() { return 0; }
#endif

}  // namespace preheat
#endif
