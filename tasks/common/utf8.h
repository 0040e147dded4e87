#pragma once

#include <string>
#include <string_view>

namespace preheat::tasks {

inline constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

// Reads the character at `position`, and moves past it. Text that is not valid gives wrong characters, but is safe.
inline char32_t NextCharacter(std::string_view text, size_t& position) {
  const auto first = static_cast<unsigned char>(text[position++]);
  if (first < 0x80) return first;
  int following = first < 0xE0 ? 1 : first < 0xF0 ? 2 : 3;
  char32_t character = first & (0x3F >> following);
  for (; following > 0 && position < text.size(); --following) character = character << 6 | (text[position++] & 0x3F);
  return character;
}

// Reads the character before `position`, and moves back to its start.
char32_t PreviousCharacter(std::string_view text, size_t& position);

size_t CharacterCount(std::string_view text);
void AppendCharacter(std::string& text, char32_t character);

// Gives the length of the longest start of `text` that is valid UTF-8.
size_t ValidLength(std::string_view text);
// Refuses invalid UTF-8 as a bad argument. `what` names the text.
void CheckUtf8(std::string_view text, std::string_view what);
// Replaces each maximal ill-formed part with U+FFFD, as Unicode recommends.
std::string RepairUtf8(std::string_view bytes);

// Tells whether a character has Unicode's property White_Space.
bool IsWhiteSpace(char32_t character);
// Tells whether a character is assigned and visible, or is the plain space.
bool IsPrintable(char32_t character);
char32_t ToCase(char32_t character, bool is_upper);

inline bool StartsWith(std::string_view text, std::string_view start) { return text.substr(0, start.size()) == start; }
inline bool EndsWith(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

// Like std::string_view::find, but in linear time for any pattern.
size_t FindText(std::string_view text, std::string_view pattern, size_t start = 0);

// Makes text from a file fit for a message: it is quoted, cut short, and free of control characters.
std::string Excerpt(std::string_view text);

}  // namespace preheat::tasks
