#include "kernels/cortex_m/paired_loops.h"

namespace preheat::cortex {
namespace {

// The operands of a microkernel. The assembly loads them in this order.
struct Pixels {
  const Pair* widened;  // For each four elements of K, the even Pair of each pixel, and then the odd one.
  const Pair* widened_end;
  int32_t starts[2];  // For each pixel, what cancels the offset of the low bytes.
  int32_t zero_point;
  int8_t* results;
  Index result_step;
  Index filters;
  const std::byte* panels;
};

#if PREHEAT_SIMD32

// Both loops need all 14 registers. They are unrolled for 8 steps, and the first turn starts in the middle. Each panel
// begins with one LDM from the stack, which sets the sums and jumps there.

// r0 walks the patches and lr the panels. The sums are r5 to r8 for the first pixel, and r9 to r12 for the second.
[[gnu::naked]] void MultiplyTwo(const Pixels& /*pixels*/) {
  asm(R"(
    .macro preheat_multiply
       smlad  r6, r1, r3, r6
       smlad  r10, r2, r3, r10
       smlad  r8, r1, r4, r8
       smlad  r12, r2, r4, r12
       uxtb16 r3, r3
       uxtb16 r4, r4
       smlad  r5, r1, r3, r5
       smlad  r9, r2, r3, r9
       smlad  r7, r1, r4, r7
       smlad  r11, r2, r4, r11
    .endm
    .macro preheat_finish_pair low, high
       sub    \high, \high, \low
       add    \low, \low, r1
       add    \high, r2, \high, asr #8
       smmlar \low, \low, r3, r0
       smmlar \high, \high, r4, r0
       ssat   \low, #8, \low
       ssat   \high, #8, \high
    .endm
       push   {r4-r11, lr}
       ldm    r0, {r0, r1, r2, r6, r8, r10, r11, r12, lr}
       add    r12, r10
       sub    r12, #4
       push   {r1, r8, r10, r11, r12}   @ Later at 40: widened_end, zero_point, results, result_step, the last full panel's.
       subs   r1, r0, r1
       ubfx   r1, r1, #4, #3            @ The steps to skip.
       movs   r3, #104                  @ The bytes of a step's code.
       adr    r10, 2f
       mla    r10, r1, r3, r10
       add    r10, #1
       mov    r3, r2
       mov    r4, r2
       mov    r5, r2
       mov    r7, r6
       mov    r8, r6
       mov    r9, r6
       push   {r0, r2-r10}
       .p2align 2
    1: ldm    sp, {r0, r5-r12, pc}
    2: .rept 8
       ldrd   r1, r2, [r0], #16
       ldrd   r3, r4, [lr], #16
       preheat_multiply
       ldr    r1, [r0, #-8]             @ Single loads overlap, and so take a cycle less than two LDRD.
       ldr    r2, [r0, #-4]
       ldr    r3, [lr, #-8]
       ldr    r4, [lr, #-4]
       preheat_multiply
       .endr
       ldr    r1, [sp, #40]
       cmp    r0, r1
       bne    2b

       ldr    r0, [sp, #44]
       ldm    lr!, {r1-r4}
       preheat_finish_pair r5, r6
       preheat_finish_pair r9, r10
       ldm    lr!, {r1-r4}
       preheat_finish_pair r7, r8
       preheat_finish_pair r11, r12
       ldr    r0, [sp, #48]
       ldr    r1, [sp, #52]
       ldr    r2, [sp, #56]
       add    r1, r0
       cmp    r0, r2
       bhi    3f
       strb   r6, [r0, #1]
       strb   r7, [r0, #2]
       strb   r8, [r0, #3]
       strb   r5, [r0], #4
       strb   r9, [r1]
       strb   r10, [r1, #1]
       strb   r11, [r1, #2]
       strb   r12, [r1, #3]
       str    r0, [sp, #48]
       beq    4f
       ldm    sp, {r0, r5-r12, pc}

    3: subs   r2, r0, r2                @ The filters that the last panel lacks.
       cmp    r2, #2
       strb   r5, [r0]
       strb   r9, [r1]
       bhi    4f
       strb   r6, [r0, #1]
       strb   r10, [r1, #1]
       beq    4f
       strb   r7, [r0, #2]
       strb   r11, [r1, #2]
    4: add    sp, #60
       pop    {r4-r11, pc}
    .purgem preheat_multiply
    .purgem preheat_finish_pair)");
}

// r0 walks the patch and lr the panels. The sums are r7 to r10. The patch ends at r12. The high sums are taken
// out at r11, after each chunk of 960 bytes, before they can leave 24 bits.
[[gnu::naked]] void MultiplyOne(const Pixels& /*pixels*/) {
  asm(R"(
       push   {r4-r11, lr}
       ldm    r0, {r0, r1, r2, r3, r8, r9, r10, r11, lr}
       mov    r12, r1
       add    r11, r9
       sub    r11, #4
       movs   r3, #0
       movs   r4, #0
       push   {r3, r4, r8, r9, r11}     @ Later at 28: the high sums of earlier chunks, zero_point, results, the last full panel's.
       subs   r3, r0, r1
       ubfx   r3, r3, #3, #3            @ The steps to skip.
       movs   r4, #56                   @ The bytes of a step's code.
       adr    r7, 2f
       mla    r7, r3, r4, r7
       adds   r7, #1
       subs   r1, r1, r0
       mov    r6, r12
    5: subs   r1, #960                  @ The first chunk takes what the full ones leave.
       itt    hi
       subhi  r6, #960
       bhi    5b
       mov    r3, r2
       mov    r4, r2
       mov    r5, r2
       push   {r0, r2-r7}
       .p2align 2
    1: ldm    sp, {r0, r7-r11, pc}
    2: .rept 8
       ldm.w  r0!, {r1, r2}
       ldm    lr!, {r3-r6}
       smlad  r8, r1, r3, r8
       smlad  r10, r1, r4, r10
       smlad  r8, r2, r5, r8
       smlad  r10, r2, r6, r10
       uxtb16 r3, r3
       uxtb16 r4, r4
       uxtb16 r5, r5
       uxtb16 r6, r6
       smlad  r7, r1, r3, r7
       smlad  r9, r1, r4, r9
       smlad  r7, r2, r5, r7
       smlad  r9, r2, r6, r9
       .endr
       cmp    r0, r11
       bne    2b

       ldrd   r1, r2, [sp, #28]
       sub    r8, r7
       sub    r10, r9
       add    r8, r1, r8, asr #8
       add    r10, r2, r10, asr #8
       cmp    r0, r12
       bne    6f
       ldrd   r0, r1, [sp, #36]
       ldm    lr!, {r3-r6}
       add    r7, r3
       add    r8, r4
       smmlar r7, r7, r5, r0
       smmlar r8, r8, r6, r0
       ldm    lr!, {r3-r6}
       add    r9, r3
       add    r10, r4
       smmlar r9, r9, r5, r0
       smmlar r10, r10, r6, r0
       ssat   r7, #8, r7
       ssat   r8, #8, r8
       ssat   r9, #8, r9
       ssat   r10, #8, r10
       movs   r3, #0
       ldr    r2, [sp, #44]
       str    r3, [sp, #28]
       str    r3, [sp, #32]
       cmp    r1, r2
       bhi    3f
       strb   r8, [r1, #1]
       strb   r9, [r1, #2]
       strb   r10, [r1, #3]
       strb   r7, [r1], #4
       str    r1, [sp, #40]
       beq    4f
       ldm    sp, {r0, r7-r11, pc}

    6: strd   r8, r10, [sp, #28]
       mov    r8, r7
       mov    r10, r9
       add    r11, #960
       b      2b

    3: subs   r2, r1, r2                @ The filters that the last panel lacks.
       cmp    r2, #2
       strb   r7, [r1]
       bhi    4f
       strb   r8, [r1, #1]
       beq    4f
       strb   r9, [r1, #2]
    4: add    sp, #48
       pop    {r4-r11, pc})");
}

#else

// Computes what the assembly does, which includes losing the top bits of a high sum that is too large.
void MultiplyPlainly(const Pixels& pixels, Index count) {
  const Index steps = (pixels.widened_end - pixels.widened) / (2 * count);
  for (Index i = 0; i < count * pixels.filters; ++i) {
    const Index pixel = i / pixels.filters;
    const Index filter = i % pixels.filters;
    const std::byte* panel = pixels.panels + filter / 4 * (steps * 16 + 32);
    const bool is_low = filter % 2 == 0;
    int32_t sum = is_low ? pixels.starts[pixel] : 0;
    for (Index k = 0; k < 4 * steps; ++k) {
      const Pair pair = pixels.widened[(k / 4 * 2 + k % 2) * count + pixel];
      const auto weight = static_cast<uint8_t>(panel[PairedWeightOffset(filter % 4, k)]);
      sum = AddProduct(sum, static_cast<int16_t>(pair >> (k / 2 % 2 * 16)),
                       is_low ? int32_t{weight} : static_cast<int8_t>(weight));
    }
    if (!is_low && count == 2) sum = static_cast<int32_t>(static_cast<uint32_t>(sum) << 8) >> 8;
    const auto* bias = reinterpret_cast<const int32_t*>(panel) + steps * 4 + filter % 4 / 2 * 4 + filter % 2;
    pixels.results[pixel * pixels.result_step + filter] =
        RequantizeFixed(AddProduct(sum, bias[0], 1), bias[2], pixels.zero_point);
  }
}

void MultiplyTwo(const Pixels& pixels) { MultiplyPlainly(pixels, 2); }
void MultiplyOne(const Pixels& pixels) { MultiplyPlainly(pixels, 1); }

#endif

// Widens a piece of the patches of kCount pixels, and adds to the starts of their sums.
template <Index kCount>
[[gnu::always_inline]] inline void WidenPiece(const int8_t* x, Index patch_step, const int8_t* end, Pair*& widened,
                                              int32_t* starts) {
  constexpr Pair kOffsets = PairOf(-kLowByteOffset, -kLowByteOffset);
#if PREHEAT_SIMD32
  if constexpr (kCount == 2) {
    // GCC would need 18 instructions where this has 13, since STM takes registers only in order.
    asm volatile(R"(
      1: ldr    r3, [%[x], %[step]]
         ldr    r2, [%[x]], #4
         sxtb16 r0, r2
         sxtb16 r1, r3
         sxtb16 r2, r2, ror #8
         sxtb16 r3, r3, ror #8
         stm    %[widened]!, {r0-r3}
         smlad  %[first], r0, %[offsets], %[first]
         smlad  %[second], r1, %[offsets], %[second]
         smlad  %[first], r2, %[offsets], %[first]
         smlad  %[second], r3, %[offsets], %[second]
         cmp    %[x], %[end]
         blo    1b)"
                 : [x] "+&r"(x), [widened] "+&r"(widened), [first] "+&r"(starts[0]), [second] "+&r"(starts[1])
                 : [step] "r"(patch_step), [end] "r"(end), [offsets] "r"(kOffsets)
                 : "r0", "r1", "r2", "r3", "cc", "memory");
    return;
  }
#endif
  for (; x < end; x += 4, widened += 2 * kCount) {
    for (Index pixel = 0; pixel < kCount; ++pixel) {
      const auto word = LoadUnaligned<int32_t>(x + pixel * patch_step);
      const Pair even = widened[pixel] = EvenBytes(word);
      const Pair odd = widened[kCount + pixel] = OddBytes(word);
      starts[pixel] = AddDot(AddDot(starts[pixel], even, kOffsets), odd, kOffsets);
    }
  }
}

template <Index kCount>
[[gnu::always_inline]] inline void Widen(const RowTile<int8_t>& tile, const int8_t* x, Index piece_length,
                                         Pair* widened, Pixels& pixels) {
  int32_t starts[2] = {};
  for (Index left = tile.pieces; left != 0; --left, x += tile.piece_step) {
    WidenPiece<kCount>(x, tile.patch_step, x + piece_length, widened, starts);
  }
  pixels.widened_end = widened;
  pixels.starts[0] = starts[0];
  pixels.starts[1] = starts[1];
}

}  // namespace

void MultiplyPaired(const RowTile<int8_t>& tile, int32_t zero_point, bool long_sums, Pair* widened) {
  Pixels pixels{widened, widened, {0, 0}, zero_point, tile.results, tile.result_step, tile.filters, tile.panels};
  const Index piece_length = tile.k / tile.pieces;
  const int8_t* patch = tile.patches;
  Index left = tile.count;
  for (; left >= 2 && !long_sums; left -= 2, patch += 2 * tile.patch_step, pixels.results += 2 * tile.result_step) {
    Widen<2>(tile, patch, piece_length, widened, pixels);
    MultiplyTwo(pixels);
  }
  for (; left > 0; --left, patch += tile.patch_step, pixels.results += tile.result_step) {
    Widen<1>(tile, patch, piece_length, widened, pixels);
    MultiplyOne(pixels);
  }
}

}  // namespace preheat::cortex
