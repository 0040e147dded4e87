#include "tasks/tokenizer/prepare.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "tasks/common/json.h"
#include "tasks/tokenizer/byte_tokens.h"
#include "tasks/tokenizer/components.h"
#include "tasks/tokenizer/normalizer.h"
#include "tasks/tokenizer/subwords.h"

namespace preheat::tasks {
namespace {

constexpr int64_t kMaxId = 1 << 22;
constexpr size_t kMaxTokenBytes = 4096;  // Looking for a token takes time in proportion, at each byte of a text.

std::string DecodeBase64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0, bit_count = 0;
  for (const char digit : text.substr(0, text.find('='))) {
    const size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) RefuseFile("precompiled_charsmap is not Base64");
    bits = bits << 6 | static_cast<uint32_t>(value);
    if ((bit_count += 6) >= 8) bytes += static_cast<char>(bits >> (bit_count -= 8));
  }
  return bytes;
}

Dict FieldsExcept(const Value& object, std::initializer_list<std::string_view> names) {
  Dict kept;
  for (const auto& field : object.AsDict()) {
    if (std::find(names.begin(), names.end(), field.first.AsString()) == names.end()) kept.push_back(field);
  }
  return kept;
}

// Gives the normalizers as one Sequence, and moves the one large field out of them.
Value ExtractCharacterMap(const Value& file, std::string& character_map) {
  List steps;
  ForEachComponent(file, "normalizer", "normalizers", [&](const std::string& /*type*/, const Value& step) {
    const std::string own = DecodeBase64(step.String("precompiled_charsmap", ""));
    if (!own.empty() && !character_map.empty()) RefuseUnsupported("there can be only one character map");
    if (!own.empty()) character_map = own;
    steps.emplace_back(FieldsExcept(step, {"precompiled_charsmap"}));
  });
  return Dict{{"type", "Sequence"}, {"normalizers", steps}};
}

// Older files do not name the type.
std::string TypeOfModel(const Value& model) {
  return model.String("type", !model["merges"].is_missing()                     ? "BPE"
                              : model["vocab"].Is(Value::Kind::kList)           ? "Unigram"
                              : !model["max_input_chars_per_word"].is_missing() ? "WordPiece"
                                                                                : "WordLevel");
}

// Collects the tokens. It points into the Values that it is given.
class VocabularyWriter {
 public:
  explicit VocabularyWriter(SectionWriter& writer) : writer_(writer) {}

  // Gives the model's description for SubwordModel.
  Value ReadModel(const Value& model) {
    const std::string type = TypeOfModel(model);
    Dict description = FieldsExcept(model, {"vocab", "merges"});
    description.emplace_back("type", Text(type));
    if (type == "Unigram") {
      description.emplace_back("min_score", At("vocab", [&] { return ReadScoredTokens(model["vocab"].AsList()); }));
      const int64_t unknown = model.Integer("unk_id", kNoToken);
      if (unknown < kNoToken || unknown >= static_cast<int64_t>(texts_.size())) RefuseFile("unk_id is out of range");
    } else {
      At("vocab", [&] {
        for (const auto& [token, id] : model["vocab"].AsDict()) AddToModel(token.AsString(), id.AsInteger());
      });
      const bool has_unknown = !model["unk_token"].is_missing();
      description.emplace_back("unk_id", int64_t{has_unknown ? Find(model.String("unk_token")) : kNoToken});
    }
    if (type == "BPE") At("merges", [&] { ReadMerges(model); });
    // Without ignore_merges, BPE looks up only single characters and bytes.
    if (type == "BPE" && !model.Flag("ignore_merges", false)) {
      const size_t longest =
          1 + CharacterCount(model.String("continuing_subword_prefix", "") + model.String("end_of_word_suffix", ""));
      const auto is_unused = [&](const auto& entry) {
        return CharacterCount(entry.first) > longest && !FromFallbackToken(entry.first);
      };
      entries_.erase(std::remove_if(entries_.begin(), entries_.end(), is_unused), entries_.end());
    }
    Trie::Write(std::move(entries_), writer_, section::kVocabularyTrie);
    return description;
  }

