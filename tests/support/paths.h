#pragma once

#include <string>

namespace preheat {

// The absolute path of a file given from the project root, such as "tests/fixtures/add.pte".
std::string SourcePath(const std::string& relative);

// The absolute path of this build's `preheat` command.
std::string BinaryPath();

}  // namespace preheat
