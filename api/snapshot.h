// A copy of an execution's state that any later release can restore. docs/plan-format.md has the format.
#pragma once

#include "runtime/plan.h"
#include "support/resources.h"

namespace preheat {

size_t SnapshotBytes(const Plan& plan);

Error WriteSnapshot(const Plan& plan, const std::byte* state, Span<std::byte> snapshot);

// Leaves out what equals the state's first contents. `bytes` gets the size, and a null `snapshot` is only measured.
Error WriteCompactSnapshot(const Plan& plan, const std::byte* state, Span<std::byte> snapshot, size_t& bytes);

// Restores the state from a snapshot. It checks the snapshot first, so a failure leaves the state as it was.
// States that the snapshot's release did not keep get their initial contents, which are read from the Plan's weights.
Error ReadSnapshot(const Plan& plan, Bytes snapshot, Platform& platform, Memory& state);

}  // namespace preheat
