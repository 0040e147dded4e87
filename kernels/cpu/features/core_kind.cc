#include "kernels/cpu/features/core_kind.h"

namespace preheat {
namespace {

// Asking the system takes up to a microsecond, and so does the shortest call of a microkernel.
constexpr uint32_t kCallsPerReading = 256;

struct Reading {
  uint32_t calls_left;
  CoreKind kind;
};
thread_local Reading reading{0, CoreKind::kOther};

}  // namespace

CoreKind KindOfCore(uint32_t midr) {
  const uint32_t variant = midr >> 20 & 0xF;
  switch ((midr >> 24) << 12 | (midr >> 4 & 0xFFF)) {  // The implementer and the part.
    case 0x41'C05:                                     // Cortex-A5
    case 0x41'C07:                                     // Cortex-A7
    case 0x51'04D:                                     // Krait
    case 0x51'06F:
      return CoreKind::kCortexA7;
    case 0x41'D03:  // Cortex-A53
    case 0x51'801:  // Kryo 2xx Silver
    case 0x51'803:  // Kryo 385 Silver, a first Cortex-A55
      return CoreKind::kCortexA53;
    case 0x41'D05:  // Cortex-A55, whose first revision issues loads as the A53 does
      return variant == 0 ? CoreKind::kCortexA53 : CoreKind::kCortexA55;
    case 0x41'D01:  // Cortex-A32
    case 0x41'D04:  // Cortex-A35
    case 0x51'805:  // Kryo 4xx and 5xx Silver
      return CoreKind::kCortexA55;
    case 0x41'D09:  // Cortex-A73
    case 0x51'800:  // Kryo 2xx Gold
      return CoreKind::kCortexA73;
    case 0x41'D07:  // Cortex-A57
    case 0x41'D08:  // Cortex-A72
    case 0x41'D0A:  // Cortex-A75
    case 0x41'D0B:  // Cortex-A76
    case 0x41'D0C:  // Neoverse N1
    case 0x41'D0D:  // Cortex-A77
    case 0x41'D0E:  // Cortex-A76AE
    case 0x51'802:  // Kryo 385 Gold
    case 0x51'804:  // Kryo 4xx Gold
    case 0x53'002:  // Exynos M3 to M5
    case 0x53'003:
    case 0x53'004:
      return CoreKind::kCortexA75;
    default:
      return CoreKind::kOther;
  }
}

CoreKind CurrentCoreKind() {
  Reading& last = reading;
  if (last.calls_left == 0) last = {kCallsPerReading, KindOfCore(ReadCurrentMidr())};
  --last.calls_left;
  return last.kind;
}

void PretendCoreKind(CoreKind kind) { reading = {UINT32_MAX, kind}; }

}  // namespace preheat
