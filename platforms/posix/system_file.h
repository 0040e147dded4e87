#pragma once

#include <string>

namespace preheat {

// Reads a file in /proc or /sys, whose size is not known in advance. Returns an empty string if it cannot be read.
std::string ReadSystemFile(const std::string& path);

}  // namespace preheat
