#pragma once

#include <string>
#include <utility>
#include <vector>

#include "prepare/import/import.h"

namespace preheat {

// Returns the tensors of a .safetensors file in the file's order. Their bytes point into `file`.
Expected<std::vector<std::pair<std::string, Replacement>>> ReadSafetensors(Bytes file);

}  // namespace preheat
