#pragma once

#include <preheat/preheat.hpp>

#include "cli/arguments.h"

namespace preheat::cli {

// Opens the model that the arguments name. On a terminal, it shows its progress whenever preparing takes long.
Model Open(const ModelArguments& arguments);

// Erases the progress line, which a failed preparation leaves on the terminal.
void ClearProgress();

}  // namespace preheat::cli
