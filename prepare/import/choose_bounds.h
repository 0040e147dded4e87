#pragma once

#include "prepare/import/import.h"

namespace preheat {

// Decides which sizes a method with symbols is planned for. An importer calls it once the method has its name, symbols
// and inputs, and before it builds the body. It sets each symbol's `bound`, and gives each input with rules its type's
// sizes and dynamism at those bounds. `method_count` is the number of methods in the file.
Error ChooseBounds(Method& method, size_t method_count, const ImportSources& sources);

// Returns the size that a rule gives when its symbol is at its bound. The rule is not kUnknown.
int64_t SizeAtBound(const Method& method, const AxisRule& rule);

}  // namespace preheat
