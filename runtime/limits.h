// The most that a file can ask for. docs/files.md gives the reasons. kMaxRank, which sizes arrays, is in tensor.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace preheat {

// A fuzzer meets the same refusals, but within milliseconds.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
inline constexpr int kFuzzingShift = 8;
#else
inline constexpr int kFuzzingShift = 0;
#endif

// Conds and loops, one within another.
inline constexpr int kMaxNesting = 64;

// The results of all nodes, with the constants and inputs, over all methods of a file as it is imported.
inline constexpr size_t kMaxGraphValues = size_t{1} << (21 - kFuzzingShift);

// Of a method's arena, and so of each tensor in it, and of a model's state.
inline constexpr int64_t kMaxMemoryBytes = int64_t{64} << 30;

// Work on constants while preparing, counted in bytes read or written and in multiplications. It also bounds the memory
// for folded constants and the size of the Plan, since each of their bytes is written.
inline constexpr int64_t kFreeWork = int64_t{2} << (30 - kFuzzingShift);
inline constexpr int64_t kWorkPerSourceByte = 256;

}  // namespace preheat
