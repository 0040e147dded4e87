#pragma once

#include "prepare/memory/schedule.h"

namespace preheat {

// Turns a method into a list of steps, gives each result a buffer of its own, and finds the buffers' lifetimes.
Schedule Flatten(const Graph& graph, const Method& method, const ScheduleOptions& options);

}  // namespace preheat
