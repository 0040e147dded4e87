// The inputs and outputs of one call.
#pragma once

#include <preheat/preheat.hpp>
#include <string>
#include <vector>

#include "tools/cli/arguments.h"
#include "tools/cli/value.h"

namespace preheat::cli {

std::vector<Value> ReadInputs(const Call& call);

// Inputs at their upper bounds. Floats lie in [-1, 1), and integers wide enough to be indices are 0.
std::vector<Value> MakeUpInputs(const preheat_method& method, uint64_t seed);

// What preheat_run takes. JSON has one kind of number, so a whole one also serves as a float.
std::vector<preheat_value> InputViews(const std::vector<Value>& inputs, const preheat_method& method);

// Like Execution::Run, but a refusal of made-up inputs says that they are.
void RunOn(Execution& execution, const preheat_method& method, const std::vector<preheat_value>& inputs, bool made_up);

std::vector<Value> CopyOutputs(const Execution& execution, const preheat_method& method);

// Creates `folder`, and writes 0.npy, 1.npy, ...
void WriteOutputs(const std::vector<Value>& outputs, const std::string& folder);

}  // namespace preheat::cli
