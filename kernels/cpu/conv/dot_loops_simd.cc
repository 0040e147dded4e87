// Each pair of a pixel and a filter has a whole vector of sums, one for each channel. A tile has up to four filters, so
// that adding up their lanes at the end leaves the four results next to each other.
#include <utility>

#include "kernels/cpu/conv/dot_loops.h"
#include "kernels/cpu/simd/keep_in_register.h"
#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/native.h"
#include "kernels/cpu/simd/unroll.h"

namespace preheat {
namespace {

using Vector = Native::Vector;
using Ints = Native::Ints;
constexpr int kLanes = Native::kLanes;
using AllLanes = std::make_integer_sequence<int, kLanes>;

// The vectors of sums that fit in the registers.
#if defined(__aarch64__)
constexpr int kMaxSums = 24;
#else
constexpr int kMaxSums = kLanes == 16 ? 24 : 12;
#endif

// Fills each four lanes from the same four of `a` and `b`, which are numbered from 0 to 7.
template <int kFirst, int kSecond, int kThird, int kFourth, int... kLane>
[[gnu::always_inline]] inline Vector Pick(Vector a, Vector b, std::integer_sequence<int, kLane...> /*lanes*/) {
  constexpr int kPicks[] = {kFirst, kSecond, kThird, kFourth};
  return __builtin_shufflevector(a, b, (kLane / 4 * 4 + kPicks[kLane % 4] % 4 + kPicks[kLane % 4] / 4 * kLanes)...);
}

// Each two lanes of the result hold the sums of the same two lanes of a and b.
[[gnu::always_inline]] inline Vector SumPairs(Vector a, Vector b) {
  return Pick<0, 4, 2, 6>(a, b, AllLanes{}) + Pick<1, 5, 3, 7>(a, b, AllLanes{});
}

// Each four lanes of the result hold the sums of the same four lanes of a, b, c and d.
[[gnu::always_inline]] inline Vector SumQuads(Vector a, Vector b, Vector c, Vector d) {
  const auto add_neighbours = [](Vector x, Vector y) __attribute__((always_inline)) {
#if defined(__aarch64__)
    return vpaddq_f32(x, y);
#else
    return Pick<0, 2, 4, 6>(x, y, AllLanes{}) + Pick<1, 3, 5, 7>(x, y, AllLanes{});
#endif
  };
  return add_neighbours(add_neighbours(a, b), add_neighbours(c, d));
}

// The channels that go into one vector of sums: those of one group, or of as many groups as a vector holds.
struct Slice {
  int64_t offset;  // In bytes, from each pointer.
  int64_t length;
  const float* weights;  // Those of the first filter.
  int64_t segment_stride;
};

template <int kPixels, int kFilters, bool kIsPartial>
[[gnu::always_inline]] inline void AddProducts(const std::byte* const (&pixels)[kPixels], int64_t offset,
                                               const float* const (&filters)[kFilters], int64_t term, Ints mask,
                                               Vector (&sums)[kPixels][kFilters]) {
  const auto load = [&](const void* from) __attribute__((always_inline)) {
    const Vector x = Native::Load(static_cast<const float*>(from));
    return kIsPartial ? reinterpret_cast<Vector>(reinterpret_cast<Ints>(x) & mask) : x;
  };
  // The fewer of the two kinds of operand stay in registers while the others pass.
  constexpr bool kHoldsPixels = kPixels < kFilters;
  constexpr int kHeld = kHoldsPixels ? kPixels : kFilters;
  Vector held[kHeld];
  PREHEAT_UNROLL
  for (int i = 0; i < kHeld; ++i) held[i] = kHoldsPixels ? load(pixels[i] + offset) : load(filters[i] + term);
  PREHEAT_UNROLL
  for (int j = 0; j < kPixels + kFilters - kHeld; ++j) {
    Vector passing = kHoldsPixels ? load(filters[j] + term) : load(pixels[j] + offset);
    if (kHeld > 1) KeepInRegister(passing);
    PREHEAT_UNROLL
    for (int i = 0; i < kHeld; ++i) {
      Vector& sum = kHoldsPixels ? sums[i][j] : sums[j][i];
      sum = Native::MultiplyAdd(passing, held[i], sum);
    }
  }
}

// Stores one vector for each pixel. It holds the sums of each quad of channels, or of each pair if a group is that
// small.
template <int kFilters>
[[gnu::noinline]] void Multiply(const DotArgs& args, const Slice& slice, float* to, int64_t to_stride) {
  constexpr int kPixels = kMaxSums / kFilters < 6 ? kMaxSums / kFilters : 6;
  const float* filters[kFilters];
  PREHEAT_UNROLL
  for (int f = 0; f < kFilters; ++f) filters[f] = slice.weights + f * args.filter_stride;
  const int64_t whole = slice.length & -kLanes;
  const Ints mask = LaneNumbers<Native>() < static_cast<int32_t>(slice.length - whole);
  for (int64_t first = 0; first < args.pixels; first += kPixels) {
    Vector sums[kPixels][kFilters];
    PREHEAT_UNROLL
    for (int i = 0; i < kPixels * kFilters; ++i) sums[i / kFilters][i % kFilters] = Native::Load(filters[i % kFilters]);
    const auto for_each_segment = [&](const auto& add) __attribute__((always_inline)) {
      const std::byte* const* pointers = args.pointers + first;
      const std::byte* const* const end = pointers + args.segments * kDotPixels;
      for (int64_t term = kDotWidth; pointers != end; pointers += kDotPixels, term += slice.segment_stride) {
        const std::byte* pixels[kPixels];
        PREHEAT_UNROLL
        for (int p = 0; p < kPixels; ++p) pixels[p] = pointers[p];
        add(pixels, term);
      }
    };
    constexpr int64_t kBytes = sizeof(float);
    if (whole == kLanes) {
      for_each_segment([&](const auto& pixels, int64_t term) __attribute__((always_inline)) {
        AddProducts<kPixels, kFilters, false>(pixels, slice.offset, filters, term, mask, sums);
      });
    } else if (whole != 0) {
      for_each_segment([&](const auto& pixels, int64_t term) __attribute__((always_inline)) {
        int64_t offset = slice.offset;
        do {
          AddProducts<kPixels, kFilters, false>(pixels, offset, filters, term, mask, sums);
          term += kLanes;
        } while ((offset += kLanes * kBytes) != slice.offset + whole * kBytes);
      });
    }
    if (whole != slice.length) {
      for_each_segment([&](const auto& pixels, int64_t term) __attribute__((always_inline)) {
        AddProducts<kPixels, kFilters, true>(pixels, slice.offset + whole * kBytes, filters, term + whole, mask, sums);
      });
    }
    const bool has_pairs = kFilters <= 2 && args.is_interleaved && args.channels == 2;
    PREHEAT_UNROLL
    for (int p = 0; p < kPixels; ++p, to += to_stride) {
      const Vector(&s)[kFilters] = sums[p];
      Native::Store(to, has_pairs ? SumPairs(s[0], s[1 % kFilters])
                                  : SumQuads(s[0], s[1 % kFilters], s[kFilters > 2 ? 2 : 0], s[3 % kFilters]));
    }
  }
}

// Adds up the quads of each of the groups in a vector, which has `lanes` of them, and stores their first sums.
void Scatter(const DotArgs& args, const float* quads, int64_t lanes, int64_t groups, float* to) {
  using Quad [[gnu::vector_size(16)]] = float;
  const auto each = [&](const auto& copy) __attribute__((always_inline)) {
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t pixel = 0; pixel < args.pixels; ++pixel)
        copy(quads + pixel * kLanes + group * lanes, to + pixel * args.sum_stride + group * args.filters);
    }
  };
  const auto two = [](const float* from) { return LoadVector<Quad>(from) + LoadVector<Quad>(from + 4); };
  if (lanes == 2) {
    each([](const float* from, float* sums) { __builtin_memcpy(sums, from, 2 * sizeof(float)); });
  } else if (lanes == 4) {
    each([](const float* from, float* sums) { __builtin_memcpy(sums, from, sizeof(Quad)); });
  } else if (kLanes >= 8 && lanes == 8) {
    each([&](const float* from, float* sums) { StoreVector(sums, two(from)); });
  } else if (kLanes == 16) {
    each([&](const float* from, float* sums) { StoreVector(sums, two(from) + two(from + 8)); });
  }
}

