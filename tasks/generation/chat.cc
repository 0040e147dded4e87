#include "tasks/generation/chat.h"

#include <algorithm>

#include "tasks/common/failure.h"
#include "tasks/common/json.h"
#include "tasks/common/utf8.h"
#include "tasks/jinja/operators.h"
#include "tasks/jinja/render.h"

namespace preheat::tasks {
namespace {

Dict ReadCallersObject(std::string_view json, Author author, std::string_view what) {
  try {
    return ParseJson(json, author).AsDict();
  } catch (const Failure& failure) {
    RefuseArgument(what, ": ", failure.what());
  }
}

// Some templates make a special token of the role, as in <|user|>. A plain word may therefore count as their own text.
Text RoleOf(const Message& message) {
  const bool is_word = message.role.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
  return Text(message.role, is_word ? Author::kTemplate : Author::kUser);
}

// As in transformers, a field that is null is left out.
Value ToValue(const Message& message) {
  const Author author = message.role == "assistant" ? Author::kAssistant : Author::kUser;
  Dict fields = {{"role", RoleOf(message)}};
  if (message.content) fields.emplace_back("content", Text(*message.content, author));
  for (const auto& [name, value] : ReadCallersObject(message.fields.value_or("{}"), author, "a message's fields")) {
    if (!value.is_missing()) jinja::Put(fields, name, value);
  }
  return fields;
}

// The limit lets a template compare every message with every other.
uint64_t StepsFor(size_t message_count, uint64_t bytes) {
  constexpr uint64_t kBaseSteps = 1 << 20;
  return kBaseSteps + 64 * uint64_t{message_count} * message_count + (64 + message_count) * bytes / 4;
}

}  // namespace

void CheckMessage(const Message& message) {
  CheckUtf8(message.role, "a message's role");
  CheckUtf8(message.content.value_or(""), "a message's content");
  if (message.content && message.content->size() > Text::kMaxBytes / 4) RefuseArgument("a message is far too long");
  ToValue(message);
}

Text RenderChat(const Tokenizer& tokenizer, const std::vector<Message>& messages, const char* variables,
                bool add_generation_prompt) {
  const Value given = ReadCallersObject(variables != nullptr ? variables : "{}", Author::kUser, "the chat's variables");
  const std::string_view source = tokenizer.ChatTemplate(!given["tools"].is_missing());
  if (source.empty()) {
    RefuseUnsupported("the tokenizer has no chat template: its folder needs a chat_template.jinja, or a ",
                      "tokenizer_config.json with one");
  }
  if (messages.empty()) RefuseArgument("the chat has no messages");
  List list(messages.size());
  std::transform(messages.begin(), messages.end(), list.begin(), ToValue);
  const Value all_messages = std::move(list);

  Dict all = tokenizer.description()["special_tokens"].AsDict();
  all.insert(all.end(), {{"tools", nullptr},
                         {"documents", nullptr},
                         {"add_generation_prompt", add_generation_prompt},
                         {"messages", all_messages}});
  all.insert(all.end(), given.AsDict().begin(), given.AsDict().end());
  const uint64_t steps = StepsFor(messages.size(), all_messages.weight() + given.weight());
  return At("the chat template", [&] { return jinja::Render(source, all, steps); });
}

}  // namespace preheat::tasks
