// Saved Plans for tests. It includes neither the internal headers nor preheat.hpp, which cannot be used together.
#pragma once

#include <string>

namespace preheat::api_testing {

// Returns the path of a Plan that release 0.2 saved, given a name such as "packed/winograd/armv8".
std::string ReleasedPlan(const std::string& name);

// Returns the bytes of a saved Plan for a graph's text.
std::string SavedFromGraph(const char* text);

}  // namespace preheat::api_testing
