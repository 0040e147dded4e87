#pragma once

#include "kernels/cpu/conv/conv_loops.h"
#include "kernels/cpu/conv/winograd_points.h"
#include "kernels/cpu/gemm/store_sums.h"
#include "kernels/cpu/simd/keep_in_register.h"
#include "kernels/cpu/simd/vector_math.h"

namespace preheat {

// Measures how large the inputs of a Winograd tile are. An f32 has the range to add up their squares.
template <typename Isa, typename T = typename Isa::Element>
struct Energy {
  // Every output gets a rounding error in proportion to the largest inputs of its tile, even to those outside its own
  // window. With this limit they are at most 128 times the size of the inputs that it does depend on.
  static constexpr float kMaxRatio = 128 * 128;

  typename Isa::Vector squares = {};

  void Add(typename Isa::Vector x) { squares = Isa::MultiplyAdd(x, x, squares); }
  // Adds only the first `lanes` of another measure, since the others are past the last channel.
  void Add(const Energy& other, int64_t lanes) {
    squares +=
        lanes >= Isa::kLanes ? other.squares : VectorMath<Isa>::First(other.squares, lanes, typename Isa::Vector{});
  }
  float Total() const { return Isa::Sum(squares); }
};

// In f16 the largest magnitude stands in for the sum, and the limit is lower since fewer digits can be spared.
template <typename Isa>
struct Energy<Isa, Float16> {
  static constexpr float kMaxRatio = 32 * 32;

  typename Isa::Vector magnitudes = {};

  void Add(typename Isa::Vector x) { magnitudes = Isa::MaxMagnitude(magnitudes, x); }
  void Add(const Energy& other, int64_t /*lanes*/) { Add(other.magnitudes); }
  float Total() const { return Isa::Largest(magnitudes) * Isa::Largest(magnitudes); }
};

// A tile has kSide points in each of its kLines lines, which are one or as many. A square is transformed in one
// dimension, first down its columns and then along its rows.
template <typename Isa, int kLines, int kSide>
class WinogradLoops {
 public:
  using T = typename Isa::Element;

  static constexpr WinogradTransforms<T> All() {
    if constexpr (kSide == 4) {
      return {Input, {Output<2>, Output<3>}};
    } else {
      return {Input, {Output<2>, Output<3>, Output<4>}};
    }
  }

 private:
  using Vector = typename Isa::Vector;
  static constexpr int kPoints = kLines * kSide;
  static constexpr int kProbes = kLines == 1 ? 2 : 4;
  static constexpr float kA = kNearPoint;
  static constexpr float kB = kFarPoint;

  static bool Input(const WinogradInput<T>& tile) {
    const int64_t channels = tile.channels;
    const int64_t point_stride = tile.point_stride;
    Energy<Isa> tile_energy;
    Energy<Isa> probe_energies[kProbes];
    for (int64_t piece = 0; piece < tile.pieces; ++piece) {
      const uintptr_t* offsets = tile.offsets + piece * (kPoints + kProbes);
      uintptr_t origin = tile.origin;
      T* const to = tile.to + piece * channels;
      const auto load = [&](int i) { return Isa::Load(reinterpret_cast<const T*>(origin + offsets[i])); };
      for (int64_t channel = 0; channel < channels; channel += Isa::kLanes, origin += Isa::kLanes * sizeof(T)) {
        PREHEAT_UNROLL
        for (int i = 0; i < kProbes; ++i) {
          Energy<Isa> energy;
          energy.Add(load(kPoints + i));
          probe_energies[i].Add(energy, channels - channel);
        }
        constexpr int kColumns = kLines;  // A single line counts as one column.
        Vector half_done[kColumns][kSide];
        Vector line[kSide];
        for (int x = 0; x < kColumns; ++x) {
          Energy<Isa> energy;
          PREHEAT_UNROLL
          for (int y = 0; y < kSide; ++y) {
            line[y] = load(y * kColumns + x);
            KeepInRegister(line[y]);
            energy.Add(line[y]);
          }
          tile_energy.Add(energy, channels - channel);
          InputLine(line, half_done[x]);
        }
        T* point = to + channel;
        for (int y = 0; y < kLines; ++y) {
          Vector done[kSide];
          if constexpr (kLines > 1) {
            PREHEAT_UNROLL
            for (int x = 0; x < kSide; ++x) line[x] = half_done[x][y];
            InputLine(line, done);
          }
          PREHEAT_UNROLL
          for (int x = 0; x < kSide; ++x, point += point_stride)
            Isa::Store(point, kLines > 1 ? done[x] : half_done[0][x]);
        }
      }
    }
    const float total = tile_energy.Total();
    bool is_even = __builtin_isfinite(total);
    bool is_all_nan = true;
    for (const Energy<Isa>& energy : probe_energies) {
      const float probe = energy.Total();
      is_even &= total <= Energy<Isa>::kMaxRatio * probe;
      is_all_nan &= __builtin_isnan(probe);
    }
    return is_even || is_all_nan;
  }

