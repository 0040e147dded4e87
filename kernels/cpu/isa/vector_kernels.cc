#include "kernels/cpu/isa/vector_kernels.h"

#include "kernels/cpu/features/cpu_features.h"
#include "kernels/cpu/gemm/selected_types.h"
#include "kernels/cpu/isa/own_microkernels.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {

const LayerLoops& HostLayerLoops() { return HostLoops<LayerLoops>(); }

const VectorKernels& HostVectorKernels() { return HostLoops<VectorKernels>(); }

const F16Kernels* HostF16Kernels() {
  if constexpr (IsSelected(MicrokernelType::kHalf)) {
#if defined(__aarch64__)
    if (HostCpuFeatures().Has(isa::kFp16)) return &kNeonF16Kernels;
#endif
  }
  return nullptr;
}

}  // namespace preheat
