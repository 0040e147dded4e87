#pragma once

#include <preheat/preheat.hpp>

#include "cli/arguments.h"

namespace preheat::cli {

// On a terminal, the model shows its progress whenever preparing takes long.
Model Open(const ModelArguments& arguments);

// Removes what a failed preparation left of its progress.
void ClearProgress();

}  // namespace preheat::cli
