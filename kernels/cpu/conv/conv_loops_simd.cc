#include "kernels/cpu/isa/make_conv_loops.h"
#include "kernels/cpu/simd/native.h"

namespace preheat {

const F32ConvLoops F32ConvLoops::PREHEAT_NATIVE = {MakeConvLoops<Native>()};

}  // namespace preheat
