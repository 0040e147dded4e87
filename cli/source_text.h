// Pieces of the sources that the command writes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/source_index.h"

namespace preheat::cli {

// Returns C++ source that defines `const preheat::Kernel* const <array>[]` with these kernels and a final null. The
// source needs no header.
std::string KernelArrayText(const std::vector<const KernelSource*>& kernels, const std::string& array);

// Writes `text` to a file unless the file already holds it, so that builds see no change. Throws if it cannot write.
void WriteIfChanged(const std::string& path, std::string_view text);

}  // namespace preheat::cli
