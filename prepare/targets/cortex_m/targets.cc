#include "kernels/cortex_m/list.h"
#include "prepare/targets/cortex_m/fuse_int8_matmul.h"
#include "prepare/targets/cortex_m/select_kernels.h"
#include "prepare/targets/target.h"

namespace preheat {
namespace {

constexpr Pass kQuantizePasses[] = {{"fuse_int8_matmul", WithoutContext<FuseInt8MatMul>}};

template <Error (*kSelect)(Graph&, Method&)>
constexpr Pass kFirmwarePasses[] = {{"select_kernels", WithoutContext<kSelect>}};

template <Error (*kSelect)(Graph&, Method&)>
constexpr Target CortexM(const char* name) {
  return {name,          isa::kAny,    /*is_firmware=*/true,
          CortexKernels, &kCortexCopy, {{}, kQuantizePasses, kFirmwarePasses<kSelect>}};
}

// No packing depends on whether there is an FPU.
constexpr Target kFirmwareTargets[] = {
    CortexM<SelectScalarKernels>("cortex-m0plus"), CortexM<SelectScalarKernels>("cortex-m3"),
    CortexM<SelectSimd32Kernels>("cortex-m4"),     CortexM<SelectSimd32Kernels>("cortex-m7"),
    CortexM<SelectSimd32Kernels>("cortex-m33"),    CortexM<SelectHeliumKernels>("cortex-m55"),
    CortexM<SelectHeliumKernels>("cortex-m85"),
};

}  // namespace

Span<const Target> FirmwareTargets() { return kFirmwareTargets; }

Expected<const Target*> FindFirmwareTarget(std::string_view name) {
  std::string names;
  for (const Target& target : kFirmwareTargets) {
    if (name == target.name) return &target;
    names.append(names.empty() ? "" : ", ").append(target.name);
  }
  return BadArgument("there is no firmware target {}; the names are {}", Quote(name), names);
}

}  // namespace preheat