void Convolve(const DotArgs& args) {
  constexpr decltype(&Multiply<1>) kMultiply[] = {Multiply<1>, Multiply<2>, Multiply<3>, Multiply<4>};
  const int64_t lanes = args.is_interleaved ? Least(args.channels, kLanes) : kLanes;  // Those of one group.
  const int64_t together = kLanes / lanes;
  const int64_t step = Least(lanes, 4);
  const int64_t last = (args.filters - 1) & -step;
  const bool is_in_order = lanes == step && (together == 1 || args.filters == lanes);
  for (int64_t group = 0; group < args.groups; group += together) {
    const int64_t channel = group * args.channels;
    Slice slice{channel * int64_t{sizeof(float)}, args.length * together, nullptr,
                args.is_interleaved ? kDotWidth : args.length};
    const float* weights =
        args.is_interleaved
            ? args.weights + channel / kDotWidth * args.filters * args.filter_stride + channel % kDotWidth
            : args.weights + group * args.filters * args.filter_stride;
    // The last filters go first, since storing them may spoil the sums that follow.
    for (int64_t filter = last; filter >= 0; filter -= step) {
      slice.weights = weights + filter * args.filter_stride;
      const auto multiply = kMultiply[Least(args.filters - filter, step) - 1];
      float* to = args.sums + group * args.filters + filter;
      if (is_in_order) {
        multiply(args, slice, to, args.sum_stride);
      } else {
        alignas(sizeof(Vector)) float quads[kDotPixels * kLanes];
        multiply(args, slice, quads, kLanes);
        Scatter(args, quads, lanes, Least(together, args.groups - group), to);
      }
    }
  }
}

}  // namespace

const DotLoops DotLoops::PREHEAT_NATIVE = {Convolve};

}  // namespace preheat
