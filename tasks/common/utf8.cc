#include "tasks/common/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "tasks/common/failure.h"

namespace preheat::tasks {
namespace {

bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

// Gives how many bytes at the start of ill-formed text could still have begun a character, and at least 1.
size_t IllFormedLength(std::string_view text) {
  for (size_t length = std::min<size_t>(3, text.size()); length > 1; --length) {
    std::string completed(text.substr(0, length));
    completed.resize(4, '\x80');
    if (ValidLength(completed) > length) return length;
  }
  return 1;
}

}  // namespace

char32_t PreviousCharacter(std::string_view text, size_t& position) {
  do {
    --position;
  } while (position > 0 && IsContinuation(text[position]));
  size_t end = position;
  return NextCharacter(text, end);
}

size_t CharacterCount(std::string_view text) {
  return text.size() - std::count_if(text.begin(), text.end(), IsContinuation);
}

void AppendCharacter(std::string& text, char32_t character) {
  if (character < 0x80) return text.push_back(static_cast<char>(character));
  utf8proc_uint8_t bytes[4];
  text.append(reinterpret_cast<char*>(bytes), utf8proc_encode_char(static_cast<utf8proc_int32_t>(character), bytes));
}

size_t ValidLength(std::string_view text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  size_t valid = 0;
  while (valid < text.size()) {
    utf8proc_int32_t character = 0;
    const auto left = static_cast<utf8proc_ssize_t>(text.size() - valid);
    const utf8proc_ssize_t length = bytes[valid] < 0x80 ? 1 : utf8proc_iterate(bytes + valid, left, &character);
    if (length < 0) break;
    valid += length;
  }
  return valid;
}

void CheckUtf8(std::string_view text, std::string_view what) {
  if (const size_t valid = ValidLength(text); valid < text.size())
    RefuseArgument(what, " is not UTF-8, at byte ", valid);
}

std::string RepairUtf8(std::string_view bytes) {
  std::string text;
  for (;;) {
    const size_t valid = ValidLength(bytes);
    text += bytes.substr(0, valid);
    if (valid == bytes.size()) return text;
    text += kReplacementCharacter;
    bytes.remove_prefix(valid + IllFormedLength(bytes.substr(valid)));
  }
}

bool IsWhiteSpace(char32_t character) {
  if (character <= 0x85) return character == ' ' || (character >= '\t' && character <= '\r') || character == 0x85;
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(character));
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

bool IsPrintable(char32_t character) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(character));
  return character == ' ' || (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_SO);
}

char32_t ToCase(char32_t character, bool is_upper) {
  return (is_upper ? utf8proc_toupper : utf8proc_tolower)(static_cast<utf8proc_int32_t>(character));
}

size_t FindText(std::string_view text, std::string_view pattern, size_t start) {
  if (start > text.size() || pattern.size() > text.size() - start) return std::string_view::npos;
  if (pattern.empty()) return start;
  const void* found = memmem(text.data() + start, text.size() - start, pattern.data(), pattern.size());
  return found != nullptr ? static_cast<const char*>(found) - text.data() : std::string_view::npos;
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kMaxBytes = 200;
  std::string shown = RepairUtf8(text.substr(0, kMaxBytes));
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
  return Concatenate("'", shown, text.size() > kMaxBytes ? "...'" : "'");
}

}  // namespace preheat::tasks
