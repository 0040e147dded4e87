// A Jinja interpreter for chat templates. Templates are untrusted, so it limits their steps, memory and recursion. It
// also keeps the author of every byte through all string operations, so that the tokenizer can tell a user's text from
// the template's.
#pragma once

#include <cstdint>
#include <string_view>

#include "tasks/common/value.h"

namespace preheat::tasks::jinja {

// Renders a template with these variables, of which later ones win. It fails after `max_steps`.
Text Render(std::string_view source, const Dict& variables, uint64_t max_steps);

}  // namespace preheat::tasks::jinja
