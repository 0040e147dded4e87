// What a Plan is prepared for: the CPU that is running, or a firmware's core.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "prepare/graph/graph.h"
#include "support/progress.h"

namespace preheat {

using PassFunction = Error (*)(Graph& graph, Method& method);

// For each kind of node that has been timed, which of its forms won.
using TunedForms = std::map<std::string, size_t>;

// For a pass that takes long.
struct PassContext {
  const Progress& progress;
  TunedForms& tuned_forms;
};

using TargetPass = Error (*)(Graph& graph, Method& method, const PassContext& context);

template <PassFunction Run>
Error WithoutContext(Graph& graph, Method& method, const PassContext& /*context*/) {
  return Run(graph, method);
}

// What is done only if the user asks for it.
enum class Request : uint8_t { kHalfPrecision, kInt8Weights, kTuning };

// All that preparing knows of a family of fast kernels, so that a program links only the families that it names.
struct Target {
  const char* name;  // As a Plan records it: empty for the host.
  // Firmware has one thread, and keeps its inputs in buffers of its own.
  bool is_firmware;
  KernelList (*kernels)();
  const Kernel* only_copy;  // See ScheduleOptions.

  // The passes that bring in those kernels. Null where the family has none.
  TargetPass select_kernels;
  TargetPass recognize_rotations = nullptr;
  TargetPass fuse_dynamic_quantization = nullptr;
  TargetPass merge_projections = nullptr;
  TargetPass fuse_strips = nullptr;
  TargetPass quantize_weights = nullptr;
  TargetPass use_half_arithmetic = nullptr;
  TargetPass tune_kernels = nullptr;
};

const Target& HostTarget();

Span<const Target> FirmwareTargets();

// The error lists the known names.
Expected<const Target*> FindFirmwareTarget(std::string_view name);

}  // namespace preheat
