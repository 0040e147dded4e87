#pragma once

#include "support/error.h"

namespace preheat {

// Returns an error that says what kind of file this is and what to do with it. `wanted` names the kind that was
// expected, such as "a .pte model".
Error RefuseForeignFile(Bytes file, std::string_view wanted);

}  // namespace preheat
