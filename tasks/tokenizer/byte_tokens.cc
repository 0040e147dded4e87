#include "tasks/tokenizer/byte_tokens.h"

#include <charconv>

#include "tasks/common/utf8.h"

namespace preheat::tasks {
namespace {

// A printable byte of Latin-1 stands for itself. The others get the characters from 256 on, in order.
struct Alphabet {
  static constexpr int kEnd = 256 + 68;

  constexpr Alphabet() {
    for (int16_t& byte : bytes) byte = -1;
    for (int16_t byte = 0, spare = 256; byte < 256; ++byte) {
      const bool is_printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      characters[byte] = is_printable ? byte : spare++;
      bytes[characters[byte]] = byte;
    }
  }

  int16_t characters[256] = {};
  int16_t bytes[kEnd] = {};
};

constexpr Alphabet kAlphabet;

}  // namespace

void AppendByteLevel(std::string& text, std::string_view bytes) {
  for (const unsigned char byte : bytes) {
    const int character = kAlphabet.characters[byte];
    if (character >= 0x80) text += static_cast<char>(0xC0 | character >> 6);
    text += static_cast<char>(character < 0x80 ? character : 0x80 | (character & 0x3F));
  }
}

std::optional<std::string> FromByteLevel(std::string_view token) {
  std::string bytes;
  for (size_t position = 0; position < token.size();) {
    const char32_t character = NextCharacter(token, position);
    if (character >= Alphabet::kEnd || kAlphabet.bytes[character] < 0) return std::nullopt;
    bytes += static_cast<char>(kAlphabet.bytes[character]);
  }
  return bytes;
}

std::string FallbackToken(char byte) {
  constexpr char kDigits[] = "0123456789ABCDEF";
  return {'<', '0', 'x', kDigits[byte >> 4 & 15], kDigits[byte & 15], '>'};
}

std::optional<char> FromFallbackToken(std::string_view token) {
  unsigned char byte = 0;
  if (token.size() != 6 || !StartsWith(token, "<0x") || token[5] != '>' ||
      std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) {
    return std::nullopt;
  }
  return static_cast<char>(byte);
}

}  // namespace preheat::tasks
