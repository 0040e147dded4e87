// What the command line shows of a model beyond the public API. Not installed, and free to change.
#pragma once

#include <preheat/preheat.h>

#include <string>

#include "api/arena_use.h"
#include "support/error.h"

namespace preheat {

// A method's graph after the passes, as text. A saved Plan has none.
Expected<std::string> GraphText(preheat_model* model, const char* method);

// Of a method that can be prepared as it is.
Expected<ArenaUse> ArenaUseOf(preheat_model* model, const char* method);

int ThreadsOf(const preheat_model* model);

// Whether the model was opened from a saved Plan.
bool IsSavedPlan(const preheat_model* model);

}  // namespace preheat
