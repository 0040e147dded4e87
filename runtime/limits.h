// Limits what a file can ask for. docs/files.md gives the reasons. kMaxRank, which sizes arrays, is in tensor.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace preheat {

// A fuzzing build has lower limits, so that it meets the same refusals within milliseconds.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
inline constexpr int kFuzzingShift = 8;
#else
inline constexpr int kFuzzingShift = 0;
#endif

// Limits how deeply conds and loops can be nested.
inline constexpr int kMaxNesting = 64;

// Limits the values (results, constants and inputs) that importing all of a file's methods can create.
inline constexpr size_t kMaxGraphValues = size_t{1} << (21 - kFuzzingShift);

// Limits a method's arena, and thus each tensor in it. It also limits a model's state.
inline constexpr int64_t kMaxMemoryBytes = int64_t{64} << 30;

// These limit the work on constants while preparing, counted in bytes read or written and in multiplications. They also
// bound the memory for folded constants and the size of the Plan, since each of their bytes is written.
inline constexpr int64_t kFreeWork = int64_t{2} << (30 - kFuzzingShift);
inline constexpr int64_t kWorkPerSourceByte = 256;

}  // namespace preheat
