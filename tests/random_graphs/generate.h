#pragma once

#include "tests/random_graphs/sketch.h"

namespace preheat::random_graphs {

// Returns a valid random graph, which is the same for one seed and one compiler.
Sketch Generate(uint32_t seed);

}  // namespace preheat::random_graphs
