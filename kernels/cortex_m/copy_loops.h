#pragma once

#include "kernels/cortex_m/spans.h"

namespace preheat::cortex {

// Copies the span of tensor 1 to that of tensor 0.
void CopySpan(const Spans& spans, Index element_bytes);

}  // namespace preheat::cortex
