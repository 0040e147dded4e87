#pragma once

#include "runtime/plan.h"

namespace preheat {

template <typename... Numbers>
constexpr Status Damaged(const char* what, Numbers... numbers) {
  return Failure(Code::kInvalidModel, what, numbers...);
}

// Proves that running any prepared method stays inside the Plan, the arena, the state and the ports, and comes to an
// end. Instructions on static tensors are checked in full here. The executor checks the other instructions' shapes,
// and every instruction's scratch, as it runs them.
Status Verify(const Plan& plan, ScratchRule scratch);

}  // namespace preheat
