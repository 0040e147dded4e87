#include "kernels/cortex_m/helium_loops.h"

#include "kernels/cortex_m/simd32.h"

#if PREHEAT_HELIUM
#include <arm_mve.h>
#endif

namespace preheat::cortex {
namespace {

constexpr Index kLanes = kHeliumPanel.nr;
static_assert(kWidePanel.nr == kLanes);

#if PREHEAT_HELIUM

using Sums = int32x4_t;

inline Sums LoadSums(const int32_t* from) { return vldrwq_s32(from); }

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

constexpr Index kStep = kHeliumPanel.kr;

// Returns the biases at `panel` plus its filters' dot products with a patch, and advances `panel` to the multipliers.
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

#if PREHEAT_HELIUM

static_assert(offsetof(RowTile<int8_t>, panels) == 20 && offsetof(RowTile<int8_t>, filters) == 28);

// A patch of up to four vectors stays in q4 to q7 for all panels, and each such length has its own code. r1 is the
// patch, r2 walks the panels and r3 the results, and the sums are r4, r6, r8 and r10. r0 counts the pixels that are
// left, and r7 the filters. r11 is the zero point, and q2 and q3 are the bounds.
[[gnu::naked]] void MultiplyWithHelium(const RowTile<int8_t>& /*tile*/, const Requantization& /*to*/) {
  asm(R"(
    .macro preheat_step x
       .irp sum, r4, r6, r8, r10
       vldrb.8   q1, [r2], #16
       vmlava.s8 \sum, \x, q1
       .endr
    .endm
    .macro preheat_pixels held
    1: ldr       r2, [r12, #20]
       ldr       r7, [r12, #28]
       mov       r3, r5
       .irp n, 4, 5, 6, 7
       .if \n - 4 < \held
       vldrb.8   q\n, [r1, #(\n - 4) * 16]
       .endif
       .endr
       b         2f
    6: vstrb.32  q0, [r3], #4
    2: ldm       r2!, {r4, r6, r8, r10}
       .irp n, 4, 5, 6, 7
       .if \n - 4 < \held
       preheat_step q\n
       .endif
       .endr
       .if \held == 0
       dls       lr, r9
    3: vldrb.8   q0, [r1], #16
       preheat_step q0
       le        lr, 3b
       sub       r1, r1, r9, lsl #4
       .endif
       vmov      d0, r4, r6
       vmov      d1, r8, r10
       vcvt.f32.s32  q0, q0
       vldrw.32      q1, [r2], #16
       vmul.f32      q0, q0, q1
       vcvtn.s32.f32 q0, q0
       vqadd.s32     q0, q0, r11
       vmax.s32      q0, q0, q2
       vmin.s32      q0, q0, q3
       subs      r7, #4
       bgt       6b
       vpst
       vstrbt.32 q0, [r3]
       ldr       r2, [r12, #8]
       ldr       r3, [r12, #16]
       add       r1, r2
       add       r5, r3
       subs      r0, #1
       bne       1b
       .if \held > 0
       vpop      {d8-d15}
       .endif
       pop       {r4-r11, pc}
    .endm
       push      {r4-r11, lr}
       ldr       r11, [r1]
       ldr       r2, [r1, #8]
       ldr       r3, [r1, #16]
       vdup.32   q2, r2
       vdup.32   q3, r3
       mov       r12, r0
       ldr       r7, [r12, #28]
       subs      r7, #1
       and       r7, #3
       adds      r7, #1
       vctp.32   r7                     @ The filters of the last panel.
       ldm       r12, {r0, r1, r2, r5}
       ldr       r9, [r12, #24]
       add       r9, #15
       lsr       r9, #4
       cmp       r9, #4
       bls       4f
       preheat_pixels 0
    4: vpush     {d8-d15}
       .irp held, 1, 2, 3
       cmp       r9, #\held
       bne       5f
       preheat_pixels \held
    5:
       .endr
       preheat_pixels 4
    .purgem preheat_pixels
    .purgem preheat_step)");
}

#else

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

#endif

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
