#pragma once

#include <string>

namespace preheat {

// Where the command and the Python package keep Plans unless told otherwise. Empty if the user has no home.
std::string UserCacheFolder();

}  // namespace preheat
