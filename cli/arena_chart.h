#pragma once

#include <string>

#include "api/arena_use.h"

namespace preheat::cli {

// An SVG with the nodes from left to right and the offsets upwards. Each block tells what it holds when pointed at.
std::string ArenaChart(const ArenaUse& use, const std::string& method);

}  // namespace preheat::cli
