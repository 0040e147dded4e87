#include "kernels/cpu/gemm/selected_types.h"
#include "kernels/cpu/isa/make_conv_loops.h"
#include "kernels/cpu/simd/native.h"

namespace preheat {

const F32ConvLoops F32ConvLoops::PREHEAT_NATIVE = {MakeConvLoops<Native, kHasAny<MicrokernelType::kWideDepthwise>>()};
const F32WinogradSet F32WinogradSet::PREHEAT_NATIVE = {MakeWinogradSet<Native>()};

}  // namespace preheat
