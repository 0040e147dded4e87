// Which instructions the loops may use. Without them, as on a host, plain C++ gives the same results.
#pragma once

// The DSP extension. Its loops are entered in the middle, which branch target identification forbids.
#if defined(__ARM_FEATURE_SIMD32) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M' && \
    !defined(__ARM_FEATURE_BTI_DEFAULT)
#define PREHEAT_SIMD32 1
#else
#define PREHEAT_SIMD32 0
#endif

// Helium, with its float instructions.
#if defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2) != 0
#define PREHEAT_HELIUM 1
#else
#define PREHEAT_HELIUM 0
#endif
