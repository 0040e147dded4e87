// The inputs and outputs of one call.
#pragma once

#include <optional>
#include <preheat/preheat.hpp>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "cli/value.h"

namespace preheat::cli {

// Reads the inputs that -i gave. A type, such as f32[1,3,224,224], stands for a made-up tensor.
std::vector<Value> ReadInputs(const Call& call, uint64_t seed);

// Makes up inputs at their upper bounds. Floats lie in [-1, 1), and integers wide enough to be indices are 0.
std::vector<Value> MakeUpInputs(const preheat_method& method, uint64_t seed);

// Returns inputs for a call that has none: made-up ones, or the first bundled ones if the file has no shapes. Returns
// nullopt if there are neither shapes nor bundled inputs.
std::optional<std::vector<Value>> DefaultInputs(const ModelArguments& arguments, const preheat_method& method,
                                                uint64_t seed);
// Works like DefaultInputs, but throws an error with advice if there are no inputs to be had.
std::vector<Value> RequireDefaultInputs(const ModelArguments& arguments, const preheat_method& method, uint64_t seed);

// Returns the inputs as preheat_run takes them, with the named ones in their places. JSON has only one kind of number,
// so an integer is converted where the method wants a float.
std::vector<preheat_value> InputViews(const std::vector<Value>& inputs, const preheat_method& method);

// Works like Execution::Run, but if made-up inputs are refused, the error says that they were made up.
void RunOn(Execution& execution, const preheat_method& method, const std::vector<preheat_value>& inputs, bool made_up);

std::vector<Value> CopyOutputs(const Execution& execution);

// Creates `folder`, and writes 0.npy, 1.npy, ... It removes the other files with such names, which an earlier run has
// left, except for those that `arguments` names as inputs.
void WriteOutputs(const std::vector<Value>& outputs, const std::string& folder, const Arguments& arguments);

}  // namespace preheat::cli
