// Winograd's F(4,3) in integers, along two axes, with the points 0, 1, -1, 2, -2 and infinity.
//
// The transform of the weights is scaled by 24 along each axis, which clears its fractions. The transformed inputs are
// then at most 100 * 128 in size and the weights 144 * 128, so both fit in an i16. The rest is computed modulo 2^32,
// and gives 576 times each sum. Multiplying by the inverse of 9 leaves 64 times the sum, from which a shift recovers it
// exactly if it has at most 26 bits.
#pragma once

#include "kernels/cpu/conv/int8_winograd_functions.h"
#include "kernels/cpu/gemm/int8_loops.h"
#include "kernels/cpu/simd/lanes.h"

namespace preheat {

// `Tile` has the inner loop, for weights that are two vectors of sums wide:
//
//   kMr, kKr                 as in the table of GEMM microkernels
//   Multiply<rows>(lhs, stride, weights, terms, sums)
template <typename Isa, typename Tile>
class Int8WinogradLoops {
 public:
  static constexpr Int8WinogradFunctions Functions() {
    return {kColumns, Tile::kKr, TransformInput, TransformWeights, Multiply, Requantize, Dequantize};
  }

 private:
  using Product = Int8WinogradFunctions::Product;
  using Line = Int8WinogradFunctions::Line;
  using Ints = typename Isa::Ints;
  using Shorts = VectorOf<uint16_t, Isa>;
  using Words = VectorOf<uint32_t, Isa>;
  static constexpr int kTaps = Int8WinogradFunctions::kTaps;
  static constexpr int kOutputs = Int8WinogradFunctions::kOutputs;
  static constexpr int kSide = Int8WinogradFunctions::kSide;
  static constexpr int kPoints = Int8WinogradFunctions::kPoints;
  static constexpr int64_t kColumns = 2 * Isa::kLanes;

  static Shorts Widen(const void* from) { return reinterpret_cast<Shorts>(Isa::LoadInt8AsInt16(from)); }

  // These three transform along one axis. They read get(i), and call put(i, result).
  template <typename Get, typename Put>
  static void InputLine(const Get& get, const Put& put) {
    const Shorts x[] = {get(0), get(1), get(2), get(3), get(4), get(5)};
    const Shorts near_even = x[4] - (x[2] << 2);
    const Shorts near_odd = x[3] - (x[1] << 2);
    const Shorts far_even = x[4] - x[2];
    const Shorts far_odd = (x[3] - x[1]) << 1;
    put(0, far_even + ((x[0] - x[2]) << 2));
    put(1, near_even + near_odd);
    put(2, near_even - near_odd);
    put(3, far_even + far_odd);
    put(4, far_even - far_odd);
    put(5, x[5] - x[3] - (far_odd << 1));
  }

  // The last point has only a quarter of its factor, which would overflow. OutputLine makes up for that.
  template <typename Get, typename Put>
  static void WeightLine(const Get& get, const Put& put) {
    const Shorts w[] = {get(0), get(1), get(2)};
    const Shorts near_even = -(w[0] + w[2]);
    const Shorts far_even = w[0] + (w[2] << 2);
    put(0, w[0] * 6);
    put(1, (near_even - w[1]) << 2);
    put(2, (near_even + w[1]) << 2);
    put(3, far_even + (w[1] << 1));
    put(4, far_even - (w[1] << 1));
    put(5, w[2] * 6);
  }

  template <typename Get, typename Put>
  static void OutputLine(const Get& get, const Put& put) {
    const Words near_sum = get(1) + get(2);
    const Words near_difference = get(1) - get(2);
    const Words far_sum = get(3) + get(4);
    const Words far_difference = (get(3) - get(4)) << 1;
    const Words first = get(0);
    const Words last = get(5);
    put(0, first + near_sum + far_sum);
    put(1, near_difference + far_difference);
    put(2, near_sum + (far_sum << 2));
    put(3, near_difference + ((far_difference + last) << 2));
  }

  [[gnu::flatten]] static void TransformInput(uintptr_t origin, const uintptr_t* offsets, int64_t channels, int16_t* to,
                                              int64_t stride) {
    for (int64_t channel = 0; channel < channels; channel += kColumns, origin += kColumns, to += kColumns) {
      Shorts half_way[kSide][kSide];
#pragma GCC unroll 1
      for (int x = 0; x < kSide; ++x) {
        InputLine([&](int y) { return Widen(reinterpret_cast<const void*>(origin + offsets[y * kSide + x])); },
                  [&](int y, Shorts value) { half_way[y][x] = value; });
      }
#pragma GCC unroll 1
      for (int y = 0; y < kSide; ++y) {
        InputLine([&](int x) { return half_way[y][x]; },
                  [&](int x, Shorts value) { StoreVector(to + (y * kSide + x) * stride, value); });
      }
    }
  }

