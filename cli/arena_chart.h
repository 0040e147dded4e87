#pragma once

#include <string>

#include "api/arena_use.h"

namespace preheat::cli {

// Draws the arena as an SVG, with nodes from left to right and offsets upwards. Each block has a tooltip that says what
// it holds.
std::string ArenaChart(const ArenaUse& use, const std::string& method);

}  // namespace preheat::cli
