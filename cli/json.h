#pragma once

#include <optional>
#include <string>

#include "cli/reports.h"
#include "cli/value.h"

namespace preheat::cli {

// Parses a JSON literal, or NaN, Infinity or -Infinity as Python writes them. Returns nullopt if `text` is not JSON.
std::optional<Value> ParseLiteral(const std::string& text);

std::string ToJson(const BenchReport& report);
std::string ToChromeTrace(const std::vector<NodeEvent>& events);
std::string ToJson(const InspectReport& report);
std::string ToJson(const CacheReport& report);

}  // namespace preheat::cli
