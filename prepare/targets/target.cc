#include "prepare/targets/target.h"

#include "kernels/cortex_m/list.h"
#include "prepare/targets/cortex_m/select_kernels.h"

namespace preheat {
namespace {

template <PassFunction Select>
constexpr Target Cortex(const char* name) {
  return {name, true, CortexKernels, &kCortexCopy, WithoutContext<Select>};
}

// No packing depends on whether there is an FPU.
constexpr Target kFirmwareTargets[] = {
    Cortex<SelectScalarKernels>("cortex-m3"),  Cortex<SelectSimd32Kernels>("cortex-m4"),
    Cortex<SelectSimd32Kernels>("cortex-m7"),  Cortex<SelectSimd32Kernels>("cortex-m33"),
    Cortex<SelectHeliumKernels>("cortex-m55"),
};

}  // namespace

Span<const Target> FirmwareTargets() { return kFirmwareTargets; }

Expected<const Target*> FindFirmwareTarget(std::string_view name) {
  std::string names = "host";
  for (const Target& target : kFirmwareTargets) {
    if (name == target.name) return &target;
    names += std::string(", ") + target.name;
  }
  return BadArgument("there is no target {}; the names are {}", Quote(name), names);
}

}  // namespace preheat
