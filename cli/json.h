#pragma once

#include <optional>
#include <string>

#include "cli/reports.h"
#include "cli/value.h"

namespace preheat::cli {

// Gives nothing if `text` is not JSON. Also takes NaN, Infinity and -Infinity, as Python writes them.
std::optional<Value> ParseLiteral(const std::string& text);

std::string ToJson(const BenchReport& report);
std::string ToChromeTrace(const std::vector<NodeEvent>& events);
std::string ToJson(const InspectReport& report);
std::string ToJson(const CacheReport& report);

}  // namespace preheat::cli
