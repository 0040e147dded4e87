// The inputs and outputs of one call.
#pragma once

#include <optional>
#include <preheat/preheat.hpp>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "cli/value.h"

namespace preheat::cli {

// A type among them, such as f32[1,3,224,224], stands for a made-up tensor.
std::vector<Value> ReadInputs(const Call& call, uint64_t seed);

// Inputs at their upper bounds. Floats lie in [-1, 1), and integers wide enough to be indices are 0.
std::vector<Value> MakeUpInputs(const preheat_method& method, uint64_t seed);

// For a call without inputs: made-up ones, or the first that are bundled in a file without shapes, if there are any.
std::optional<std::vector<Value>> DefaultInputs(const ModelArguments& arguments, const preheat_method& method,
                                                uint64_t seed);
// The same, but says what to do if there are none.
std::vector<Value> RequireDefaultInputs(const ModelArguments& arguments, const preheat_method& method, uint64_t seed);

// What preheat_run takes. JSON has one kind of number, so a whole one also serves as a float.
std::vector<preheat_value> InputViews(const std::vector<Value>& inputs, const preheat_method& method);

// Like Execution::Run, but a refusal of made-up inputs says that they are.
void RunOn(Execution& execution, const preheat_method& method, const std::vector<preheat_value>& inputs, bool made_up);

std::vector<Value> CopyOutputs(const Execution& execution);

// Creates `folder`, and writes 0.npy, 1.npy, ...
void WriteOutputs(const std::vector<Value>& outputs, const std::string& folder);

}  // namespace preheat::cli
