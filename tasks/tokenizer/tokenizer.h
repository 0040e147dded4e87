#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tasks/tokenizer/decoder.h"
#include "tasks/tokenizer/normalizer.h"
#include "tasks/tokenizer/pre_tokenizer.h"
#include "tasks/tokenizer/subwords.h"

namespace preheat::tasks {

// Encodes and decodes with the tables of a prepared tokenizer, where they lie. Threads may share it.
class Tokenizer {
 public:
  // `owner` keeps the bytes of `sections` alive.
  Tokenizer(const SectionReader& sections, std::shared_ptr<const void> owner);

  size_t size() const { return flags_.size(); }
  bool IsSpecial(int32_t id) const { return (FlagsOf(id) & kSpecial) != 0; }
  // It has "special_tokens", "generation" and "eos_token_id", as PrepareTokenizer writes them.
  const Value& description() const { return description_; }
  std::string_view ChatTemplate(bool has_tools) const;

  // Encodes as `tokenizers` does. `is_framed` adds the tokens that go around a text.
  Ids Encode(std::string_view text, bool is_framed) const;
  // The same, but a special token or a marker comes only from text whose author may write it.
  Ids EncodeGuarded(const Text& text, bool is_framed) const;
  std::string Decode(Table<int32_t> ids, bool skips_special_tokens) const;

 private:
  class Encoder;

  uint8_t FlagsOf(int32_t id) const { return id >= 0 && static_cast<size_t>(id) < size() ? flags_[id] : 0; }

  std::shared_ptr<const void> owner_;
  SectionReader sections_;
  Value description_;
  Table<char> token_bytes_;
  Table<uint32_t> token_ends_;
  Table<uint8_t> flags_;
  Trie added_;
  Trie normalized_added_;
  Normalizer normalizer_;
  PreTokenizer pre_tokenizer_;
  std::unique_ptr<SubwordModel> model_;
  Decoder decoder_;
  Ids before_;
  Ids after_;
};

// Reads an id, or a list of them. A missing value gives none.
Ids ReadIds(const Value& ids);

}  // namespace preheat::tasks
