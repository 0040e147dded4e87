#include "tasks/tokenizer/normalizer.h"

#include <algorithm>

#include "tasks/common/sections.h"
#include "tasks/tokenizer/byte_tokens.h"
#include "tasks/tokenizer/components.h"
#include "tasks/tokenizer/pattern.h"
#include "tasks/tokenizer/unicode.h"

namespace preheat::tasks {
namespace {

// Makes a step that calls append(result, character) for each character.
template <typename Append>
auto ByCharacter(Append append) {
  return [append](std::string_view text) {
    std::string result;
    result.reserve(text.size());
    for (size_t position = 0; position < text.size();) append(result, NextCharacter(text, position));
    return result;
  };
}

auto Without(bool (*is_dropped)(char32_t)) {
  return ByCharacter([is_dropped](std::string& result, char32_t character) {
    if (character < 0x80 || !is_dropped(character)) AppendCharacter(result, character);
  });
}

auto InForm(NormalForm form) {
  return [form](std::string_view text) { return ToNormalForm(text, form); };
}

void CleanForBert(std::string& result, char32_t c) {
  if (c != '\t' && c != '\n' && c != '\r' && (c == 0xFFFD || IsControl(c))) return;
  AppendCharacter(result, IsWhiteSpace(c) ? ' ' : c);
}

void SetIdeographApart(std::string& result, char32_t c) {
  const bool is_ideograph = (c >= 0x3400 && c <= 0x4DBF) || (c >= 0x4E00 && c <= 0x9FFF) ||
                            (c >= 0xF900 && c <= 0xFAFF) || (c >= 0x20000 && c <= 0x2A6DF) ||
                            (c >= 0x2A700 && c <= 0x2B81F) || (c >= 0x2B920 && c <= 0x2CEAF) ||
                            (c >= 0x2F800 && c <= 0x2FA1F);
  if (is_ideograph) result += ' ';
  AppendCharacter(result, c);
  if (is_ideograph) result += ' ';
}

void CleanForNmt(std::string& result, char32_t c) {
  constexpr std::u32string_view kSpaces = U"\t\n\f\r\u1680\u200B\u200C\u200D\u200E\u200F\u2028\u2029\u2581\uFEFF\uFFFD";
  if (kSpaces.find(c) != std::u32string_view::npos) return result.push_back(' ');
  if ((c == 0 || c >= ' ') && c != 0x7F && c != 0x8F && c != 0x9F) AppendCharacter(result, c);
}

std::string Strip(std::string_view text, bool left, bool right) {
  for (size_t end = 0; left && !text.empty() && IsWhiteSpace(NextCharacter(text, end)); end = 0)
    text.remove_prefix(end);
  for (size_t start = text.size(); right && start > 0 && IsWhiteSpace(PreviousCharacter(text, start));)
    text = text.substr(0, start);
  return std::string(text);
}

// SentencePiece's table of replacements: the size of a trie in the double-array format of Darts-clone, that trie, and
// the strings that its values point to.
class CharacterMap {
 public:
  explicit CharacterMap(std::string_view bytes) {
    const Table<uint32_t> words(reinterpret_cast<const uint32_t*>(bytes.data()), bytes.size() / sizeof(uint32_t));
    units_ = words.Part(1, 1 + words[0] / sizeof(uint32_t));
    replacements_ = bytes.substr((1 + units_.size()) * sizeof(uint32_t));
  }

  // `tokenizers` looks up a short grapheme as a whole, and else its characters.
  std::string operator()(std::string_view text) const {
    constexpr size_t kMaxGraphemeBytes = 5;
    std::string result;
    result.reserve(text.size());
    for (size_t start = 0; start < text.size();) {
      const size_t end = EndOfGrapheme(text, start);
      if (end - start <= kMaxGraphemeBytes && Replace(Range{start, end}.In(text), result)) start = end;
      for (size_t next = start; start < end; start = next) {
        NextCharacter(text, next);
        if (!Replace(Range{start, next}.In(text), result)) result += Range{start, next}.In(text);
      }
      CheckGrowth(result.size(), text.size());
    }
    if (ValidLength(result) < result.size()) RefuseFile("the tokenizer's precompiled_charsmap is damaged");
    return result;
  }

 private:
  static uint32_t OffsetOf(uint32_t unit) { return unit >> 10 << ((unit & 0x200) >> 6); }

  // Appends the replacement of the shortest key that `text` starts with, if there is one.
  bool Replace(std::string_view text, std::string& result) const {
    uint32_t node = OffsetOf(units_[0]);
    for (const unsigned char byte : text) {
      const uint32_t unit = units_[node ^= byte];
      if (byte == 0 || (unit & 0x800000FF) != byte) return false;
      node ^= OffsetOf(unit);
      if ((unit & 0x100) == 0) continue;
      const std::string_view rest =
          replacements_.substr(std::min<size_t>(units_[node] & 0x7FFFFFFF, replacements_.size()));
      result += rest.substr(0, rest.find('\0'));
      return true;
    }
    return false;
  }

  Table<uint32_t> units_;
  std::string_view replacements_;
};

}  // namespace

Normalizer::Normalizer(const Value& description, std::string_view character_map) {
  ForEachComponent(description, "normalizer", "normalizers",
                   [&](const std::string& type, const Value& component) { Add(type, component, character_map); });
}

void Normalizer::Add(const std::string& type, const Value& component, std::string_view character_map) {
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    steps_.emplace_back(InForm({type[2] == 'K', type.back() == 'C'}));
  } else if (type == "Lowercase") {
    steps_.emplace_back(ByCharacter(AppendLowercase));
  } else if (type == "StripAccents") {
    steps_.emplace_back(Without(IsMark));
  } else if (type == "Nmt") {
    steps_.emplace_back(ByCharacter(CleanForNmt));
  } else if (type == "BertNormalizer") {
    const bool lowers = component.Flag("lowercase", true);
    if (component.Flag("clean_text", true)) steps_.emplace_back(ByCharacter(CleanForBert));
    if (component.Flag("handle_chinese_chars", true)) steps_.emplace_back(ByCharacter(SetIdeographApart));
    if (component.Flag("strip_accents", lowers)) steps_.insert(steps_.end(), {InForm({}), Without(IsNonspacingMark)});
    if (lowers) steps_.emplace_back(ByCharacter(AppendLowercase));
  } else if (type == "Strip") {
    steps_.emplace_back([left = component.Flag("strip_left", true), right = component.Flag("strip_right", true)](
                            std::string_view text) { return Strip(text, left, right); });
  } else if (type == "Prepend") {
    steps_.emplace_back([start = component.String("prepend")](std::string_view text) {
      return text.empty() ? "" : Concatenate(start, text);
    });
  } else if (type == "Replace") {
    steps_.emplace_back([pattern = Pattern::Read(component["pattern"]), content = component.String("content")](
                            std::string_view text) { return pattern.ReplaceAll(text, content); });
  } else if (type == "ByteLevel") {
    steps_.emplace_back([](std::string_view text) {
      std::string result;
      AppendByteLevel(result, text);
      return result;
    });
  } else if (type == "Precompiled") {
    if (!character_map.empty()) steps_.emplace_back(CharacterMap(character_map));
  } else {
    RefuseComponent();
  }
}

std::string Normalizer::Apply(std::string_view text) const {
  std::string result(text);
  for (const auto& step : steps_) {
    result = step(result);
    CheckGrowth(result.size(), text.size());
  }
  return result;
}

}  // namespace preheat::tasks
