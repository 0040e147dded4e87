// What the commands `generate` and `chat` share.
#pragma once

#include <preheat/tasks.hpp>
#include <string_view>

#include "cli/arguments.h"

namespace preheat::cli {

Tokenizer OpenTokenizer(const Arguments& arguments);
// Also checks the path to save to, restores a conversation, and sets the system prompt, if the arguments have them.
Generator OpenGenerator(const Arguments& arguments);
// Gives the model's defaults, changed by the arguments.
Settings SettingsOf(const Arguments& arguments, const Generator& generator);

// Prints generated text at once. A terminal gets no control characters but the line end and the tab.
void PrintGenerated(std::string_view text);

}  // namespace preheat::cli
