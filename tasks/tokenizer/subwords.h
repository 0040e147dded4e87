// The models that cut a word into the tokens of a vocabulary: BPE, WordPiece and Unigram.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "tasks/common/value.h"
#include "tasks/tokenizer/layout.h"

namespace preheat::tasks {

using Ids = std::vector<int32_t>;

class SubwordModel {
 public:
  // `model` is the field of tokenizer.json, as preparing leaves it: without its tables, and with "type" and "unk_id".
  static std::unique_ptr<SubwordModel> Read(const Value& model, const SectionReader& sections);
  virtual ~SubwordModel() = default;

  // Appends a word's ids. None has any of the `barred` TokenFlags, except the token for what is unknown.
  virtual void Encode(std::string_view word, uint8_t barred, Ids& ids) const = 0;

 protected:
  SubwordModel(const Value& model, const SectionReader& sections);

  bool IsAllowed(int32_t id, uint8_t barred) const { return id != kNoToken && (flags_[id] & barred) == 0; }
  // Appends a token for each byte, if the model has byte fallback and all those tokens.
  bool AppendBytes(std::string_view bytes, Ids& ids) const;
  int32_t RequireUnknown() const;

  Trie vocabulary_;
  int32_t unknown_;  // May be kNoToken.

 private:
  Table<uint8_t> flags_;
  std::vector<int32_t> byte_tokens_;  // By byte. It is empty without byte fallback.
};

struct Merge {
  int32_t left;
  int32_t right;
  int32_t result;
};

// Writes BPE's merges with their hash table. Of two for the same pair, the later one counts.
void WriteMerges(const std::vector<Merge>& merges, SectionWriter& writer);

}  // namespace preheat::tasks
