// Imports the payload of ExecuTorch's CpuBackend delegate, which is a graph of PyTorch's pure operators with static
// shapes. A call's arguments are the graph's inputs and then its outputs.
#pragma once

#include "prepare/import/pte/callees.h"
#include "prepare/import/pte/stored_data.h"

namespace preheat::pte {

// Checks a delegate, lists the operators in it that have no lowering, and returns its number of inputs.
Expected<size_t> CheckCpuDelegate(const wire::Delegate& delegate, Bytes payload, Callees& callees,
                                  UnsupportedList& unsupported);

// Adds the nodes of a payload that has been checked, and returns its outputs. Errors are recorded in the builder.
Values LowerCpuDelegate(Builder& b, Bytes payload, const Values& inputs, Callees& callees, const StoredData& data);

}  // namespace preheat::pte
