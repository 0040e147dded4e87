#pragma once

#include "kernels/cpu/conv/depthwise_loops.h"
#include "kernels/cpu/conv/winograd_loops.h"
#include "kernels/cpu/elementwise/f16_activations.h"

namespace preheat {

// Compiles the loops of ConvLoops for one of the wrappers in simd/.
template <typename Isa>
constexpr ConvLoops<typename Isa::Element> MakeConvLoops() {
  return {StoreSums<Isa>,
          DepthwiseLoops<Isa>::Convolve,
          {{WinogradLoops<Isa, 1, 4>::All(), WinogradLoops<Isa, 1, 6>::All()},
           {WinogradLoops<Isa, 4, 4>::All(), WinogradLoops<Isa, 6, 6>::All()}}};
}

template <typename Isa>
constexpr F16Loops MakeF16Loops() {
  return {MakeConvLoops<Isa>(), F16Activations<Isa>::Apply};
}

}  // namespace preheat
