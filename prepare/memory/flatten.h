#pragma once

#include "prepare/memory/schedule.h"

namespace preheat {

// The steps of a method, with each result in a buffer of its own, and the buffers' lifetimes.
Schedule Flatten(const Graph& graph, const Method& method, const ScheduleOptions& options);

}  // namespace preheat
