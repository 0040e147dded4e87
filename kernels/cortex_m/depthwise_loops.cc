// Both microkernels have straight code for a group of three, two and one taps, and for the end of a list. They first
// replace each group's count with the address of that code. One LDM then fetches a group and jumps to it.
#include "kernels/cortex_m/depthwise_loops.h"

#include "kernels/cortex_m/simd32.h"

#if PREHEAT_SIMD32 || PREHEAT_HELIUM
asm(R"(
    @ Copies the run to the stack, from offset 4 on, and puts the addresses into its groups. Leaves tap_step in r10, and
    @ input_zero_point in r12.
    .macro preheat_begin_run
       ldm     r0, {r1-r10, r12}
       push    {r0-r9}
       adr     r0, 8f
    7: ldr     r3, [r2, #8]
       ldr     r4, [r0, r3, lsl #2]
       add     r4, r0
       str     r4, [r2, #8]
       adds    r2, #12
       cmp     r3, #0
       bne     7b
       ldr     r0, [sp, #12]
       ldr     lr, [sp, #20]
    .endm
    @ Goes to label 5 with the next pixel in r0 and its results in lr, if there is one.
    .macro preheat_next_pixel
       ldrd    r2, r3, [sp, #32]
       ldr     r0, [sp, #12]
       ldr     lr, [sp, #20]
       ldr     r1, [sp, #28]
       add     r0, r2
       add     lr, r3
       subs    r1, #1
       str     r0, [sp, #12]
       str     lr, [sp, #20]
       str     r1, [sp, #28]
       bne     5b
       add     sp, #40
    .endm
    .macro preheat_group_addresses
       .p2align 2
    8: .word   10b - 8b + 1, 11b - 8b + 1, 12b - 8b + 1, 13b - 8b + 1
    .endm)");
#endif

namespace preheat::cortex {

#if PREHEAT_SIMD32

// r0 walks the input, r1 the panels, r11 the groups and lr the results. The sums are r6 to r9.
[[gnu::naked]] void ComputeRunWithSimd32(const DepthwiseRun& /*run*/) {
  asm(R"(
    .macro preheat_tap weight, address:vararg
       ldr     r2, \address
       ldr     r3, [r1, #\weight]
       sxtab16 r4, r12, r2
       sxtb16  r5, r3
       smlabb  r6, r4, r5, r6
       smlatt  r8, r4, r5, r8
       sxtab16 r4, r12, r2, ror #8
       sxtb16  r5, r3, ror #8
       smlabb  r7, r4, r5, r7
       smlatt  r9, r4, r5, r9
    .endm
    .macro preheat_group taps
       add     r0, r2
       add     r1, r3
       preheat_tap 0, [r0]
       .if \taps > 1
       preheat_tap 4, [r0, r10]
       .endif
       .if \taps > 2
       preheat_tap 8, [r0, r10, lsl #1]
       .endif
       ldm     r11!, {r2, r3, pc}
    .endm
       push    {r4-r11, lr}
       preheat_begin_run
       rsb     r12, r12, #0
       pkhbt   r12, r12, r12, lsl #16
    5: ldr     r2, [sp, #24]
       ldr     r1, [sp, #16]
       ldr     r11, [sp, #8]
       add     r2, lr
       subs    r2, #4
       str     r2, [sp]                 @ The results of the last full panel.
       ldm     r1!, {r6-r9}
       ldm     r11!, {r2, r3, pc}
   13: preheat_group 3
   12: preheat_group 2
   11: preheat_group 1
   10: add     r0, r2
       add     r1, r3
       ldm     sp, {r2, r3, r11}
       ldm     r1!, {r4, r5}
       smmlar  r6, r6, r4, r3
       smmlar  r7, r7, r5, r3
       ldm     r1!, {r4, r5}
       smmlar  r8, r8, r4, r3
       smmlar  r9, r9, r5, r3
       ssat    r6, #8, r6
       ssat    r7, #8, r7
       ssat    r8, #8, r8
       ssat    r9, #8, r9
       cmp     lr, r2
       bhi     3f
       strb    r7, [lr, #1]
       strb    r8, [lr, #2]
       strb    r9, [lr, #3]
       strb    r6, [lr], #4
       beq     4f
       ldm     r1!, {r6-r9}
       ldm     r11!, {r2, r3, pc}

    3: sub     r2, lr, r2               @ The channels that the last panel lacks.
       cmp     r2, #2
       strb    r6, [lr]
       bhi     4f
       strb    r7, [lr, #1]
       beq     4f
       strb    r8, [lr, #2]
    4: preheat_next_pixel
       pop     {r4-r11, pc}
       preheat_group_addresses
    .purgem preheat_group
    .purgem preheat_tap)");
}

#else

void ComputeRunWithSimd32(const DepthwiseRun& run) {
  ComputeRunPlainly<kWidePanel.nr>(
      run, [&](int32_t sum, const int32_t* multiplier) { return RequantizeFixed(sum, *multiplier, run.zero_point); });
}

#endif

#if PREHEAT_HELIUM

#ifdef __ARM_FEATURE_BTI_DEFAULT
#define PREHEAT_LANDING_PAD "bti"
#else
#define PREHEAT_LANDING_PAD ""
#endif

// r0 walks the input, r1 the panels, r11 the groups and r5 the results. q0 has the sums of the even channels, and q1
// those of the odd ones. r6 counts the channels that are left, r7 is the zero point, and q5 and q6 are the bounds.
[[gnu::naked]] void ComputeRunWithHelium(const DepthwiseRun& /*run*/) {
  asm(PREHEAT_LANDING_PAD R"(
    .macro preheat_tap x, weight
       vldrb.s16  q2, [\x]
       vsub.i16   q2, q2, r12
       vldrb.s16  q3, [r1, #\weight]
       vmullb.s16 q4, q2, q3
       vadd.i32   q0, q0, q4
       vmullt.s16 q4, q2, q3
       vadd.i32   q1, q1, q4
    .endm
    .macro preheat_land
       )" PREHEAT_LANDING_PAD R"(
       add        r0, r2
       add        r1, r3
    .endm
    .macro preheat_group taps
       preheat_land
       preheat_tap r0, 0
       .if \taps > 1
       add        r2, r0, r10
       preheat_tap r2, 8
       .endif
       .if \taps > 2
       add        r2, r10
       preheat_tap r2, 16
       .endif
       ldm        r11!, {r2, r3, pc}
    .endm
    .macro preheat_begin_panel
       vld20.32   {q0, q1}, [r1]
       vld21.32   {q0, q1}, [r1]!
       mov        r11, r8
       ldm        r11!, {r2, r3, pc}
    .endm
       push       {r4-r11, lr}
       vpush      {d8-d13}
       ldrd       r1, r2, [r0, #44]
       vdup.16    q5, r1
       vdup.16    q6, r2
       preheat_begin_run
       ldrd       r7, r8, [sp, #4]
    5: ldr        r1, [sp, #16]
       ldr        r6, [sp, #24]
       mov        r5, lr
       preheat_begin_panel
   13: preheat_group 3
   12: preheat_group 2
   11: preheat_group 1
   10: preheat_land
       vcvt.f32.s32  q0, q0
       vld20.32      {q2, q3}, [r1]
       vcvt.f32.s32  q1, q1
       vld21.32      {q2, q3}, [r1]!
       vmul.f32      q0, q0, q2
       vmul.f32      q1, q1, q3
       vcvtn.s32.f32 q0, q0
       vcvtn.s32.f32 q1, q1
       vqmovnb.s32   q0, q0
       vqmovnt.s32   q0, q1
       vqadd.s16     q0, q0, r7
       vmax.s16      q0, q0, q5
       vmin.s16      q0, q0, q6
       cmp        r6, #8
       ble        3f
       subs       r6, #8
       vstrb.16   q0, [r5], #8
       preheat_begin_panel

    3: vctp.16    r6
       vpst
       vstrbt.16  q0, [r5]
       preheat_next_pixel
       vpop       {d8-d13}
       pop        {r4-r11, pc}
       preheat_group_addresses
    .purgem preheat_begin_panel
    .purgem preheat_group
    .purgem preheat_land
    .purgem preheat_tap)");
}

#else

void ComputeRunWithHelium(const DepthwiseRun& run) {
  const Requantizer requantize({run.zero_point, run.min, run.max});
  ComputeRunPlainly<kEightLanePanel.nr>(run, [&](int32_t sum, const int32_t* multiplier) {
    return requantize(static_cast<float>(sum) * LoadUnaligned<float>(multiplier));
  });
}

#endif

}  // namespace preheat::cortex
