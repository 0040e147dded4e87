#include "kernels/cpu/image/resize_loops.h"
#include "kernels/cpu/simd/baseline.h"
#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/native.h"
#include "kernels/cpu/simd/vector_math.h"

namespace preheat {
namespace {

// A kTaps of 0 stands for any number. A store may run into later pixels, as far as there is `room`.
template <typename Isa, int kTaps>
[[gnu::always_inline]] inline void BlendPixel(const float* first, const ColumnTaps& taps, int64_t channels,
                                              int64_t room, float* to) {
  const float* all_weights = taps.weights;
  typename Isa::Vector weights[kTaps + 1];
  PREHEAT_UNROLL
  for (int t = 0; t < kTaps; ++t) weights[t] = Isa::Splat(all_weights[t]);
  int64_t channel = 0;
  do {
    const auto at = [&](int64_t t) { return Isa::Load(first + t * channels + channel); };
    auto sum = Isa::Splat(-0.0F);  // A single tap then gives its input exactly.
    if constexpr (kTaps == 0) {
      for (int64_t t = 0; t < taps.count; ++t) sum = Isa::MultiplyAdd(at(t), Isa::Splat(all_weights[t]), sum);
    } else {
      sum = at(0) * weights[0];
      PREHEAT_UNROLL
      for (int t = 1; t < kTaps; ++t) sum = Isa::MultiplyAdd(at(t), weights[t], sum);
    }
    StoreWithin<Isa>(to + channel, sum, channels - channel, room - channel);
    channel += Isa::kLanes;
  } while (channel < channels);
}

template <typename Isa>
void BlendColumnsWith(const float* row, const ColumnTaps* all, int64_t pixels, int64_t channels, float* to) {
  for (int64_t room = pixels * channels; room > 0; room -= channels, to += channels, ++all) {
    const ColumnTaps taps = *all;
    const float* first = row + taps.offset;
    taps.count == 2   ? BlendPixel<Isa, 2>(first, taps, channels, room, to)
    : taps.count == 4 ? BlendPixel<Isa, 4>(first, taps, channels, room, to)
                      : BlendPixel<Isa, 0>(first, taps, channels, room, to);
  }
}

void BlendColumns(const float* row, const ColumnTaps* taps, int64_t pixels, int64_t channels, float* to) {
  if (channels <= Baseline::kLanes) return BlendColumnsWith<Baseline>(row, taps, pixels, channels, to);
  BlendColumnsWith<Native>(row, taps, pixels, channels, to);
}

template <int kCount>
[[gnu::flatten]] void BlendRowsOf(const float* const* all_rows, const float* all_weights, int64_t length, float* to) {
  const float* rows[kCount];
  Native::Vector weights[kCount];
  PREHEAT_UNROLL
  for (int i = 0; i < kCount; ++i) {
    rows[i] = all_rows[i];
    weights[i] = Native::Splat(all_weights[i]);
  }
  VectorMath<Native>::Fill(to, length, [&](auto at) {
    Native::Vector sum = at(rows[0]) * weights[0];
    PREHEAT_UNROLL
    for (int i = 1; i < kCount; ++i) sum = Native::MultiplyAdd(at(rows[i]), weights[i], sum);
    return sum;
  });
}

void BlendRows(const float* const* rows, const float* weights, int64_t count, int64_t length, float* to) {
  const auto blend = count == 2   ? BlendRowsOf<2>
                     : count == 4 ? BlendRowsOf<4>
                     : count == 3 ? BlendRowsOf<3>
                                  : BlendRowsOf<1>;
  blend(rows, weights, length, to);
}

}  // namespace

const ResizeLoops ResizeLoops::PREHEAT_NATIVE = {BlendColumns, BlendRows};

}  // namespace preheat
