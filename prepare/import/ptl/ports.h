// Maps a method's nested arguments and result to the flat lists of inputs and outputs that a caller sees.
#pragma once

#include "prepare/import/import.h"
#include "prepare/import/ptl/eager.h"
#include "prepare/import/ptl/file/bytecode.h"

namespace preheat::ptl {

// Returns the inputs as far as the declared types describe them: a kind and a name for each, with one input standing
// for all items of a list.
std::vector<Port> DeclaredInputs(const Function& function, const Bytecode& bytecode);

// Which number inputs remain run-time values, rather than being fixed while preparing.
enum class OpenNumbers : uint8_t { kAll, kReals, kNone };

// Adds the method's inputs and their parameters, and returns the arguments that follow self. A tuple takes one input
// for each item. A list takes inputs for as long as they fit or until a None, and a dict takes keys and values in turn.
Items TakeInputs(Machine& m, const Function& function, const Bytecode& bytecode, const Example& example,
                 OpenNumbers open, Method& method);

// Adds the method's outputs in depth-first order, and returns the graph values of those that are not literals.
Values GiveOutputs(Machine& m, const Item& result, Method& method);

}  // namespace preheat::ptl
