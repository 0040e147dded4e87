// A call whose result is a formula of its inputs.
#pragma once

#include "kernels/cpu/formula/formula.h"

namespace preheat {

// The shape rule, if the attribute words are the formula.
Status InferFormula(const Call& call, Results& results);

// Computes the whole result, on all workers.
Status EvaluateFormula(const Call& call, const Formula& formula);

}  // namespace preheat
