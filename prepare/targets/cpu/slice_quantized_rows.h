#pragma once

#include "prepare/passes/rewrite.h"

namespace preheat {

// slice(quantized matmul(x)) -> quantized matmul(slice(x)), for a slice of rows that may follow casts. hoist_slices
// does not know these kernels, and a language model's last token is such a slice.
Value* SliceQuantizedRows(Rewriter& b, Node& node);

}  // namespace preheat
