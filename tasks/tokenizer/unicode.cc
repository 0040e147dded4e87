#include "tasks/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <vector>

#include "tasks/common/utf8.h"

namespace preheat::tasks {
namespace {

struct CharacterRange {
  char32_t first;
  char32_t last;
};

// `tokenizers` has its categories from Unicode 8, and its normal forms and marks from Unicode 9. Models were trained
// with that, so what Unicode has added since must not count. These ranges hold the additions that would matter.
// `python -m tools.tasks.compare_tokenizers --every-character` checks them.
constexpr CharacterRange kAfterUnicode8[] = {
    {0x61D, 0x61D},     {0x7FD, 0x7FD},     {0x890, 0x8E2},     {0x9FD, 0x9FE},     {0xA76, 0xA76},
    {0xAFA, 0xAFF},     {0xB55, 0xB55},     {0xC04, 0xC3C},     {0xC77, 0xC77},     {0xC84, 0xC84},
    {0xD00, 0xD00},     {0xD3B, 0xD3C},     {0xD81, 0xD81},     {0xEBA, 0xEBA},     {0xECE, 0xECE},
    {0x180F, 0x1886},   {0x1ABF, 0x1ACE},   {0x1B7D, 0x1B7E},   {0x1DF6, 0x1DFB},   {0x2E43, 0x2E5D},
    {0xA82C, 0xA82C},   {0xA8C5, 0xA8C5},   {0xA8FF, 0xA8FF},   {0xA9BD, 0xA9BD},   {0x10D24, 0x10F89},
    {0x11070, 0x11074}, {0x110C2, 0x110CD}, {0x111C9, 0x111C9}, {0x111CF, 0x111CF}, {0x1123E, 0x11241},
    {0x1133B, 0x1133B}, {0x11438, 0x1145E}, {0x11660, 0x1166C}, {0x116B9, 0x116B9}, {0x1182F, 0x11FFF},
    {0x12FF1, 0x13455}, {0x16E97, 0x16F4F}, {0x16FE2, 0x16FE4}, {0x1CF00, 0x1CF46}, {0x1E000, 0x1E4EF},
    {0x1E944, 0x1E95F}};
constexpr CharacterRange kAfterUnicode9[] = {
    {0x7FD, 0x7FD},     {0x898, 0x89F},     {0x8CA, 0x8D3},     {0x9FE, 0x9FE},     {0xAFA, 0xAFF},
    {0xB55, 0xB55},     {0xC04, 0xC04},     {0xC3C, 0xC3C},     {0xCF3, 0xCF3},     {0xD00, 0xD00},
    {0xD3B, 0xD3C},     {0xD81, 0xD81},     {0xEBA, 0xEBA},     {0xECE, 0xECE},     {0x1715, 0x1715},
    {0x180F, 0x180F},   {0x1ABF, 0x1ACE},   {0x1CF7, 0x1CF7},   {0x1DF6, 0x1DFA},   {0x32FF, 0x32FF},
    {0xA7F2, 0xA7F4},   {0xA82C, 0xA82C},   {0xA8FF, 0xA8FF},   {0xAB69, 0xAB69},   {0x10781, 0x107BA},
    {0x10D24, 0x10F85}, {0x11070, 0x11074}, {0x110C2, 0x110C2}, {0x11145, 0x11146}, {0x111C9, 0x111C9},
    {0x111CE, 0x111CF}, {0x11241, 0x11241}, {0x1133B, 0x1133B}, {0x1145E, 0x1145E}, {0x1182C, 0x11A99},
    {0x11D31, 0x13455}, {0x16F4F, 0x16F4F}, {0x16F7F, 0x16F87}, {0x16FE4, 0x16FF1}, {0x1CF00, 0x1CF46},
    {0x1E030, 0x1E4EF}, {0x1F16C, 0x1F16C}, {0x1FBF0, 0x1FBF9}};

// Its numbers and its capital letters are from Unicode 17, which is newer than utf8proc's.
constexpr struct {
  CharacterRange capitals;
  char32_t first_small;
} kNewCapitals[] = {{{0x1C89, 0x1C89}, 0x1C8A},   {{0xA7CB, 0xA7CB}, 0x264},  {{0xA7CC, 0xA7CC}, 0xA7CD},
                    {{0xA7CE, 0xA7CE}, 0xA7CF},   {{0xA7D2, 0xA7D2}, 0xA7D3}, {{0xA7D4, 0xA7D4}, 0xA7D5},
                    {{0xA7DA, 0xA7DA}, 0xA7DB},   {{0xA7DC, 0xA7DC}, 0x19B},  {{0x10D50, 0x10D65}, 0x10D70},
                    {{0x16EA0, 0x16EB8}, 0x16EBB}};
constexpr CharacterRange kNewNumbers[] = {{0x10D40, 0x10D49}, {0x116D0, 0x116E3}, {0x11BF0, 0x11BF9},
                                          {0x11DE0, 0x11DE9}, {0x16130, 0x16139}, {0x16D70, 0x16D79},
                                          {0x16FF4, 0x16FF6}, {0x1CCF0, 0x1CCF9}, {0x1E5F1, 0x1E5FA}};

template <size_t kCount>
bool IsIn(const CharacterRange (&ranges)[kCount], char32_t character) {
  if (character < ranges[0].first) return false;
  const CharacterRange* range =
      std::partition_point(ranges, ranges + kCount, [&](const CharacterRange& one) { return one.last < character; });
  return range != ranges + kCount && range->first <= character;
}

bool HasCategory(char32_t character, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(character));
  return category >= first && category <= last;
}

int CombiningClass(utf8proc_int32_t character) { return utf8proc_get_property(character)->combining_class; }

// Orders decomposed characters, composes them if asked, and moves them to the text. utf8proc's own ordering would take
// quadratic time on a long run of marks.
void FinishNormalForm(std::vector<utf8proc_int32_t>& characters, NormalForm form, std::string& text) {
  const auto combines = [](utf8proc_int32_t character) { return CombiningClass(character) != 0; };
  for (auto start = characters.begin(); start != characters.end();) {
    start = std::find_if(start, characters.end(), combines);
    const auto end = std::find_if_not(start, characters.end(), combines);
    if (end - start > 1)
      std::stable_sort(start, end, [](auto a, auto b) { return CombiningClass(a) < CombiningClass(b); });
    start = end;
  }
  if (form.is_composed) {
    const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    characters.resize(utf8proc_normalize_utf32(characters.data(), static_cast<ptrdiff_t>(characters.size()), options));
  }
  for (const utf8proc_int32_t character : characters) AppendCharacter(text, character);
  characters.clear();
}

}  // namespace