  // A panel has one vector of i16 for each channel, whatever its kr.
  [[gnu::flatten]] static void TransformWeights(const std::byte* const* taps, int64_t nr, int64_t channels, int16_t* to,
                                                int64_t stride) {
    for (int64_t offset = 0; offset < channels * nr; offset += nr, to += kColumns) {
      const auto load = [&](const std::byte* tap) { return tap != nullptr ? Widen(tap + offset) : Shorts{}; };
      Shorts half_way[kSide][kTaps];
      PREHEAT_UNROLL
      for (int x = 0; x < kTaps; ++x) {
        WeightLine([&](int y) { return load(taps[y * kTaps + x]); },
                   [&](int y, Shorts value) { half_way[y][x] = value; });
      }
#pragma GCC unroll 1
      for (int y = 0; y < kSide; ++y) {
        WeightLine([&](int x) { return half_way[y][x]; },
                   [&](int x, Shorts value) { StoreVector(to + (y * kSide + x) * stride, value); });
      }
    }
  }

  // Gives products[row][point] of the `rows` tiles that begin at `inputs`.
  template <int kRows>
  [[gnu::noinline]] static void MultiplyPoints(const Product& given, const int16_t* inputs, int64_t rows,
                                               Words (*products)[kPoints][2]) {
    if constexpr (kRows > 1) {
      if (rows < kRows) return MultiplyPoints<kRows - 1>(given, inputs, rows, products);
    }
    const Product product = given;  // The stores cannot alias a copy.
    const int16_t* weights = product.weights;
    for (int point = 0; point < kPoints; ++point, inputs += product.input_stride, weights += product.weight_stride) {
      Ints sums[Tile::kMr][2];
      Tile::template Multiply<kRows>(inputs, kPoints * product.input_stride, weights, product.channels, sums);
      PREHEAT_UNROLL
      for (int i = 0; i < 2 * kRows; ++i) products[i / 2][point][i % 2] = reinterpret_cast<Words>(sums[i / 2][i % 2]);
    }
  }

  [[gnu::flatten]] static void TransformOutput(const Words (&products)[kPoints][2], int32_t* sums, int64_t line_stride,
                                               bool adds) {
    constexpr uint32_t kInverseOfNine = 0x38E38E39;
#pragma GCC unroll 1
    for (int v = 0; v < 2; ++v, sums += Isa::kLanes) {
      Words half_way[kOutputs][kSide];
#pragma GCC unroll 1
      for (int x = 0; x < kSide; ++x) {
        OutputLine([&](int y) { return products[y * kSide + x][v]; },
                   [&](int y, Words value) { half_way[y][x] = value; });
      }
#pragma GCC unroll 1
      for (int y = 0; y < kOutputs; ++y) {
        OutputLine([&](int x) { return half_way[y][x]; },
                   [&](int x, Words scaled) {
                     int32_t* to = sums + y * line_stride + x * kColumns;
                     const auto sum = reinterpret_cast<Words>(reinterpret_cast<Ints>(scaled * kInverseOfNine) >> 6);
                     StoreVector(to, adds ? sum + LoadVector<Words>(to) : sum);
                   });
      }
    }
  }

  static void Multiply(const Product& product) {
    Words products[Tile::kMr][kPoints][2];
    for (int64_t tile = 0; tile < product.tiles;) {
      const int64_t rows = TileRows(product.tiles - tile, Tile::kMr);
      MultiplyPoints<Tile::kMr>(product, product.inputs + tile * kPoints * product.input_stride, rows, products);
      for (int64_t row = 0; row < rows; ++row, ++tile)
        TransformOutput(products[row], product.sums + tile * kOutputs * kColumns, product.line_stride, product.adds);
    }
  }

  // A tile has an even number of pixels in a line, so the sums of one more than `pixels` can be read.
  [[gnu::flatten]] static void Requantize(const Line& given, const Int8Output& to) {
    const Line line = given;
    const VectorRequantizer<Isa> requantizer(to.requantization);
    const auto scaled = [&](int64_t pixel) {
      const auto biased = [&](int v) {
        return reinterpret_cast<Ints>(LoadVector<Words>(line.sums + pixel * kColumns + v * Isa::kLanes) +
                                      LoadVector<Words>(line.words + v * sizeof(Words)));
      };
      return requantizer.Scale(biased(0), biased(1), reinterpret_cast<const std::byte*>(line.scales));
    };
    int8_t* const out = to.data;
    for (int64_t pixel = 0, stride = to.stride; pixel < line.pixels; pixel += 2) {
      const Ints both = Isa::TransposeWords(requantizer.ToInt8(scaled(pixel), scaled(pixel + 1)));
      Isa::template StoreHalf<0>(out + pixel * stride, both, line.filters);
      if (pixel + 1 < line.pixels) Isa::template StoreHalf<1>(out + (pixel + 1) * stride, both, line.filters);
    }
  }

  static void Dequantize(const Line& given, const RowScale& scale, const FloatOutput& given_to) {
    const Line line = given;
    const FloatOutput to = given_to;
    const Bounds<Isa> bounds(to);
    for (int64_t pixel = 0; pixel < line.pixels; ++pixel) {
      typename Isa::Vector results[1][2];
      PREHEAT_UNROLL
      for (int v = 0; v < 2; ++v) {
        const float* scales = line.scales + v * Isa::kLanes;
        results[0][v] = DequantizeSums<Isa>(Isa::LoadInts(line.sums + pixel * kColumns + v * Isa::kLanes), scale,
                                            line.words + v * sizeof(Words), scales, scales + line.nr);
      }
      StoreTile<Isa>(results, 1, line.filters, to, bounds, pixel, 0);
    }
  }
};

}  // namespace preheat
