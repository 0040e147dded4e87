// The system tells which instructions all cores have, so nothing here depends on the core that asks.
#include "kernels/cpu/features/hardware.h"

#if PREHEAT_ARM
#include "kernels/cpu/features/cpu_features.h"

#if defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace preheat {
namespace {

struct Instructions {
  bool neon = true;
  bool half_conversions = false;  // Optional only in 32-bit code, and so never set in 64-bit code.
  bool dot_product = false;
  bool i8mm = false;
  bool half_arithmetic = false;
};

#if defined(__APPLE__)
bool SystemHas(const char* name) {
  int value = 0;
  size_t bytes = sizeof(value);
  return sysctlbyname(name, &value, &bytes, nullptr, 0) == 0 && value != 0;
}

Instructions AskSystem() {
  return {true, false, SystemHas("hw.optional.arm.FEAT_DotProd"), SystemHas("hw.optional.arm.FEAT_I8MM"),
          SystemHas("hw.optional.arm.FEAT_FP16")};
}
#elif defined(__linux__)
// By number, since older headers lack the names.
bool Capability(unsigned word, int bit) { return (getauxval(word) >> bit & 1) != 0; }

Instructions AskSystem() {
#if defined(__aarch64__)
  // ASIMDDP, I8MM and ASIMDHP.
  return {true, false, Capability(AT_HWCAP, 20), Capability(AT_HWCAP2, 13), Capability(AT_HWCAP, 10)};
#else
  return {Capability(AT_HWCAP, 12), Capability(AT_HWCAP, 16), Capability(AT_HWCAP, 24)};  // NEON, VFPv4 and ASIMDDP.
#endif
}
#else
Instructions AskSystem() { return {}; }
#endif

const Instructions& Usable() {
  static const Instructions usable = [] {
    Instructions found = AskSystem();
    found.half_conversions = IsAllowed(CpuFeature::kFp16) && found.half_conversions;
    found.half_arithmetic = IsAllowed(CpuFeature::kFp16) && found.half_arithmetic;
    found.dot_product = IsAllowed(CpuFeature::kDotProduct) && found.dot_product;
    found.i8mm = IsAllowed(CpuFeature::kI8mm) && found.dot_product && found.i8mm;
    return found;
  }();
  return usable;
}

}  // namespace

bool HasHalfConversions() { return Usable().half_conversions; }
bool HasHalfArithmetic() { return Usable().half_arithmetic; }
bool HasDotProduct() { return Usable().dot_product; }
bool HasI8mm() { return Usable().i8mm; }

uint32_t UsedCpuFeatures() {
  return BitIf(HasHalfConversions() || HasHalfArithmetic(), CpuFeature::kFp16) |
         BitIf(HasDotProduct(), CpuFeature::kDotProduct) | BitIf(HasI8mm(), CpuFeature::kI8mm);
}

Status CheckCpu() { return Usable().neon ? Ok() : Failure(Code::kUnsupported, "this CPU has no NEON"); }

// The word size keeps these apart from each other and from XNNPACK's flags for other architectures.
uint64_t InstructionSets() { return uint64_t{sizeof(void*)} << 32 | UsedCpuFeatures() | (Usable().neon ? 1 : 0); }

}  // namespace preheat
#endif
