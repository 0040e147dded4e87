#pragma once

#include <set>
#include <string>
#include <string_view>

#include "prepare/import/pte/container.h"

namespace preheat::pte {

inline constexpr std::string_view kCpuBackendName = "CpuBackend";
inline constexpr std::string_view kXnnpackName = "XnnpackBackend";

// Returns the operator's name and overload as the table of lowerings spells them, such as "aten::add.out".
std::string FullName(const wire::Operator& op);

// Returns the names of all operators and backends that the methods of a .pte or .bpte call.
Expected<std::set<std::string>> OperatorNames(Bytes file);

}  // namespace preheat::pte
