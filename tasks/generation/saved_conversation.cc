#include "tasks/generation/saved_conversation.h"

#include "tasks/common/failure.h"
#include "tasks/common/files.h"
#include "tasks/common/json.h"
#include "tasks/common/utf8.h"

namespace preheat::tasks {
namespace {

enum : size_t { kMessagesSection, kTokensSection, kCallsSection };

Value OptionalText(const std::optional<std::string>& text) { return text ? Value(Text(*text)) : Value(nullptr); }

std::optional<std::string> OptionalString(const Value& object, std::string_view field) {
  return object[field].is_missing() ? std::nullopt : std::optional(object.String(field));
}

}  // namespace

SavedConversation SavedConversation::Read(std::string_view file) {
  const SectionReader sections(file, kConversationMagic);
  const Table<int32_t> tokens = sections.Get<int32_t>(kTokensSection);
  const Table<Context::Call> calls = sections.Get<Context::Call>(kCallsSection);
  SavedConversation saved{{}, {tokens.begin(), tokens.end()}, {calls.begin(), calls.end()}, sections.rest()};
  Context::CheckCalls(saved.calls, tokens.size());
  const Value messages = ParseJson(sections.Bytes(kMessagesSection));
  for (const Value& message : messages.AsList()) {
    saved.messages.push_back(
        {message.String("role"), OptionalString(message, "content"), OptionalString(message, "fields")});
    CheckMessage(saved.messages.back());
  }
  return saved;
}

void SavedConversation::CheckPath(const std::string& path) {
  CheckReplaceable(path);
  const std::string start = ReadStart(path, kConversationMagic.size());
  if (!start.empty() && start != kConversationMagic)
    RefuseArgument("cannot write ", Excerpt(path), ": it would replace a file that is no saved conversation");
}

std::string SavedConversation::WriteSections() const {
  List list;
  for (const Message& message : messages) {
    list.emplace_back(Dict{{"role", Text(message.role)},
                           {"content", OptionalText(message.content)},
                           {"fields", OptionalText(message.fields)}});
  }
  SectionWriter writer;
  writer.Set(kMessagesSection, ToJson(list).bytes());
  writer.Set(kTokensSection, tokens);
  writer.Set(kCallsSection, calls);
  return writer.Finish(kConversationMagic);
}

}  // namespace preheat::tasks
