#include "tasks/tokenizer/tokenizer.h"

#include "tasks/common/failure.h"
#include "tasks/common/json.h"
#include "tasks/common/utf8.h"
#include "tasks/tokenizer/unicode.h"

namespace preheat::tasks {
namespace {

bool TouchesWord(std::string_view text, Range range) {
  return (range.start > 0 && IsWordCharacter(PreviousCharacter(text, range.start))) ||
         (range.end < text.size() && IsWordCharacter(NextCharacter(text, range.end)));
}

// Widens a token's range over the white space that it swallows, but not to before `earliest`.
Range WithStrippedSpace(std::string_view text, Range range, uint8_t flags, size_t earliest) {
  for (size_t start = range.start;
       (flags & kStripsLeft) != 0 && start > earliest && IsWhiteSpace(PreviousCharacter(text, start));)
    range.start = start;
  for (size_t end = range.end;
       (flags & kStripsRight) != 0 && end < text.size() && IsWhiteSpace(NextCharacter(text, end));)
    range.end = end;
  return range;
}

}  // namespace

// Encodes one text. Added tokens are taken out first, and each stretch between them is normalized. The added tokens
// that are marked as normalized are taken out of that, and the rest is split into words for the model.
class Tokenizer::Encoder {
 public:
  // `authored` is null, or else the same text with its authors.
  Encoder(const Tokenizer& tokenizer, const Text* authored)
      : tokenizer_(tokenizer), authored_(authored), guarded_(authored != nullptr ? kSpecial | kMarker : 0) {}

  Ids Encode(std::string_view text, bool is_framed) {
    CheckUtf8(text, "the text");
    if (text.size() > INT32_MAX / 128) RefuseArgument("a text of ", text.size(), " bytes is too long: split it");
    if (is_framed) ids_ = tokenizer_.before_;
    // Normalizing loses the authors, so a guarded token is always looked for as it is written.
    const auto accepts = [&](uint8_t flags, Range range) {
      if ((flags & guarded_) == 0) return (flags & kNormalized) == 0;
      const Author author = authored_->AuthorOf(range.start, range.end - range.start);
      return author == Author::kTemplate || (author == Author::kAssistant && (flags & kSpecial) == 0);
    };
    SplitAtAdded(text, tokenizer_.added_, accepts,
                 [&](Range range) { EncodeStretch(range.In(text), range.start == 0); });
    if (is_framed) ids_.insert(ids_.end(), tokenizer_.after_.begin(), tokenizer_.after_.end());
    return std::move(ids_);
  }

 private:
  void EncodeStretch(std::string_view stretch, bool is_first) {
    const std::string text = tokenizer_.normalizer_.Apply(stretch);
    const auto accepts = [&](uint8_t flags, Range /*range*/) { return (flags & guarded_) == 0; };
    SplitAtAdded(text, tokenizer_.normalized_added_, accepts, [&](Range range) {
      const Words words = tokenizer_.pre_tokenizer_.Apply(range.In(text), is_first && range.start == 0);
      for (const Range& word : words.ranges) tokenizer_.model_->Encode(word.In(words.text), guarded_, ids_);
    });
  }

  // Appends the leftmost and longest accepted tokens of a trie, and has encode(range) append what lies between them.
  template <typename Accepts, typename EncodeRange>
  void SplitAtAdded(std::string_view text, const Trie& trie, const Accepts& accepts, const EncodeRange& encode) {
    size_t done = 0;
    for (size_t start = trie.empty() ? text.size() : 0; start < text.size();) {
      Range found{start, start};
      int32_t id = kNoToken;
      trie.ForEachPrefix(Trie::kRoot, text.substr(start), [&](size_t length, int32_t candidate) {
        if (!accepts(tokenizer_.FlagsOf(candidate), Range{start, start + length})) return;
        found.end = start + length;
        id = candidate;
      });
      if (id == kNoToken) {
        NextCharacter(text, start);
        continue;
      }
      start = found.end;
      if (start < text.size() && (text[start] & 0xC0) == 0x80) RefuseDamaged();
      const uint8_t flags = tokenizer_.FlagsOf(id);
      if ((flags & kSingleWord) != 0 && TouchesWord(text, found)) continue;
      found = WithStrippedSpace(text, found, flags, done);
      if (found.start > done) encode(Range{done, found.start});
      ids_.push_back(id);
      done = found.end;
    }
    if (done < text.size()) encode(Range{done, text.size()});
  }

  const Tokenizer& tokenizer_;
  const Text* authored_;
  uint8_t guarded_;  // The flags of the tokens whose authors are checked.
  Ids ids_;
};

Tokenizer::Tokenizer(const SectionReader& sections, std::shared_ptr<const void> owner)
    : owner_(std::move(owner)),
      sections_(sections),
      description_(ParseJson(sections.Bytes(section::kDescription))),
      token_bytes_(sections.Get<char>(section::kTokenBytes)),
      token_ends_(sections.Get<uint32_t>(section::kTokenEnds)),
      flags_(sections.Get<uint8_t>(section::kTokenFlags)),
      added_(sections, section::kAddedTrie),
      normalized_added_(sections, section::kNormalizedAddedTrie),
      normalizer_(description_, sections.Bytes(section::kCharacterMap)),
      pre_tokenizer_(description_),
      model_(SubwordModel::Read(description_["model"], sections)),
      decoder_(description_),
      before_(At("post_processor", [&] { return ReadIds(description_["before"]); })),
      after_(At("post_processor", [&] { return ReadIds(description_["after"]); })) {}

std::string_view Tokenizer::ChatTemplate(bool has_tools) const {
  const std::string_view for_tools = sections_.Bytes(section::kToolTemplate);
  return has_tools && !for_tools.empty() ? for_tools : sections_.Bytes(section::kChatTemplate);
}

Ids Tokenizer::Encode(std::string_view text, bool is_framed) const {
  return Encoder(*this, nullptr).Encode(text, is_framed);
}

Ids Tokenizer::EncodeGuarded(const Text& text, bool is_framed) const {
  return Encoder(*this, &text).Encode(text.bytes(), is_framed);
}

std::string Tokenizer::Decode(Table<int32_t> ids, bool skips_special_tokens) const {
  Decoder::Tokens tokens;
  tokens.reserve(ids.size());
  for (const int32_t id : ids) {
    if (FlagsOf(id) == 0 || (skips_special_tokens && IsSpecial(id))) continue;
    const Table<char> text = token_bytes_.Part(id > 0 ? token_ends_[id - 1] : 0, token_ends_[id]);
    if (ValidLength(tokens.emplace_back(text.begin(), text.end())) < text.size()) RefuseDamaged();
  }
  return decoder_.Apply(std::move(tokens));
}

Ids ReadIds(const Value& ids) {
  Ids read;
  for (const Value& id : ids.is_missing() ? List() : ids.Is(Value::Kind::kList) ? ids.AsList() : List{ids}) {
    if (id.AsInteger() < 0 || id.AsInteger() > INT32_MAX) RefuseFile("there is no token ", id.AsInteger());
    read.push_back(static_cast<int32_t>(id.AsInteger()));
  }
  return read;
}

}  // namespace preheat::tasks
