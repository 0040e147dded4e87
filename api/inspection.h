// What the command line shows of a model beyond the public API. Not installed, and free to change.
#pragma once

#include <preheat/preheat.h>

#include <string>
#include <vector>

#include "prepare/graph/error.h"

namespace preheat {

// A method's graph after the passes, as text. A saved Plan has none.
Expected<std::string> GraphText(preheat_model* model, const char* method);

// Whether the model was opened from a saved Plan.
bool IsSavedPlan(const preheat_model* model);

// Every name that `disabled_passes` takes, but for "all", in the order of first use.
std::vector<std::string> PassNames();

}  // namespace preheat
