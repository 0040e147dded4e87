#pragma once

#include <string>

namespace preheat {

// Returns the folder in which the command and the Python package keep Plans by default. It is empty if the user has no
// home.
std::string UserCacheFolder();

}  // namespace preheat