  // A tile has kOutputs outputs along each axis.
  template <int kOutputs>
  static void Output(const WinogradOutput<T>& tiles) {
    const Bounds<Isa> bounds(tiles.to);
    for (WinogradOutput<T> rest = tiles; rest.width > 0; rest.width -= kOutputs, rest.from += rest.tile_stride) {
      FirstTile<kOutputs>(rest, bounds);
      rest.to.data += kOutputs * rest.to.stride;
      if (rest.to.addend != nullptr) rest.to.addend += kOutputs * rest.to.addend_stride;
    }
  }

  template <int kOutputs>
  [[gnu::always_inline]] static void FirstTile(const WinogradOutput<T>& tile, const Bounds<Isa>& bounds) {
    const int64_t point_stride = tile.point_stride;
    constexpr int kHeight = kLines > 1 ? kOutputs : 1;
    for (int64_t filter = 0; filter < tile.filters; filter += Isa::kLanes) {
      Vector half_done[kSide][kHeight];
      Vector line[kSide];
      PREHEAT_UNROLL
      for (int x = 0; x < kSide; ++x) {
        const T* point = tile.from + x * point_stride + filter;
        asm("" : "+r"(point));  // Otherwise every point's address is kept on the stack.
        PREHEAT_UNROLL
        for (int y = 0; y < kLines; ++y, point += kSide * point_stride) line[y] = Isa::Load(point);
        if constexpr (kLines > 1) {
          OutputLine(line, half_done[x]);
        } else {
          half_done[x][0] = line[0];
        }
        ComputeHere(half_done[x]);
      }
      const Vector bias = Isa::Load(tile.biases + filter);
      OutputFor<Isa> to = tile.to;
      PREHEAT_UNROLL
      for (int y = 0; y < kHeight; ++y) {
        if (y == tile.height) break;
        Vector done[kOutputs];
        PREHEAT_UNROLL
        for (int x = 0; x < kSide; ++x) line[x] = half_done[x][y];
        OutputLine(line, done);
        Vector sums[kOutputs][1];
        PREHEAT_UNROLL
        for (int x = 0; x < kOutputs; ++x) sums[x][0] = done[x] + bias;
        StoreTile<Isa>(sums, tile.width, tile.filters - filter, to, bounds, 0, filter);
        to.data += tile.line_stride;
        if (to.addend != nullptr) to.addend += tile.addend_line_stride;
      }
    }
  }

  // Computes a x + y.
  [[gnu::always_inline]] static Vector Mix(float a, Vector x, Vector y) {
    return Isa::MultiplyAdd(Isa::Splat(a), x, y);
  }

  [[gnu::always_inline]] static void InputLine(const Vector (&d)[kSide], Vector (&t)[kSide]) {
    if constexpr (kSide == 4) {
      t[0] = d[0] - d[2];
      t[1] = d[2] + d[1];
      t[2] = d[2] - d[1];
      t[3] = d[3] - d[1];
    } else {
      const Vector near_even = Mix(-kB * kB, d[2], d[4]);
      const Vector near_odd = Mix(-kB * kB, d[1], d[3]);
      const Vector far_even = Mix(-kA * kA, d[2], d[4]);
      const Vector far_odd = Mix(-kA * kA, d[1], d[3]);
      t[0] = Mix(-kA * kA, Mix(-kB * kB, d[0], d[2]), near_even);
      t[1] = Mix(kA, near_odd, near_even);
      t[2] = Mix(-kA, near_odd, near_even);
      t[3] = Mix(kB, far_odd, far_even);
      t[4] = Mix(-kB, far_odd, far_even);
      t[5] = Mix(-kA * kA, near_odd, Mix(-kB * kB, d[3], d[5]));
    }
  }

  // Output i sums each product times the ith power of its point. The point at infinity reaches only the last output.
  template <int kOutputs>
  [[gnu::always_inline]] static void OutputLine(const Vector (&m)[kSide], Vector (&y)[kOutputs]) {
    const Vector near[] = {m[1] + m[2], m[1] - m[2]};
    if constexpr (kSide == 4) {
      y[0] = m[0] + near[0];
      y[1] = near[1];
      y[kOutputs - 1] = near[(kOutputs - 1) % 2] + m[3];
    } else {
      const Vector far[] = {m[3] + m[4], m[3] - m[4]};
      y[0] = m[0] + near[0] + far[0];
      float a = kA;
      float b = kB;
      PREHEAT_UNROLL
      for (int i = 1; i < kOutputs; ++i, a *= kA, b *= kB) {
        y[i] = Mix(a, near[i % 2], i + 1 < kOutputs ? Isa::Splat(b) * far[i % 2] : Mix(b, far[i % 2], m[5]));
      }
    }
  }
};

}  // namespace preheat
