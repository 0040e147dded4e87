// The loops over pixels have fixed lengths, so that compilers turn them into NEON or SSE2. On x86-64 they are also
// compiled for AVX2.
#pragma once

namespace preheat::tasks {

#if defined(__x86_64__)
inline bool HasAvx2() { return __builtin_cpu_supports("avx2") != 0; }

template <typename Work>
[[gnu::target("avx2"), gnu::flatten]] void CallWithAvx2(const Work& work) {
  work();
}
#endif

template <typename Work>
void CallVectorized(const Work& work) {
#if defined(__x86_64__)
  if (HasAvx2()) return CallWithAvx2(work);
#endif
  work();
}

}  // namespace preheat::tasks
