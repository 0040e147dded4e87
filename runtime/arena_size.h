#pragma once

#include "runtime/instruction.h"

namespace preheat {

// Returns how much of the arena a verified method uses if the caller supplies every input's buffer. A Plan for firmware
// has the inputs' own room last, so this leaves it out.
int64_t ArenaBytesWithoutInputs(const MethodCode& code);

// Workers that do not fit in an instruction's scratch have theirs from this offset on. Nothing else lies that far.
constexpr int64_t SpareScratchOffset(uint64_t planned_arena_bytes) {
  return RoundUp(static_cast<int64_t>(planned_arena_bytes) - kOverreadBytes, kAlignment);
}

struct ArenaSize {
  int64_t bytes;
  int64_t lower_bound_bytes;  // The peak of live bytes.
};

// Returns the arena with which every kernel of a verified method can use this many threads, as far as the
// method's limit allows.
ArenaSize ArenaSizeFor(const plan::Code& code, int threads);

}  // namespace preheat
