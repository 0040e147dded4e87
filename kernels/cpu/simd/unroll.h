#pragma once

// Goes before a loop over an array of vectors. The array stays in registers only if no index is left.
#define PREHEAT_UNROLL _Pragma("GCC unroll 32")
