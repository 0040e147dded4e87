// Takes a model as far as it goes, with seeded options and inputs. Each function gives the first refusal, unless there
// is a finding, which has Code::kInternal.
#pragma once

#include <preheat/preheat.h>

#include <memory>

#include "prepare/graph/graph.h"
#include "tests/fuzz/dice.h"

namespace preheat::fuzz {

using ModelHandle = std::unique_ptr<preheat_model, void (*)(preheat_model*)>;
using ExecutionHandle = std::unique_ptr<preheat_execution, void (*)(preheat_execution*)>;

Error ErrorOf(preheat_status status);
Error Worse(Error first, Error second);

// Opens a model with one thread. The bytes are kept.
Expected<ModelHandle> OpenModel(Bytes file, preheat_options options = PREHEAT_OPTIONS_INIT);
Expected<ExecutionHandle> NewExecution(preheat_model* model);

// Calls a method through the C API, and reads its outputs.
Error CallMethod(preheat_execution* execution, const preheat_method& method, Dice& dice);

// Opens a file of any format, and prepares and runs its first few methods.
Error RunFile(Bytes file, Dice& dice);

// Prepares and runs the first few methods of a graph that has been imported.
Error RunGraph(Graph& graph, Dice& dice);

}  // namespace preheat::fuzz
