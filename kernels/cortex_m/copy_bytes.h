// Copies and fills short runs. A call of the C library would cost more, and a small one moves a byte at a time.
#pragma once

#include "kernels/cortex_m/index.h"
#include "kernels/cortex_m/simd32.h"

namespace preheat::cortex {

inline constexpr Index kWordBytes = sizeof(uint32_t);

// `bytes` is at least a word.
[[gnu::always_inline]] inline void CopyBytes(const void* source, Index bytes, void* destination) {
  const auto* from = static_cast<const std::byte*>(source);
  auto* to = static_cast<std::byte*>(destination);
#if PREHEAT_HELIUM
  asm volatile(R"(
       dlstp.8  lr, %[bytes]
    1: vldrb.8  q0, [%[from]], #16
       vstrb.8  q0, [%[to]], #16
       letp     lr, 1b)"
               : [from] "+&r"(from), [to] "+&r"(to)
               : [bytes] "r"(bytes)
               : "lr", "d0", "d1", "memory");
#else
  const auto copy_word = [&](Index at) { std::memcpy(to + at, from + at, kWordBytes); };
  const std::byte* const last = from + bytes - kWordBytes;
  if (bytes % (4 * kWordBytes) == 0) {
    for (; from <= last; from += 4 * kWordBytes, to += 4 * kWordBytes) {
#pragma GCC unroll 4
      for (Index word = 0; word < 4; ++word) copy_word(word * kWordBytes);
    }
    return;
  }
  copy_word(bytes - kWordBytes);
  for (; from < last; from += kWordBytes, to += kWordBytes) copy_word(0);
#endif
}

template <typename T>
void Fill(T value, Index count, T* to) {
  constexpr Index kInWord = kWordBytes / sizeof(T);
  T word[kInWord];
  for (T& part : word) part = value;
#if PREHEAT_HELIUM
  asm volatile(R"(
       vdup.32  q0, %[word]
       wlstp.8  lr, %[bytes], 2f
    1: vstrb.8  q0, [%[to]], #16
       letp     lr, 1b
    2:)"
               : [to] "+&r"(to)
               : [bytes] "r"(count * sizeof(T)), [word] "r"(LoadUnaligned<uint32_t>(word))
               : "lr", "d0", "d1", "memory");
#else
  for (; count >= 4 * kInWord; count -= 4 * kInWord, to += 4 * kInWord) {
#pragma GCC unroll 4
    for (Index i = 0; i < 4; ++i) std::memcpy(to + i * kInWord, word, sizeof(word));
  }
  for (; count > 0; --count) *to++ = value;
#endif
}

}  // namespace preheat::cortex
