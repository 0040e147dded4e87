#pragma once

#include <map>
#include <optional>
#include <string>

#include "prepare/graph/graph.h"

namespace preheat::eager {

// The entries of a zip, by their names below its one top folder. Source code and debug records are left out.
using Archive = std::map<std::string, Bytes, std::less<>>;

bool IsZip(Bytes file);

// Reads a .ptl's zip. Stored entries point into `file`, and `owner` keeps the inflated copies of deflated ones. Returns
// nullopt for a valid zip that has no bytecode. With `check_crcs`, every entry is read and must match its CRC, even
// one that the result leaves out.
Expected<std::optional<Archive>> ReadArchive(Bytes file, Graph& owner, bool check_crcs);

inline std::string_view AsText(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

}  // namespace preheat::eager
