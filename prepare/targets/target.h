// What a Plan is prepared for: the CPU that is running, another application processor, or a firmware's core.
#pragma once

#include <string_view>

#include "prepare/passes/pass.h"

namespace preheat {

// All that preparing knows of a CPU and its kernels, so that a program links only the kernels of the targets it names.
struct Target {
  const char* name;  // As a Plan records it: empty for the host.
  CpuFeatures cpu;
  bool is_firmware;  // Firmware has one thread, and keeps its inputs in buffers of its own.
  KernelList (*kernels)();
  const Kernel* only_copy;  // See ScheduleOptions.
  TargetPasses passes;
};

// These are defined in cpu/targets.cc.
const Target& HostTarget();
Span<const Target> ArmTargets();

// These are defined in cortex_m/targets.cc. The error lists the known names.
Span<const Target> FirmwareTargets();
Expected<const Target*> FindFirmwareTarget(std::string_view name);

// Finds an Arm or a firmware target. The error lists the known names.
Expected<const Target*> FindTarget(std::string_view name);

}  // namespace preheat