bool IsControl(char32_t character) {
  return HasCategory(character, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO) && !IsIn(kAfterUnicode8, character);
}

// All of ASCII's symbols count, and so do two characters that Unicode has since given another category.
bool IsPunctuation(char32_t character) {
  if (character < 0x80) return HasCategory(character, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_SO);
  return character == 0x166D || character == 0x111C9 ||
         (HasCategory(character, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO) && !IsIn(kAfterUnicode8, character));
}

bool IsNonspacingMark(char32_t character) {
  return character == 0x1734 ||
         (HasCategory(character, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MN) && !IsIn(kAfterUnicode8, character));
}

bool IsMark(char32_t character) {
  return character == 0x1CF2 || character == 0x1CF3 ||
         (HasCategory(character, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) && !IsIn(kAfterUnicode9, character));
}

bool IsNumeric(char32_t character) {
  if (character < 0x80) return character >= '0' && character <= '9';
  return HasCategory(character, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO) || IsIn(kNewNumbers, character);
}

bool IsWordCharacter(char32_t character) {
  return HasCategory(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         HasCategory(character, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PC) || character == 0x200C ||
         character == 0x200D;
}

void AppendLowercase(std::string& text, char32_t character) {
  for (const auto& [capitals, first_small] : kNewCapitals) {
    if (character < capitals.first) break;
    if (character <= capitals.last) return AppendCharacter(text, character - capitals.first + first_small);
  }
  AppendCharacter(text, ToCase(character, false));
  if (character == 0x130) AppendCharacter(text, 0x307);  // A capital I with a dot keeps it.
}

std::string ToNormalForm(std::string_view text, NormalForm form) {
  if (std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x80; })) return std::string(text);
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (form.is_compatible ? UTF8PROC_COMPAT : 0));
  std::string normal;
  std::vector<utf8proc_int32_t> characters;
  for (size_t position = 0; position < text.size();) {
    const char32_t character = NextCharacter(text, position);
    constexpr ptrdiff_t kMaxParts = 18;
    utf8proc_int32_t parts[kMaxParts];
    const ptrdiff_t count =
        IsIn(kAfterUnicode9, character)
            ? -1
            : utf8proc_decompose_char(static_cast<utf8proc_int32_t>(character), parts, kMaxParts, options, nullptr);
    if (count >= 0 && count <= kMaxParts) {
      characters.insert(characters.end(), parts, parts + count);
    } else {
      FinishNormalForm(characters, form, normal);
      AppendCharacter(normal, character);
    }
  }
  FinishNormalForm(characters, form, normal);
  return normal;
}

size_t EndOfGrapheme(std::string_view text, size_t start) {
  auto previous = static_cast<utf8proc_int32_t>(NextCharacter(text, start));
  utf8proc_int32_t state = 0;
  for (size_t end = start; end < text.size(); start = end) {
    const auto next = static_cast<utf8proc_int32_t>(NextCharacter(text, end));
    if ((previous | next) < 0x80 ? previous != '\r' || next != '\n'
                                 : utf8proc_grapheme_break_stateful(previous, next, &state))
      break;
    previous = next;
  }
  return start;
}

}  // namespace preheat::tasks