  // Like `tokenizers`, this numbers the tokens that the model lacks in order, whatever ids the file gives them.
  void ReadAddedTokens(const List& tokens, const Normalizer& normalizer, std::string_view templates) {
    Trie::Entries written, normalized;
    auto next_id = static_cast<int64_t>(model_size_);
    for (const Value& token : tokens) {
      const std::string& content = token.String("content");
      if (content.empty()) continue;
      const int32_t id = Find(content) != kNoToken ? Find(content) : Add(content, next_id++);
      const bool is_special = token.Flag("special", false);
      const bool is_marker = !is_special && content.size() > 2 && (content[0] == '<' || content[0] == '[') &&
                             FindText(templates, content) != std::string_view::npos;
      const bool is_normalized = token.Flag("normalized", !is_special);
      flags_[id] = kExists | (is_special ? kSpecial : 0) | (is_marker ? kMarker : 0) |
                   (is_normalized ? kNormalized : 0) | (token.Flag("single_word", false) ? kSingleWord : 0) |
                   (token.Flag("lstrip", false) ? kStripsLeft : 0) | (token.Flag("rstrip", false) ? kStripsRight : 0);
      written.emplace_back(content, id);
      if (is_normalized) normalized.emplace_back(texts_[id] = kept_.emplace_back(normalizer.Apply(content)), id);
    }
    Trie::Write(std::move(written), writer_, section::kAddedTrie);
    Trie::Write(std::move(normalized), writer_, section::kNormalizedAddedTrie);
  }

  void WriteTokens() {
    std::string bytes;
    std::vector<uint32_t> ends;
    ends.reserve(texts_.size());
    for (const std::string_view text : texts_) ends.push_back(static_cast<uint32_t>(bytes.append(text).size()));
    writer_.Set(section::kTokenBytes, bytes);
    writer_.Set(section::kTokenEnds, ends);
    writer_.Set(section::kTokenFlags, flags_);
  }

  int32_t Find(std::string_view token) const {
    const auto found = ids_.find(token);
    return found != ids_.end() ? found->second : kNoToken;
  }

 private:
  int32_t Add(std::string_view token, int64_t id) {
    if (id < 0 || id >= kMaxId) RefuseFile("the id ", id, " of ", Excerpt(token), " is out of range");
    if (token.size() > kMaxTokenBytes) RefuseFile("the token ", Excerpt(token), " has ", token.size(), " bytes");
    texts_.resize(std::max<size_t>(texts_.size(), id + 1));
    flags_.resize(texts_.size());
    texts_[id] = token;
    flags_[id] = kExists;
    return ids_[token] = static_cast<int32_t>(id);
  }

  void AddToModel(std::string_view token, int64_t id) {
    entries_.emplace_back(token, Add(token, id));
    ++model_size_;
  }

  // Gives the lowest score.
  double ReadScoredTokens(const List& pairs) {
    std::vector<double> scores;
    for (const Value& pair : pairs) {
      if (pair.AsList().size() != 2) RefuseFile("item ", scores.size(), " is not a token and its score");
      AddToModel(pair.AsList()[0].AsString(), static_cast<int64_t>(scores.size()));
      scores.push_back(pair.AsList()[1].AsReal());
    }
    writer_.Set(section::kScores, scores);
    return scores.empty() ? 0 : *std::min_element(scores.begin(), scores.end());
  }

  // A merge is a list of two tokens, or in older files a string with a space between them.
  void ReadMerges(const Value& model) {
    const size_t prefix_bytes = model.String("continuing_subword_prefix", "").size();
    const auto require = [&](std::string_view token) {
      const int32_t id = Find(token);
      if (id == kNoToken) RefuseFile("the token ", Excerpt(token), " is not in the vocabulary");
      return id;
    };
    std::vector<Merge> merges;
    for (const Value& merge : model["merges"].AsList()) {
      std::string_view left, right;
      if (merge.Is(Value::Kind::kText)) {
        const std::string_view both = merge.AsString();
        if (StartsWith(both, "#version")) continue;
        if (std::count(both.begin(), both.end(), ' ') != 1) RefuseFile(Excerpt(both), " is not a pair");
        left = both.substr(0, both.find(' '));
        right = both.substr(left.size() + 1);
      } else {
        if (merge.AsList().size() != 2) RefuseFile("item ", merges.size(), " is not a pair");
        left = merge.AsList()[0].AsString();
        right = merge.AsList()[1].AsString();
      }
      const std::string merged = Concatenate(left, right.substr(std::min(prefix_bytes, right.size())));
      merges.push_back({require(left), require(right), require(merged)});
    }
    WriteMerges(merges, writer_);
  }

