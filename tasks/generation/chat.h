#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tasks/common/text.h"
#include "tasks/tokenizer/tokenizer.h"

namespace preheat::tasks {

// An owning preheat_message.
struct Message {
  std::string role;
  std::optional<std::string> content;
  std::optional<std::string> fields;
};

// Refuses a message whose text is not UTF-8, or whose fields are no JSON object.
void CheckMessage(const Message& message);

// Puts messages through the tokenizer's chat template. `variables` is null, or a JSON object.
Text RenderChat(const Tokenizer& tokenizer, const std::vector<Message>& messages, const char* variables,
                bool add_generation_prompt);

}  // namespace preheat::tasks
