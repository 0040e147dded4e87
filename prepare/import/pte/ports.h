#pragma once

#include "prepare/import/pte/instructions.h"

namespace preheat::pte {

// The method's inputs and outputs as far as the file declares them.
void DescribePorts(const MethodCode& code, Method& method);

// Adds what only lowering shows of an output: a number's kind, and a tensor's true bounds.
void RefinePort(Port& port, const TensorType& computed);

}  // namespace preheat::pte
