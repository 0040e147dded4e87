#include "tasks/generation/generation_config.h"

#include <algorithm>

#include "tasks/common/failure.h"

namespace preheat::tasks {

GenerationConfig::GenerationConfig(const Tokenizer& tokenizer, const LanguageModel& model) {
  constexpr int64_t kTopKOfTransformers = 50;
  const Value& config = tokenizer.description()["generation"];
  const auto append = [](Ids& ids, const Value& object, std::string_view field) {
    for (const int32_t id : At(field, [&] { return ReadIds(object[field]); })) ids.push_back(id);
  };
  At("the tokenizer's generation_config.json", [&] {
    defaults.struct_bytes = sizeof(defaults);
    defaults.max_tokens = config.Integer("max_new_tokens", -1);
    defaults.repetition_penalty = config.Real("repetition_penalty", 1);
    const bool samples = config.Flag("do_sample", false);
    defaults.temperature = samples ? config.Real("temperature", 1) : 0;
    defaults.top_k = std::max<int64_t>(config.Integer("top_k", samples ? kTopKOfTransformers : 0), 0);
    defaults.top_p = config.Real("top_p", 1);
    defaults.min_p = config.Real("min_p", 0);

    append(stop_tokens, config, "eos_token_id");
    append(stop_tokens, tokenizer.description(), "eos_token_id");
    append(suppressed, config, "suppress_tokens");
    append(suppressed_at_first, config, "begin_suppress_tokens");
    append(decoder_start, config, "decoder_start_token_id");
    append(decoder_prompt, config, "forced_bos_token_id");
    append(decoder_prompt, config["task_to_id"], "transcribe");
    append(decoder_prompt, config, "no_timestamps_token_id");
    if (config["lang_to_id"].is_missing()) return;
    for (const auto& language : config["lang_to_id"].AsDict())
      append(languages, config["lang_to_id"], language.first.AsString());
  });
  // An exporter may write default ids, which are ordinary text to this tokenizer.
  const bool has_named_stops = !stop_tokens.empty();
  for (const int32_t id : model.stop_tokens()) {
    if (!has_named_stops || tokenizer.IsSpecial(id)) stop_tokens.push_back(id);
  }
  if (decoder_start.empty()) decoder_start = model.decoder_start();
  if (model.has_encoder() && decoder_start.empty()) {
    RefuseUnsupported("the decoder's first token is unknown: the tokenizer's folder needs a generation_config.json or ",
                      "a config.json with decoder_start_token_id");
  }
}

}  // namespace preheat::tasks
