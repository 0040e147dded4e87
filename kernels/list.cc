#include "kernels/list.h"

#include <array>

#include "kernels/common/selection.h"
#include "kernels/cortex_m/list.h"
#include "kernels/cpu/features/cpu_features.h"
#include "kernels/cpu/list.h"

namespace preheat {

#if defined(PREHEAT_SELECTED_KERNELS)
KernelList FastKernels() { return SelectedKernels(); }
#else
KernelList FastKernels() {
  static constexpr auto kAll = [] {
    std::array<const Kernel*, std::size(kCpuKernels) + std::size(kCortexKernels)> all{};
    size_t count = 0;
    for (const Kernel* kernel : kCpuKernels) all[count++] = kernel;
    for (const Kernel* kernel : kCortexKernels) all[count++] = kernel;
    return all;
  }();
  return kAll;
}
#endif

uint64_t KernelFingerprint() { return HostCpuFeatures().bits; }

}  // namespace preheat
