#pragma once

#include <string>
#include <utility>
#include <vector>

#include "prepare/import/import.h"

namespace preheat {

// The tensors of a .safetensors file, in its order. They point into it.
Expected<std::vector<std::pair<std::string, Replacement>>> ReadSafetensors(Bytes file);

}  // namespace preheat
