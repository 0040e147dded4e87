#pragma once

#include <map>
#include <optional>
#include <string>

#include "prepare/graph/graph.h"

namespace preheat::eager {

// The entries of a zip, by their names below its one top folder. Those that no importer reads, such as source code, are
// left out.
using Archive = std::map<std::string, Bytes, std::less<>>;

bool IsZip(Bytes file);

enum class ArchiveKind : uint8_t {
  kMobile,  // A .ptl.
  kExport,  // A .pt2.
  kSaved,   // What torch.save writes, as a .pt2 holds it for a tensor subclass. It may not be compressed.
};

// Reads a zip. Stored entries point into `file`, and `owner` keeps the inflated copies of deflated ones. Returns
// nullopt for a zip of another kind. With `check_crcs`, every entry is read and must match its CRC, even one that the
// result leaves out.
Expected<std::optional<Archive>> ReadArchive(Bytes file, Graph& owner, bool check_crcs,
                                             ArchiveKind kind = ArchiveKind::kMobile);

inline std::string_view AsText(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

}  // namespace preheat::eager
