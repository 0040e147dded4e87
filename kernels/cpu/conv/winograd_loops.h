#pragma once

#include "kernels/cpu/conv/winograd_points.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/cpu/simd/unroll.h"
#include "kernels/cpu/simd/vector_math.h"

namespace preheat {

// A tile is transformed by a one-dimensional transform, first down its columns and then along its rows.
template <typename Isa, int kSize>
class WinogradLoops {
 public:
  static bool Input(const float* const* pixels, const float* const* probes, int64_t channels, float* to,
                    int64_t point_stride) {
    // An energy is a sum of squares. Lanes past the last channel hold anything, and are left out.
    Vector tile_energy = {};
    Vector probe_energies[4] = {};
    for (int64_t channel = 0; channel < channels; channel += Isa::kLanes) {
      const auto used = [&](Vector x) {
        return channels - channel >= Isa::kLanes ? x : VectorMath<Isa>::First(x, channels - channel, Vector{});
      };
      PREHEAT_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Vector x = used(Isa::Load(probes[i] + channel));
        probe_energies[i] = Isa::MultiplyAdd(x, x, probe_energies[i]);
      }
      Vector half_done[kPoints][kPoints];
      Vector line[kPoints];
      for (int x = 0; x < kPoints; ++x) {
        PREHEAT_UNROLL
        for (int y = 0; y < kPoints; ++y) line[y] = Isa::Load(pixels[y * kPoints + x] + channel);
        Vector energy = line[0] * line[0];
        PREHEAT_UNROLL
        for (int y = 1; y < kPoints; ++y) energy = Isa::MultiplyAdd(line[y], line[y], energy);
        tile_energy += used(energy);
        InputLine(line, half_done[x]);
      }
      float* point = to + channel;
      for (int y = 0; y < kPoints; ++y) {
        Vector done[kPoints];
        PREHEAT_UNROLL
        for (int x = 0; x < kPoints; ++x) line[x] = half_done[x][y];
        InputLine(line, done);
        PREHEAT_UNROLL
        for (int x = 0; x < kPoints; ++x, point += point_stride) Isa::Store(point, done[x]);
      }
    }
    const float tile = Isa::Sum(tile_energy);
    bool is_even = __builtin_isfinite(tile);
    bool is_all_nan = true;
    for (const Vector energy : probe_energies) {
      const float probe = Isa::Sum(energy);
      is_even &= tile <= kMaxEnergyRatio * probe;
      is_all_nan &= __builtin_isnan(probe);
    }
    return is_even || is_all_nan;
  }

  static void Output(const float* from, int64_t point_stride, const float* bias, int64_t channels, float* to) {
    for (int64_t channel = 0; channel < channels; channel += Isa::kLanes) {
      Vector half_done[kPoints][kSize];
      Vector line[kPoints];
      const float* point = from + channel;
      for (int y = 0; y < kPoints; ++y) {
        PREHEAT_UNROLL
        for (int x = 0; x < kPoints; ++x, point += point_stride) line[x] = Isa::Load(point);
        OutputLine(line, half_done[y]);
      }
      for (int x = 0; x < kSize; ++x) {
        Vector done[kSize];
        PREHEAT_UNROLL
        for (int y = 0; y < kPoints; ++y) line[y] = half_done[y][x];
        OutputLine(line, done);
        PREHEAT_UNROLL
        for (int y = 0; y < kSize; ++y) {
          Isa::Store(to + (y * kSize + x) * kWinogradFilters + channel, done[y] + Isa::Load(bias + channel));
        }
      }
    }
  }

 private:
  using Vector = typename Isa::Vector;
  static constexpr int kPoints = kSize + 2;
  // Every output gets a rounding error in proportion to the largest inputs of its tile, even to those outside its own
  // window. With this limit they are at most 128 times the size of the inputs that it does depend on.
  static constexpr float kMaxEnergyRatio = 128 * 128;
  static constexpr float kA = kNearPoint;
  static constexpr float kB = kFarPoint;

  // Computes a x + y.
  [[gnu::always_inline]] static Vector Mix(float a, Vector x, Vector y) {
    return Isa::MultiplyAdd(Isa::Splat(a), x, y);
  }

  [[gnu::always_inline]] static void InputLine(const Vector (&d)[kPoints], Vector (&t)[kPoints]) {
    if constexpr (kSize == 2) {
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

  [[gnu::always_inline]] static void OutputLine(const Vector (&m)[kPoints], Vector (&y)[kSize]) {
    const Vector near_even = m[1] + m[2];
    const Vector near_odd = m[1] - m[2];
    if constexpr (kSize == 2) {
      y[0] = m[0] + near_even;
      y[1] = near_odd + m[3];
    } else {
      const Vector far_even = m[3] + m[4];
      const Vector far_odd = m[3] - m[4];
      y[0] = m[0] + near_even + far_even;
      y[1] = Mix(kA, near_odd, Isa::Splat(kB) * far_odd);
      y[2] = Mix(kA * kA, near_even, Isa::Splat(kB * kB) * far_even);
      y[3] = Mix(kA * kA * kA, near_odd, Mix(kB * kB * kB, far_odd, m[5]));
    }
  }
};

}  // namespace preheat
