#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// A sum of gathers of one image times constant weights -> resize, if its taps are those of linear or cubic
// interpolation. That is how the exporter spells bicubic resizing, and in some versions linear and bilinear.
Error RecognizeResizes(Graph& graph, Method& method);

}  // namespace preheat
