// The file of a saved conversation: the sections of this struct, followed by a compact snapshot of the model's state.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tasks/generation/chat.h"
#include "tasks/generation/context.h"

namespace preheat::tasks {

inline constexpr std::string_view kConversationMagic = "PRECHAT1";

struct SavedConversation {
  // The result's snapshot points into `file`.
  static SavedConversation Read(std::string_view file);
  // Refuses a path that cannot be written, or whose file is neither empty nor a saved conversation.
  static void CheckPath(const std::string& path);
  // Gives all that comes before the snapshot.
  std::string WriteSections() const;

  std::vector<Message> messages;
  Ids tokens;
  std::vector<Context::Call> calls;
  std::string_view snapshot;
};

}  // namespace preheat::tasks
