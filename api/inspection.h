// What the command line shows of a model beyond the public API. This header is not installed, and may change.
#pragma once

#include <preheat/preheat.h>

#include <optional>
#include <string>

#include "api/arena_use.h"
#include "api/slow_nodes.h"
#include "prepare/emit/precision_report.h"
#include "support/error.h"

namespace preheat {

// Prints a method's graph after the passes. It fails for a saved Plan, which has no graph.
Expected<std::string> GraphText(preheat_model* model, const char* method);

// Prepares a method that needs no further shapes, and lists the blocks of its arena.
Expected<ArenaUse> ArenaUseOf(preheat_model* model, const char* method);

// Prepares a method that needs no further shapes, and tells what the precision `auto` has chosen for it, if anything.
Expected<std::optional<PrecisionReport>> PrecisionReportOf(preheat_model* model, const char* method);

// Prepares a method that needs no further shapes, and lists its nodes that are likely to be slow.
Expected<SlowNodes> SlowNodesOf(preheat_model* model, const char* method);

int ThreadsOf(const preheat_model* model);

// Whether the model was opened from a saved Plan.
bool IsSavedPlan(const preheat_model* model);

}  // namespace preheat
