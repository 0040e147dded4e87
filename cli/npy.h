// NumPy's .npy files. NumPy lacks bf16 and c32, which travel as the void types V2 and V4.
#pragma once

#include <istream>
#include <ostream>
#include <string>

#include "cli/value.h"

namespace preheat::cli {

// Reads formats 1 to 3, in either element order and either byte order.
Value ReadNpy(std::istream& stream);
Value ReadNpyFile(const std::string& path);

// Writes a value in .npy format. A number or a string becomes an array of rank 0.
void WriteNpy(const Value& value, std::ostream& stream);
void WriteNpyFile(const Value& value, const std::string& path);

}  // namespace preheat::cli
