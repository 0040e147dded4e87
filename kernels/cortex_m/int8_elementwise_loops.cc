#include "kernels/cortex_m/int8_elementwise_loops.h"

#include <array>

#include "kernels/cortex_m/range.h"
#include "kernels/cortex_m/simd32.h"

namespace preheat::cortex {

void ClampNumbers(int8_t* numbers, Index count, int8_t min, int8_t max) {
  for (; PREHEAT_SIMD32 && count >= 4; count -= 4, numbers += 4) {
    const Quad clamped = MinimumOfEach(MaximumOfEach(LoadUnaligned<Quad>(numbers), QuadOf(min)), QuadOf(max));
    std::memcpy(numbers, &clamped, sizeof(clamped));
  }
  for (Index i = 0; i < count; ++i) numbers[i] = std::clamp(numbers[i], min, max);
}

#if PREHEAT_HELIUM

// These are assembly because GCC makes no loops with tail predication, and would predicate each load and store.

#define PREHEAT_BOUNDS(to) [min] "r"(static_cast<int32_t>((to).min)), [max] "r"(static_cast<int32_t>((to).max))
#define PREHEAT_VECTOR_LOOP_CLOBBERS "lr", "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7", "memory"

void QuantizeSpan(const float* x, Index count, float inverse_scale, const Requantization& to,
                  StridedSpan<int8_t> result) {
  asm volatile(R"(
    .macro preheat_quantize
       vldrw.32      q0, [%[x]], #16
       vmul.f32      q0, q0, %[factor]
       vcvtn.s32.f32 q0, q0
       vqadd.s32     q0, q0, %[zero_point]
       vmax.s32      q0, q0, q2
       vmin.s32      q0, q0, q3
    .endm
       vdup.32   q2, %[min]
       vdup.32   q3, %[max]
       cmp       %[step], #1
       beq       2f
       mov       lr, #0
       vidup.u32 q1, lr, #1
       vmul.i32  q1, q1, %[step]
       dlstp.32  lr, %[count]
    1: preheat_quantize
       vstrb.32  q0, [%[result], q1]
       add       %[result], %[result], %[step], lsl #2
       letp      lr, 1b
       b         4f
    2: dlstp.32  lr, %[count]
    3: preheat_quantize
       vstrb.32  q0, [%[result]], #4
       letp      lr, 3b
    4:
    .purgem preheat_quantize)"
               : [x] "+&r"(x), [result] "+&l"(result.first)
               : [count] "r"(count), [step] "r"(result.step), [factor] "r"(inverse_scale),
                 [zero_point] "r"(static_cast<int32_t>(to.zero_point)), PREHEAT_BOUNDS(to)
               : "cc", PREHEAT_VECTOR_LOOP_CLOBBERS);
}

void DequantizeSpan(const int8_t* x, Index count, float scale, int32_t zero_point, float* result) {
  asm volatile(R"(
       dlstp.32     lr, %[count]
    1: vldrb.s32    q0, [%[x]], #4
       vsub.i32     q0, q0, %[zero_point]
       vcvt.f32.s32 q0, q0
       vmul.f32     q0, q0, %[scale]
       vstrw.32     q0, [%[result]], #16
       letp         lr, 1b)"
               : [x] "+&l"(x), [result] "+&r"(result)
               : [count] "r"(count), [scale] "r"(scale), [zero_point] "r"(zero_point)
               : PREHEAT_VECTOR_LOOP_CLOBBERS);
}

void AddSpan(const int8_t* a, const int8_t* b, Index count, const FixedPointAdd& add, const Requantization& to,
             int8_t* result) {
  asm volatile(R"(
       vdup.32   q2, %[min]
       vdup.32   q3, %[max]
       dlstp.32  lr, %[count]
    1: vldrb.s32 q0, [%[a]], #4
       vmul.i32  q0, q0, %[a_multiplier]
       vldrb.s32 q1, [%[b]], #4
       vmla.s32  q0, q1, %[b_multiplier]
       vadd.i32  q0, q0, %[bias]
       vshr.s32  q0, q0, %[shift]
       vadd.i32  q0, q0, %[zero_point]
       vmax.s32  q0, q0, q2
       vmin.s32  q0, q0, q3
       vstrb.32  q0, [%[result]], #4
       letp      lr, 1b)"
               : [a] "+&l"(a), [b] "+&l"(b), [result] "+&l"(result)
               : [count] "r"(count), [a_multiplier] "r"(add.a_multiplier), [b_multiplier] "r"(add.b_multiplier),
                 [bias] "r"(add.bias), [shift] "i"(kAddShift), [zero_point] "r"(static_cast<int32_t>(to.zero_point)),
                 PREHEAT_BOUNDS(to)
               : PREHEAT_VECTOR_LOOP_CLOBBERS);
}

