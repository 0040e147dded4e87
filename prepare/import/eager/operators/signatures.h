// The index of all definitions.
#pragma once

#include <map>

#include "prepare/import/eager/operators/definition.h"

namespace preheat::eager {

// The version of aten's operators that every torch.export writes.
inline constexpr int64_t kNewestOperatorVersion = 10;

// Returns the signatures of all pure operators by name. In-place and out variants are not included.
const std::map<std::string, Signature, std::less<>>& PureSignatures();

// Resolves an operator name in a decomposition, which may omit the namespace own or aten, and the overload if it is the
// first one defined. Returns null if there is no such operator.
const Signature* SignatureInDecomposition(std::string_view name);

}  // namespace preheat::eager
