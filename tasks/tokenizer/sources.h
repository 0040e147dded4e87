// The files of a tokenizer, as Hugging Face saves them.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "tasks/common/value.h"

namespace preheat::tasks {

enum SourceFile : uint8_t {
  kTokenizerJson,
  kTokenizerConfig,
  kSpecialTokensMap,
  kGenerationConfig,
  kModelConfig,
  kTemplateJinja,
  kTemplateJson,
  kToolTemplateJinja,
  kSourceFileCount
};

inline constexpr const char* kSourceNames[kSourceFileCount] = {
    "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "generation_config.json",
    "config.json",    "chat_template.jinja",   "chat_template.json",      "additional_chat_templates/tool_use.jinja"};

// The contents of each file that exists.
using Sources = std::array<std::optional<std::string_view>, kSourceFileCount>;

// What the files beside tokenizer.json say.
struct Companions {
  explicit Companions(const Sources& sources);

  std::string chat_template;  // Empty if there is none.
  std::string tool_template;
  Dict special_tokens;  // The text of each by its name, such as "bos_token".
  Dict generation;      // Those fields of generation_config.json that a generator uses.
};

}  // namespace preheat::tasks
