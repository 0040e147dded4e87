#pragma once

#include <string>
#include <string_view>

#include "tasks/tokenizer/sources.h"

namespace preheat::tasks {

// Turns a tokenizer's files into the tables of layout.h. `source_key` is stored with them.
std::string PrepareTokenizer(const Sources& sources, std::string_view source_key);

}  // namespace preheat::tasks
