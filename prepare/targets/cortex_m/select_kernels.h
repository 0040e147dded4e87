#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// The select_kernels pass for a Cortex-M with no extension, with the DSP extension, and with Helium. Constant weights
// are packed.
Error SelectScalarKernels(Graph& graph, Method& method);
Error SelectSimd32Kernels(Graph& graph, Method& method);
Error SelectHeliumKernels(Graph& graph, Method& method);

}  // namespace preheat
