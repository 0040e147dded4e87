#pragma once

#include <preheat/tasks.h>

#include "tasks/generation/language_model.h"
#include "tasks/tokenizer/tokenizer.h"

namespace preheat::tasks {

// How a model wants to generate, by the files beside its tokenizer, or else by its own constant methods.
struct GenerationConfig {
  GenerationConfig(const Tokenizer& tokenizer, const LanguageModel& model);

  preheat_settings defaults = {};
  Ids stop_tokens;
  Ids suppressed;
  Ids suppressed_at_first;

  // A decoder that has an encoder begins with `decoder_start`. Then comes the likeliest of the `languages`, if there
  // are any, and then `decoder_prompt`.
  Ids decoder_start;
  Ids languages;
  Ids decoder_prompt;
};

}  // namespace preheat::tasks
