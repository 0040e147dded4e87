// What the fuzzer does with an input, for each reader. The ordinary tests replay inputs through the same functions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace preheat::fuzz {

using Inputs = std::vector<std::string>;

struct Target {
  const char* name;
  // Reads an input, and prepares and runs what that accepts. Gives the first refusal. Code::kInternal is a finding.
  Error (*try_input)(std::string_view input);
  // Makes inputs that the target accepts, from the models in a folder, at any depth, or else from the fixtures.
  Inputs (*seeds)(const std::string& folder);
};

Span<const Target> Targets();

std::string Contents(const std::string& path);

// Lists, in sorted order, the files under a folder whose names have this ending.
std::vector<std::string> PathsIn(const std::string& folder, std::string_view ending);

}  // namespace preheat::fuzz