void LookUpSpan(const uint8_t* x, Index count, const uint8_t* table, uint8_t* result) {
  asm volatile(R"(
       dlstp.8  lr, %[count]
    1: vldrb.u8 q0, [%[x]], #16
       vldrb.u8 q1, [%[table], q0]
       vstrb.8  q1, [%[result]], #16
       letp     lr, 1b)"
               : [x] "+&r"(x), [result] "+&r"(result)
               : [count] "r"(count), [table] "r"(table)
               : PREHEAT_VECTOR_LOOP_CLOBBERS);
}

#else

namespace {

// Calls store(i, finish(start(i))) for i from 0 to 3, or only for 0 among the last elements, and then advance(how
// many). Each stage runs for all four before the next, so that loads overlap and no instruction waits for the one
// before.
template <typename Start, typename Finish, typename Store, typename Advance>
[[gnu::always_inline]] inline void InFours(Index count, const Start& start, const Finish& finish, const Store& store,
                                           const Advance& advance) {
  for (Index turns = count >> 2; turns != 0; --turns, advance(4)) {
    const std::array started = {start(0), start(1), start(2), start(3)};
    const std::array finished = {finish(started[0]), finish(started[1]), finish(started[2]), finish(started[3])};
#pragma GCC unroll 4
    for (Index i = 0; i < 4; ++i) store(i, finished[i]);
  }
  for (Index left = count & 3; left != 0; --left, advance(1)) store(0, finish(start(0)));
}

}  // namespace

void QuantizeSpan(const float* x, Index count, float inverse_scale, const Requantization& to,
                  StridedSpan<int8_t> result) {
  int8_t* next = result.first;
  InFours(
      count, [&](Index i) { return x[i] * inverse_scale; }, Saturator(static_cast<int32_t>(to.zero_point)),
      [&](Index /*i*/, int8_t number) {
        *next = number;
        next += result.step;
      },
      [&](Index done) { x += done; });
  Range(to).Clamp(result.first, 1, count, result.step);
}

void DequantizeSpan(const int8_t* x, Index count, float scale, int32_t zero_point, float* result) {
  InFours(
      count, [&](Index i) { return static_cast<float>(x[i] - zero_point); }, [=](float steps) { return steps * scale; },
      [&](Index i, float real) { result[i] = real; },
      [&](Index done) {
        x += done;
        result += done;
      });
}

void AddSpan(const int8_t* a, const int8_t* b, Index count, const FixedPointAdd& add, const Requantization& to,
             int8_t* result) {
  const FixedPointAdd local = add;
  const auto zero_point = static_cast<int32_t>(to.zero_point);
  int8_t* next = result;
  InFours(
      count,
      [&](Index i) { return AddProduct(AddProduct(local.bias, a[i], local.a_multiplier), b[i], local.b_multiplier); },
      [=](int32_t sum) { return SaturateToInt8((sum >> kAddShift) + zero_point); },
      [&](Index i, int8_t number) { next[i] = number; },
      [&](Index done) {
        a += done;
        b += done;
        next += done;
      });
  Range(to).Clamp(result, count);
}

void LookUpSpan(const uint8_t* x, Index count, const uint8_t* table, uint8_t* result) {
  InFours(
      count, [&](Index i) { return x[i]; }, [=](uint8_t index) { return table[index]; },
      [&](Index i, uint8_t number) { result[i] = number; },
      [&](Index done) {
        x += done;
        result += done;
      });
}

#endif

}  // namespace preheat::cortex
