#include "kernels/cpu/image/pool_loops.h"
#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/native.h"
#include "kernels/cpu/simd/vector_math.h"

namespace preheat {
namespace {

using V = Native::Vector;
using Ints = Native::Ints;
using Math = VectorMath<Native>;
constexpr int64_t kLanes = Native::kLanes;

// Works on kVectors vectors of channels, from `channel` on. The last may be partial if it is the only one.
template <int kVectors>
[[gnu::always_inline]] inline void FindInWindow(const IndexedWindows& windows, int64_t window, int64_t channel) {
  const FoldRegion& region = windows.first;
  const int32_t* strides = windows.position_strides;
  V best[kVectors];
  Ints places[kVectors] = {};
  PREHEAT_UNROLL
  for (V& value : best) value = Math::Of(-Math::kInfinity);
  const float* corner = static_cast<const float*>(region.first) + window * windows.step + channel;
  for (int64_t i = 0; i < region.counts[0]; ++i) {
    for (int64_t j = 0; j < region.counts[1]; ++j) {
      const float* pixel = corner + i * region.strides[0] + j * region.strides[1];
      for (int64_t k = 0; k < region.counts[2]; ++k, pixel += region.strides[2]) {
        const Ints place = Ints{} + static_cast<int32_t>(i * strides[0] + j * strides[1] + k * strides[2]);
        PREHEAT_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const V x = Native::Load(pixel + v * kLanes);
          const Ints wins = (x > best[v]) | Math::IsNan(x);
          best[v] = wins ? x : best[v];
          places[v] = wins ? place : places[v];
        }
      }
    }
  }
  const int64_t left = windows.channels - channel;
  const int64_t position = windows.position + window * windows.position_step;
  float* maxima = windows.maxima + window * windows.maxima_step + channel;
  int64_t* indices = windows.indices + window * windows.indices_step + channel;
  int32_t found[kVectors * kLanes];
  PREHEAT_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    StoreWithin<Native>(maxima + v * kLanes, best[v], left, left);
    StoreVector(found + v * kLanes, places[v]);
  }
  if (left >= kVectors * kLanes) {  // A fixed count, which compilers vectorize.
    for (int64_t i = 0; i < kVectors * kLanes; ++i) indices[i] = position + found[i];
  } else {
    for (int64_t i = 0; i < left; ++i) indices[i] = position + found[i];
  }
}

void FindMaxima(const IndexedWindows& windows) {
  for (int64_t window = 0; window < windows.count; ++window) {
    int64_t channel = 0;
    for (; channel + 4 * kLanes <= windows.channels; channel += 4 * kLanes) FindInWindow<4>(windows, window, channel);
    for (; channel < windows.channels; channel += kLanes) FindInWindow<1>(windows, window, channel);
  }
}

}  // namespace

const PoolLoops PoolLoops::PREHEAT_NATIVE = {FindMaxima};

}  // namespace preheat
