#pragma once

#include <string>

#include "prepare/import/eager/archive.h"

namespace preheat::fuzz {

// Writes a zip archive without compression.
std::string Zipped(const eager::Archive& archive);
// Returns the entries that an importer reads, or none if the file is no such archive. They point into `file` or
// `owner`.
eager::Archive Unzipped(Bytes file, Graph& owner, eager::ArchiveKind kind);

}  // namespace preheat::fuzz
