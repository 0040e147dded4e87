// The two ways in which vocabularies spell raw bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace preheat::tasks {

// Byte-level BPE has a printable character for each byte.
void AppendByteLevel(std::string& text, std::string_view bytes);
// Gives nothing if the token has another character.
std::optional<std::string> FromByteLevel(std::string_view token);

// Byte fallback has tokens such as <0x0A>.
std::string FallbackToken(char byte);
std::optional<char> FromFallbackToken(std::string_view token);

}  // namespace preheat::tasks
