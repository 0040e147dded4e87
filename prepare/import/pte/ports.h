#pragma once

#include "prepare/import/pte/instructions.h"

namespace preheat::pte {

// Fills in the method's inputs and outputs from what the file declares.
void DescribePorts(const MethodCode& code, Method& method);

// Updates an output with what only lowering reveals: a number's kind, or a tensor's true bounds.
void RefinePort(Port& port, const TensorType& computed);

}  // namespace preheat::pte
