#pragma once

#include <preheat/tasks.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/reports.h"
#include "cli/value.h"

namespace preheat::cli {

// Parses a JSON literal, or NaN, Infinity or -Infinity as Python writes them. Returns nullopt if `text` is not JSON.
std::optional<Value> ParseLiteral(const std::string& text);

// These read and write the lines of `preheat tokenize`. The readers throw if a line is anything else.
std::string ParseJsonString(const std::string& line);
std::vector<int32_t> ParseJsonIds(const std::string& line);
std::string ToJsonString(const std::string& text);
std::string ToJsonIds(const std::vector<int32_t>& ids);

struct GenerateReport {
  std::vector<int32_t> ids;
  std::string text;
  std::optional<double> first_token_ms;
  std::optional<double> token_ms;  // The median of the later tokens.
  preheat_generation generation = {};
};

std::string ToJson(const GenerateReport& report);
std::string ToJson(const BenchReport& report);
std::string ToChromeTrace(const std::vector<NodeEvent>& events);
std::string ToJson(const InspectReport& report);
std::string ToJson(const CacheReport& report);

}  // namespace preheat::cli
