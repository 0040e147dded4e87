#pragma once

namespace preheat::cli {

// What the f32 GEMM microkernel reaches on operands in the level 1 cache. Takes 50 ms.
double PeakGflopsOfOneCore();

}  // namespace preheat::cli
