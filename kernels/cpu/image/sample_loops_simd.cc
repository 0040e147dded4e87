// The taps of many places are found in vectors across the places, and then blended in vectors across the channels.
#include "kernels/cpu/image/sample_loops.h"
#include "kernels/cpu/simd/baseline.h"
#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/native.h"
#include "kernels/cpu/simd/vector_math.h"

namespace preheat {
namespace {

using V = Native::Vector;
using Ints = Native::Ints;
using Math = VectorMath<Native>;
constexpr int64_t kLanes = Native::kLanes;
constexpr int64_t kCapacity = SampledPlaces::kCapacity;

constexpr int kMaxTaps = 16;

// An offset in the padding is negative, and stays so when those of the other axes are added.
constexpr int32_t kOutside = -SampledPlaces::kMaxExtent;

// One tap of every place.
struct alignas(kAlignment) Tap {
  int32_t offsets[kCapacity];
  float weights[kCapacity];
};

// Brings positions into [0, size - 1], unless the padding is zeros. NaN goes to the start of an image's axis, and to
// the end of a volume's.
[[gnu::always_inline]] inline V Pad(const GridSampleAttributes& sample, V position, float size, bool volume) {
  if (sample.padding == GridPadding::kZeros) return position;
  if (sample.padding == GridPadding::kReflection) {
    const float low = sample.align_corners != 0 ? 0 : -0.5F;
    const float period = 2 * (sample.align_corners != 0 ? size - 1 : size);
    const V distance = Math::Abs(position - low);
    position = low + Math::Abs(Native::MultiplyAdd(Math::Round(distance / period), Math::Of(-period), distance));
  }
  return Math::IsNan(position) ? Math::Of(volume ? size - 1 : 0) : Math::Clamp(position, 0, size - 1);
}

// Keys' cubic, for the two taps that are within one pixel and for the two beyond.
V CubicWeight(V distance, bool is_near) {
  constexpr float kSharpness = -0.75F;
  const V x = Math::Abs(distance);
  return is_near ? ((kSharpness + 2) * x - (kSharpness + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * kSharpness;
}

template <int kTaps>
[[gnu::noinline]] void FindTaps(const SampledPlaces& places, int64_t axis, Tap* taps) {
  const GridSampleAttributes sample = places.sample;
  const auto size = static_cast<float>(places.sizes[axis]);
  const int32_t stride = places.strides[axis];
  const bool volume = places.rank == 3;
  const float* coordinates = places.coordinates + axis * places.coordinate_stride;
  const float half_span = (sample.align_corners != 0 ? size - 1 : size) / 2;
  const float inset = sample.align_corners != 0 ? 0 : 0.5F;
  for (int64_t i = 0, count = places.count; i < count; i += kLanes) {
    V center = (Native::Load(coordinates + i) + 1) * half_span - inset;
    if (kTaps != 4) center = Pad(sample, center, size, volume);
    const V base = kTaps == 1 ? Math::Round(center) : Math::Floor(center);
#pragma GCC unroll 2
    for (int t = 0; t < kTaps; ++t) {
      const auto shift = static_cast<float>(kTaps == 4 ? t - 1 : t);
      const V distance = center - base - shift;
      const V position = kTaps == 4 ? Pad(sample, base + shift, size, volume) : base + shift;
      const Ints inside = (position >= 0) & (position < size);
      const Ints offset = __builtin_convertvector(inside ? position : V{}, Ints) * stride;
      StoreVector(taps[t].offsets + i, inside ? offset : Ints{} + kOutside);
      V weight = kTaps == 4 ? CubicWeight(distance, t == 1 || t == 2) : 1 - Math::Abs(distance);
      if (kTaps == 1) weight = Math::Of(1);
      Native::Store(taps[t].weights + i, weight);
    }
  }
}

// PyTorch multiplies the zero padding by its weight, which matters if that is NaN, except in trilinear sampling.
void Combine(const Tap& a, const Tap& b, int64_t count, bool skips_padding, Tap& to) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Ints offset = LoadVector<Ints>(a.offsets + i) + LoadVector<Ints>(b.offsets + i);
    const V weight = Native::Load(a.weights + i) * Native::Load(b.weights + i);
    StoreVector(to.offsets + i, offset);
    Native::Store(to.weights + i, offset < (skips_padding ? 0 : INT32_MIN) ? V{} : weight);
  }
}

constexpr int64_t kChannelsAtOnce = 128;
constexpr float kZeros[kChannelsAtOnce] = {};

// Blends some channels, from `first` on. A kTaps of 0 stands for any number of taps. With kFew, one vector holds all
// the channels.
template <bool kFew, int kTaps, bool kPads = true>
[[gnu::noinline]] void Blend(const SampledPlaces& all, const Tap* taps, int tap_count, int64_t first,
                             int64_t channels) {
  using Isa = std::conditional_t<kFew, Baseline, Native>;
  const float* image = all.image + first;
  const int64_t count = all.count;
  const int64_t out_stride = all.out_stride;
  const int total = kTaps != 0 ? kTaps : tap_count;
  float* out = all.out + first;
  // A store may run into later places if they are adjacent.
  const int64_t step = out_stride == channels ? channels : 0;
  int64_t room = (count - 1) * step + channels;
  for (int64_t place = 0; place < count; ++place, out += out_stride, room -= step) {
    const float* sources[kTaps != 0 ? kTaps : kMaxTaps];
    typename Isa::Vector weights[kTaps != 0 ? kTaps : kMaxTaps];
    const auto note = [&](int t) {
      const int32_t offset = taps[t].offsets[place];
      sources[t] = kPads && offset < 0 ? kZeros : image + offset;
      weights[t] = Isa::Splat(taps[t].weights[place]);
    };
    note(0);
#pragma GCC unroll 3
    for (int t = 1; t < total; ++t) note(t);
    for (int64_t channel = 0; kFew ? channel == 0 : channel < channels; channel += Isa::kLanes) {
      auto sum = Isa::Load(sources[0] + channel) * weights[0];
#pragma GCC unroll 3
      for (int t = 1; t < total; ++t) sum = Isa::MultiplyAdd(Isa::Load(sources[t] + channel), weights[t], sum);
      StoreWithin<Isa>(out + channel, sum, channels - channel, room - channel);
    }
  }
}

// Whether any of four taps may lie in the padding. The first and the last are at opposite corners.
bool ReachesPadding(const Tap* taps, int64_t count) {
  Ints signs = {};
  for (int64_t i = 0; i < count; i += kLanes) {
    signs |= LoadVector<Ints>(taps[0].offsets + i) | LoadVector<Ints>(taps[3].offsets + i);
  }
  return Native::Sum(signs < 0 ? Math::Of(1) : V{}) != 0;
}

void PickFromPlanes(const SampledPlaces& all, const Tap& tap) {
  const SampledPlaces places = all;
  for (int64_t place = 0; place < places.count; ++place) {
    const bool is_inside = tap.offsets[place] >= 0;
    const float* pixel = is_inside ? places.image + tap.offsets[place] : kZeros;
    const int64_t stride = is_inside ? places.channel_stride : 0;
    float* out = places.out + place * places.out_stride;
    if (places.channels == 3) {
      PREHEAT_UNROLL
      for (int64_t channel = 0; channel < 3; ++channel) out[channel] = pixel[channel * stride];
    } else {
      for (int64_t channel = 0; channel < places.channels; ++channel) out[channel] = pixel[channel * stride];
    }
  }
}

void Sample(const SampledPlaces& places) {
  const GridInterpolation mode = places.sample.interpolation;
  const int each = mode == GridInterpolation::kNearest ? 1 : mode == GridInterpolation::kLinear ? 2 : 4;
  const auto find = each == 1 ? FindTaps<1> : each == 2 ? FindTaps<2> : FindTaps<4>;
  Tap taps[kMaxTaps];
  int count = each;
  find(places, 0, taps);
  for (int64_t axis = 1; axis < places.rank; ++axis, count *= each) {
    Tap next[4];
    find(places, axis, next);
    for (int i = each - 1; i >= 0; --i) {
      for (int j = 0; j < count; ++j) Combine(taps[j], next[i], places.count, places.rank == 3, taps[i * count + j]);
    }
  }
  if (places.channel_stride != 1 && places.channels > 1) return PickFromPlanes(places, taps[0]);
  for (int64_t first = 0; first < places.channels; first += kChannelsAtOnce) {
    const int64_t channels = Least(kChannelsAtOnce, places.channels - first);
    const bool are_few = channels <= Baseline::kLanes;
    auto blend = are_few ? Blend<true, 0> : Blend<false, 0>;
    if (count == 4 && each == 2) {
      blend = !are_few ? Blend<false, 4> : ReachesPadding(taps, places.count) ? Blend<true, 4> : Blend<true, 4, false>;
    }
    blend(places, taps, count, first, channels);
  }
}

}  // namespace

const SampleLoops SampleLoops::PREHEAT_NATIVE = {Sample};

}  // namespace preheat
