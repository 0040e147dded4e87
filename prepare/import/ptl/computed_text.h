// Strings that depend on data, such as a label or a transcript. Each is a row of bytes in the Graph.
#pragma once

#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/ptl/eager.h"

namespace preheat::ptl {

// Memory is planned for this many bytes of a string or items of a list, if nothing else limits them.
inline constexpr int64_t kMaxLength = 1 << 14;

// Evaluates a decomposition of composite operators, whose result is a tensor.
Value* TensorFrom(Machine& m, std::string_view decomposition, Variables variables);

// Returns a row within a bound of kMaxLength. A call in which it is longer fails.
Value* Limited(Builder& b, Value* row);

// Returns the bytes of a string, whether it is known or computed.
Value* BytesOf(Machine& m, const Item& text);
Value* BytesOf(Machine& m, std::string_view text);

Item Concatenated(Machine& m, const Values& parts);
Item AreEqualTexts(Machine& m, const Item& x, const Item& y);

// Replaces each occurrence of `old` in a row of integers by the bytes of `text`, and returns a string. No two
// occurrences may overlap.
Item Replaced(Machine& m, Value* row, Value* old, std::string_view text);

}  // namespace preheat::ptl
