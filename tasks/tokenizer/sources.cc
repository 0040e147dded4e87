#include "tasks/tokenizer/sources.h"

#include <algorithm>
#include <tuple>

#include "tasks/common/failure.h"
#include "tasks/common/json.h"
#include "tasks/common/utf8.h"

namespace preheat::tasks {
namespace {

constexpr const char* kGenerationFields[] = {"eos_token_id",
                                             "decoder_start_token_id",
                                             "forced_bos_token_id",
                                             "max_new_tokens",
                                             "do_sample",
                                             "temperature",
                                             "top_k",
                                             "top_p",
                                             "min_p",
                                             "repetition_penalty",
                                             "suppress_tokens",
                                             "begin_suppress_tokens",
                                             "lang_to_id",
                                             "task_to_id",
                                             "no_timestamps_token_id"};

// Python writes Infinity and NaN, which some models' config.json has, and which JSON lacks. They become null.
// That would hide a wrong setting, so generation_config.json does not get it.
std::string WithoutInfinities(std::string_view json) {
  std::string plain;
  bool is_in_string = false;
  while (!json.empty()) {
    size_t length = is_in_string && json[0] == '\\' ? 2 : 1;
    std::string_view next = json.substr(0, length);
    is_in_string = is_in_string != (next == "\"");
    for (const std::string_view word : {"Infinity", "-Infinity", "NaN"}) {
      if (!is_in_string && StartsWith(json, word)) std::tie(next, length) = std::pair("null", word.size());
    }
    plain += next;
    json.remove_prefix(std::min(length, json.size()));
  }
  return plain;
}

Value ReadObject(const Sources& sources, SourceFile file) {
  if (!sources[file]) return {};
  const std::string json = file != kGenerationConfig ? WithoutInfinities(*sources[file]) : std::string(*sources[file]);
  return At(kSourceNames[file], [&] { return Value(ParseJson(json).AsDict()); });
}

std::string ReadTemplate(const Sources& sources, SourceFile file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string_view text = sources[file].value_or("");
  if (ValidLength(text) < text.size()) RefuseFile(kSourceNames[file], ": it is not UTF-8, at byte ", ValidLength(text));
  return std::string(text.substr(StartsWith(text, kByteOrderMark) ? kByteOrderMark.size() : 0));
}

// The field "chat_template" is one template, or a list of named ones.
std::string NamedTemplate(const Value& config, std::string_view name) {
  if (!config["chat_template"].Is(Value::Kind::kList))
    return name == "default" ? config.String("chat_template", "") : "";
  for (const Value& entry : config.Items("chat_template")) {
    if (entry.String("name") == name) return entry.String("template");
  }
  return "";
}

// A token is given by its text, or by an object with that as its "content".
void AddSpecialTokens(const Value& config, Dict& tokens) {
  if (!config.Is(Value::Kind::kDict)) return;
  for (const auto& [name, token] : config.AsDict()) {
    const Value& text = token.Is(Value::Kind::kDict) ? token["content"] : token;
    if (EndsWith(name.AsString(), "_token") && text.Is(Value::Kind::kText)) tokens.emplace_back(name, text);
  }
}

}  // namespace

Companions::Companions(const Sources& sources)
    : chat_template(ReadTemplate(sources, kTemplateJinja)), tool_template(ReadTemplate(sources, kToolTemplateJinja)) {
  const Value config = ReadObject(sources, kTokenizerConfig);
  for (const SourceFile file : {kTokenizerConfig, kTemplateJson}) {
    if (!chat_template.empty()) break;
    const Value holder = file == kTokenizerConfig ? config : ReadObject(sources, file);
    At(kSourceNames[file], [&] {
      chat_template = NamedTemplate(holder, "default");
      if (tool_template.empty()) tool_template = NamedTemplate(holder, "tool_use");
    });
  }

  // Later entries win. transformers reads the older file only for a configuration that does not list the added tokens.
  const Value map = ReadObject(sources, kSpecialTokensMap);
  const bool is_older = config["added_tokens_decoder"].is_missing();
  for (const Value& source : {map, config, config["extra_special_tokens"], is_older ? map : Value()})
    AddSpecialTokens(source, special_tokens);

  const Value settings = ReadObject(sources, sources[kGenerationConfig] ? kGenerationConfig : kModelConfig);
  for (const char* field : kGenerationFields) {
    const Value& value = settings[field].is_missing() ? settings["text_config"][field] : settings[field];
    if (!value.is_missing()) generation.emplace_back(field, value);
  }
}

}  // namespace preheat::tasks
