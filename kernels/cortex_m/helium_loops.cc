#include "kernels/cortex_m/helium_loops.h"

#include "kernels/cortex_m/simd32.h"

#if defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2) != 0
#include <arm_mve.h>
#define PREHEAT_HELIUM 1
#else
#define PREHEAT_HELIUM 0
#endif

namespace preheat::cortex {
namespace {

constexpr Index kLanes = kHeliumPanel.nr;
constexpr Index kStep = kHeliumPanel.kr;
static_assert(kWidePanel.nr == kLanes);

#if PREHEAT_HELIUM

using Sums = int32x4_t;

inline Sums LoadSums(const int32_t* from) { return vldrwq_s32(from); }

// Returns the biases at `panel` plus its filters' dot products with a patch, and advances `panel` to the multipliers.
inline Sums MultiplyPanel(const int8_t* patch, Index steps, const int32_t*& panel) {
  int32_t a, b, c, d;  // NOLINT(readability-isolate-declaration)
  Sums sums;
  int8x16_t x;
  // This is assembly because GCC emits neither post-incrementing loads nor a low-overhead loop for it.
  asm(R"(
       ldrd        %[a], %[b], [%[panel]], #8
       ldrd        %[c], %[d], [%[panel]], #8
       dls         lr, %[steps]
    1: vldrb.8     %q[x], [%[patch]], #16
       vldrb.8     %q[sums], [%[panel]], #16
       vmlava.s8   %[a], %q[x], %q[sums]
       vldrb.8     %q[sums], [%[panel]], #16
       vmlava.s8   %[b], %q[x], %q[sums]
       vldrb.8     %q[sums], [%[panel]], #16
       vmlava.s8   %[c], %q[x], %q[sums]
       vldrb.8     %q[sums], [%[panel]], #16
       vmlava.s8   %[d], %q[x], %q[sums]
       le          lr, 1b
       vmov        %e[sums], %[a], %[b]
       vmov        %f[sums], %[c], %[d])"
      : [a] "=&Te"(a), [b] "=&Te"(b), [c] "=&Te"(c), [d] "=&Te"(d), [sums] "=&w"(sums), [x] "=&w"(x),
        [panel] "+&r"(panel), [patch] "+&r"(patch)
      : [steps] "r"(steps)
      : "lr", "memory");
  return sums;
}

inline Sums AddTap(Sums sums, const int8_t* x, const int8_t* weights, int32_t zero_point) {
  return vaddq_s32(sums, vmulq_s32(vsubq_n_s32(vldrbq_s32(x), zero_point), vldrbq_s32(weights)));
}

class Epilogue {
 public:
  explicit Epilogue(const Requantization& to)
      : zero_point_(static_cast<int32_t>(to.zero_point)),
        min_(vdupq_n_s32(static_cast<int32_t>(to.min))),
        max_(vdupq_n_s32(static_cast<int32_t>(to.max))) {}

  // Requantizes, and stores up to `room` results.
  void operator()(Sums sums, const int32_t* multipliers, Index room, int8_t* results) const {
    const float32x4_t steps = vmulq_f32(vcvtq_f32_s32(sums), vreinterpretq_f32_s32(vldrwq_s32(multipliers)));
    const int32x4_t numbers = vqaddq_n_s32(vcvtnq_s32_f32(steps), zero_point_);
    vstrbq_p_s32(results, vminq_s32(vmaxq_s32(numbers, min_), max_), vctp32q(static_cast<uint32_t>(room)));
  }

 private:
  int32_t zero_point_;
  int32x4_t min_;
  int32x4_t max_;
};

#else

struct Sums {
  int32_t of[kLanes];
};

Sums LoadSums(const int32_t* from) { return LoadUnaligned<Sums>(from); }

Sums MultiplyPanel(const int8_t* patch, Index steps, const int32_t*& panel) {
  Sums sums = LoadSums(panel);
  const auto* weights = reinterpret_cast<const int8_t*>(panel + kLanes);
  for (Index step = 0; step < steps; ++step, patch += kStep) {
    for (int32_t& sum : sums.of) {
      for (Index k = 0; k < kStep; ++k) sum = AddProduct(sum, patch[k], *weights++);
    }
  }
  panel = reinterpret_cast<const int32_t*>(weights);
  return sums;
}

Sums AddTap(Sums sums, const int8_t* x, const int8_t* weights, int32_t zero_point) {
  for (Index lane = 0; lane < kLanes; ++lane) {
    sums.of[lane] = AddProduct(sums.of[lane], x[lane] - zero_point, weights[lane]);
  }
  return sums;
}

class Epilogue {
 public:
  explicit Epilogue(const Requantization& to) : requantize_(to) {}

  void operator()(const Sums& sums, const int32_t* multipliers, Index room, int8_t* results) const {
    for (Index lane = 0; lane < std::min(room, kLanes); ++lane) {
      results[lane] = requantize_(static_cast<float>(sums.of[lane]) * LoadUnaligned<float>(multipliers + lane));
    }
  }

 private:
  Requantizer requantize_;
};

#endif

}  // namespace

void MultiplyWithHelium(const RowTile<int8_t>& tile, const Requantization& to) {
  const Epilogue epilogue(to);
  const Index steps = StepsToCover(tile.k, kStep);
  for (Index pixel = 0; pixel < tile.count; ++pixel) {
    const int8_t* patch = tile.patches + pixel * tile.patch_step;
    int8_t* results = tile.results + pixel * tile.result_step;
    const auto* panel = reinterpret_cast<const int32_t*>(tile.panels);
    for (Index left = tile.filters; left > 0; left -= kLanes, results += kLanes, panel += kLanes) {
      const Sums sums = MultiplyPanel(patch, steps, panel);
      epilogue(sums, panel, left, results);
    }
  }
}

void ComputeDepthwiseWithHelium(const DepthwisePixel<int8_t>& pixel, int32_t input_zero_point,
                                const Requantization& to) {
  const Epilogue epilogue(to);
  const auto [first, taps, taps_end, panels, k, channels, first_result] = pixel;
  const int8_t* x = first;
  const int32_t* panel = panels;
  int8_t* results = first_result;
  for (Index left = channels; left > 0; left -= kLanes, x += kLanes, results += kLanes, panel += kLanes) {
    Sums sums = LoadSums(panel);
    panel += kLanes;
    for (const Tap* tap = taps; tap != taps_end; ++tap) {
      sums = AddTap(sums, x + tap->x, reinterpret_cast<const int8_t*>(panel) + tap->weight, input_zero_point);
    }
    panel += k;
    epilogue(sums, panel, left, results);
  }
}

}  // namespace preheat::cortex
