// Unicode's properties and normal forms, as Hugging Face's `tokenizers` has them.
#pragma once

#include <string>
#include <string_view>

namespace preheat::tasks {

bool IsControl(char32_t character);  // Also a format character, or one for private use.
bool IsPunctuation(char32_t character);
bool IsNonspacingMark(char32_t character);
bool IsMark(char32_t character);
bool IsNumeric(char32_t character);
bool IsWordCharacter(char32_t character);

void AppendLowercase(std::string& text, char32_t character);

struct NormalForm {
  bool is_compatible;  // The K of NFKC.
  bool is_composed;
};
std::string ToNormalForm(std::string_view text, NormalForm form);

// Gives the end of the extended grapheme cluster that begins at `start`.
size_t EndOfGrapheme(std::string_view text, size_t start);

}  // namespace preheat::tasks