  SectionWriter& writer_;
  std::unordered_map<std::string_view, int32_t> ids_;
  std::vector<std::string_view> texts_;
  std::vector<uint8_t> flags_;
  Trie::Entries entries_;
  size_t model_size_ = 0;
  std::deque<std::string> kept_;
};

// Reduces the post-processors to the ids that they put around a single text.
void ReadPostProcessor(const Value& file, List& before, List& after) {
  ForEachComponent(file, "post_processor", "processors", [&](const std::string& type, const Value& processor) {
    List sides[2];
    if (type == "BertProcessing" || type == "RobertaProcessing") {
      if (processor.Items("cls").size() != 2 || processor.Items("sep").size() != 2) RefuseFile("a token lacks its id");
      sides[0] = {processor.Items("cls")[1]};
      sides[1] = {processor.Items("sep")[1]};
    } else if (type == "TemplateProcessing") {
      size_t texts = 0;
      for (const Value& piece : processor.Items("single")) {
        if (!piece["Sequence"].is_missing()) {
          ++texts;
          continue;
        }
        const List& ids = processor["special_tokens"][piece["SpecialToken"].String("id")].Items("ids");
        List& side = sides[texts > 0 ? 1 : 0];
        side.insert(side.end(), ids.begin(), ids.end());
        if (side.size() > kMaxTokenBytes) RefuseFile("it adds thousands of tokens");
      }
      if (texts != 1) RefuseUnsupported("the template for a single text must hold that text once");
    } else if (type != "ByteLevel") {
      RefuseComponent();
    }
    before.insert(before.begin(), sides[0].begin(), sides[0].end());
    after.insert(after.end(), sides[1].begin(), sides[1].end());
  });
}

}  // namespace

std::string PrepareTokenizer(const Sources& sources, std::string_view source_key) {
  const Companions companions(sources);
  SectionWriter writer;
  writer.Set(section::kSourceKey, source_key);
  writer.Set(section::kChatTemplate, companions.chat_template);
  writer.Set(section::kToolTemplate, companions.tool_template);
  At(kSourceNames[kTokenizerJson], [&] {
    const Value file = ParseJson(sources[kTokenizerJson].value_or(""));
    VocabularyWriter vocabulary(writer);
    const Value model = At("model", [&] { return vocabulary.ReadModel(file["model"]); });

    std::string character_map;
    const Value normalizers = ExtractCharacterMap(file, character_map);
    writer.Set(section::kCharacterMap, character_map);
    const Normalizer normalizer(Dict{{"normalizer", normalizers}}, character_map);
    const Value added = file["added_tokens"].is_missing() ? List() : file["added_tokens"];
    At("added_tokens", [&] {
      vocabulary.ReadAddedTokens(added.AsList(), normalizer, companions.chat_template + companions.tool_template);
    });
    vocabulary.WriteTokens();

    List before, after;
    ReadPostProcessor(file, before, after);
    const Value special_tokens = companions.special_tokens;
    const int32_t end =
        special_tokens["eos_token"].is_missing() ? kNoToken : vocabulary.Find(special_tokens.String("eos_token"));
    const Dict description = {
        {"model", model},
        {"normalizer", normalizers},
        {"pre_tokenizer", file["pre_tokenizer"].is_missing() ? Value(nullptr) : file["pre_tokenizer"]},
        {"decoder", file["decoder"].is_missing() ? Value(nullptr) : file["decoder"]},
        {"before", before},
        {"after", after},
        {"special_tokens", special_tokens},
        {"eos_token_id", end != kNoToken ? List{int64_t{end}} : List()},
        {"generation", companions.generation}};
    writer.Set(section::kDescription, ToJson(description).bytes());
  });
  return writer.Finish(kTokenizerMagic);
}

}  // namespace preheat::tasks
