// Runs a Plan so that a kernel which strays is caught even if it stays inside the arena.
#pragma once

#include "runtime/plan.h"
#include "support/error.h"
#include "tests/fuzz/dice.h"

namespace preheat::fuzz {

// Larger blocks would take longer to check than to run.
inline constexpr uint64_t kMaxBlockBytes = 1 << 20;

// Fills a tensor with mostly small numbers, which are fit to be indices and sizes.
void FillTensor(const Tensor& tensor, Dice& dice);

// Calls a method of a linked Plan on seeded inputs: at their bounds, and then at smaller sizes. While a kernel runs,
// all but its operands and scratch is poisoned for AddressSanitizer. XNNPACK's microkernels are not instrumented, so a
// comparison afterwards finds what they wrote elsewhere, which gives Code::kInternal. A call that would take long, or
// much memory, gives Code::kCancelled.
Error RunChecked(const Plan& plan, const plan::Code& code, Dice& dice);

}  // namespace preheat::fuzz
