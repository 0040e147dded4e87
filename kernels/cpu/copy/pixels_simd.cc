#include "kernels/cpu/copy/pixels.h"
#include "kernels/cpu/simd/native.h"

namespace preheat {
namespace {

// The wrappers have no vectors of bytes. The compiler is told to vectorize these loops, which gives the structured
// loads and stores of Arm, and shuffles on x86.
#if defined(__GNUC__) && !defined(__clang__)
#define PREHEAT_VECTORIZED [[gnu::optimize("tree-vectorize", "vect-cost-model=dynamic")]]
#else
#define PREHEAT_VECTORIZED
#endif

template <int kChannels>
PREHEAT_VECTORIZED void Extract(const uint8_t* __restrict channel, uint8_t* __restrict plane, int64_t pixels) {
  for (int64_t i = 0; i < pixels; ++i) plane[i] = channel[i * kChannels];
}

template <int kChannels>
PREHEAT_VECTORIZED void Interleave(const uint8_t* __restrict planes, int64_t plane_stride, uint8_t* __restrict to,
                                   int64_t pixels) {
  for (int64_t i = 0; i < pixels; ++i) {
    to[i * kChannels] = planes[i];
    to[i * kChannels + 1] = planes[i + plane_stride];
    if constexpr (kChannels > 2) to[i * kChannels + 2] = planes[i + 2 * plane_stride];
    if constexpr (kChannels > 3) to[i * kChannels + 3] = planes[i + 3 * plane_stride];
  }
}

}  // namespace

const PixelLoops PixelLoops::PREHEAT_NATIVE = {{Extract<2>, Extract<3>, Extract<4>},
                                               {Interleave<2>, Interleave<3>, Interleave<4>}};

}  // namespace preheat
