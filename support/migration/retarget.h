// Chooses, for one instruction of a Plan from any CPU, the microkernel that runs it on a given CPU.
//
// An instruction keeps the layout of its weights if that CPU reads it at no less than half the peak rate of its best
// microkernel. Otherwise it gets the layout that preparing for that CPU would choose.
#pragma once

#include <string_view>
#include <vector>

#include "kernels/cpu/features/cpu_features.h"
#include "kernels/cpu/gemm/selected_types.h"
#include "runtime/kernel.h"
#include "support/migration/repack.h"

namespace preheat {

struct Retargeting {
  // An input whose layout changes.
  struct Weight {
    size_t input;
    Repacking repacking;  // It applies if the input is a constant.
    // If a pack kernel makes the input during the call, these are the new first words of that kernel's attributes.
    std::vector<int64_t> pack_words;
  };

  std::string_view kernel;
  std::vector<int64_t> words;
  std::vector<Weight> weights;
};

// Returns nothing if the call can stay as it is. Its shape rule need not have passed. Attributes that are malformed
// give nothing too, since that rule refuses them before the kernel runs.
std::optional<Retargeting> Retarget(const Call& call, CpuFeatures cpu);

// Returns the type of the microkernels that a kernel needs. Every build has those for f32.
MicrokernelType MicrokernelTypeOf(std::string_view kernel);

// Returns the kernel that takes this one's place on a CPU without its half arithmetic, or else the name itself.
std::string_view KernelWithoutHalfArithmetic(std::string_view kernel);

}  // namespace preheat
