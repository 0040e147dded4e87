#pragma once

#include "kernels/cpu/conv/depthwise_loops.h"
#include "kernels/cpu/conv/winograd_loops.h"
#include "kernels/cpu/elementwise/f16_activations.h"

namespace preheat {

// Compiles the loops of ConvLoops for one of the wrappers in simd/.
template <typename Isa, bool kUnrollsWide = true>
constexpr ConvLoops<typename Isa::Element> MakeConvLoops() {
  return {StoreSums<Isa>, DepthwiseLoops<Isa, kUnrollsWide>::Convolve};
}

template <typename Isa>
constexpr WinogradSet<typename Isa::Element> MakeWinogradSet() {
  return {{{WinogradLoops<Isa, 1, 4>::All(), WinogradLoops<Isa, 1, 6>::All()},
           {WinogradLoops<Isa, 4, 4>::All(), WinogradLoops<Isa, 6, 6>::All()}}};
}

template <typename Isa>
constexpr F16Loops MakeF16Loops() {
  return {MakeConvLoops<Isa>(), MakeWinogradSet<Isa>(), F16Activations<Isa>::Apply};
}

}  // namespace preheat
