#pragma once

#include <string_view>

#include "prepare/graph/graph.h"

namespace preheat {

// Adds the states and methods of a text, as Print gives it, to `graph`. This is for tests and experiments, which may
// also write the form more freely (docs/passes.md):
//
//   $w: f32[8,4] = random
//   method(%x: f32[2,8]) {
//     %y = matmul(%x, $w) activation=clamp beta=6
//     yield(%y)
//   }
//
// A slot that is given only by its hash gets random elements.
Error Parse(std::string_view text, Graph& graph);

}  // namespace preheat
