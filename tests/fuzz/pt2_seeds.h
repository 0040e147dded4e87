#pragma once

#include <string>

#include "tests/fuzz/targets.h"

namespace preheat::fuzz {

// Makes a seed of each .pt2 under a folder that is small enough once it has lost all that the importer does not read.
Inputs Pt2Seeds(const std::string& folder);

}  // namespace preheat::fuzz
