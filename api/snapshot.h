// A copy of an execution's state that any later release can restore. docs/plan-format.md has the format.
#pragma once

#include "runtime/plan.h"
#include "support/error.h"

namespace preheat {

size_t SnapshotBytes(const Plan& plan);

Error WriteSnapshot(const Plan& plan, const std::byte* state, Span<std::byte> snapshot);

// Checks everything before it writes anything.
Error ReadSnapshot(const Plan& plan, Bytes snapshot, std::byte* state);

}  // namespace preheat
