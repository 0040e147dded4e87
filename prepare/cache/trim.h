#pragma once

#include <string>

#include "runtime/platform.h"

namespace preheat {

// Removes what killed processes left behind, and then the least recently used Plans until the others fit `limit_bytes`.
// The file called `spared` neither counts nor goes, and nor does any whose name the cache could not have made.
void TrimCache(Platform& platform, const std::string& folder, const std::string& spared, uint64_t limit_bytes);

}  // namespace preheat
