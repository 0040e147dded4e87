// x86-64 does without cpuinfo. That library reads /proc and /sys and executes dozens of CPUIDs, each a trap in a
// virtual machine, which doubles the time of a warm load. Three CPUIDs tell all that is needed.
#if defined(__x86_64__)
#include <cpuid.h>

#include "kernels/cpu/features/cpu_features.h"

namespace preheat {
namespace {

struct Leaf {
  Leaf(unsigned leaf, unsigned subleaf) { __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx); }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

template <typename... Indices>
constexpr bool AllSet(uint32_t word, Indices... indices) {
  return ((word >> indices & 1) && ...);
}

// The mask of the register state that the operating system saves.
uint32_t SavedState() {
  uint32_t low = 0;
  uint32_t high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

}  // namespace

// AMX is left out: no microkernel uses it, and asking for it enlarges the signal frames of the whole process.
CpuFeatures DetectCpuFeatures() {
  const Leaf basic(1, 0);
  if (!AllSet(basic.ecx, /*SSSE3*/ 9, /*SSE4.1*/ 19)) return isa::kX86;
  if (!AllSet(basic.ecx, /*OSXSAVE*/ 27, /*AVX*/ 28) || !AllSet(SavedState(), 1, 2)) return isa::kSse4;
  const Leaf extended(7, 0);  // Every CPU with AVX has the leaves up to 13.
  if (!AllSet(basic.ecx, /*FMA*/ 12, /*F16C*/ 29) || !AllSet(extended.ebx, /*AVX2*/ 5)) return isa::kAvx;
  const uint32_t newer = extended.eax >= 1 ? Leaf(7, 1).eax : 0;
  CpuFeatures found = AllSet(newer, 4) ? isa::kAvxVnni : isa::kAvx2;
  if (!AllSet(extended.ebx, /*F*/ 16, /*DQ*/ 17, /*BW*/ 30, /*VL*/ 31) || !AllSet(SavedState(), 5, 6, 7)) return found;
  found = found | isa::kAvx512;
  if (AllSet(extended.ecx, 1)) found = found | isa::kAvx512Vbmi;
  if (AllSet(extended.ecx, 11)) found = found | isa::kAvx512Vnni;
  return AllSet(newer, 5) ? found | isa::kAvx512Bf16 : found;
}

}  // namespace preheat
#endif
