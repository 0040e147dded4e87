#pragma once

#include "support/error.h"

namespace preheat {

// Says what a file is, as far as its bytes tell, and what to do about it. `wanted` is what it is not: "a .pte model".
Error RefuseForeignFile(Bytes file, std::string_view wanted);

}  // namespace preheat
