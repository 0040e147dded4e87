#include "tasks/tokenizer/subwords.h"

#include <algorithm>
#include <functional>
#include <tuple>

#include "tasks/tokenizer/byte_tokens.h"
#include "tasks/tokenizer/components.h"

namespace preheat::tasks {
namespace {

constexpr uint32_t kNoRank = UINT32_MAX;

// Finds the slot that has a pair's rank, or else the empty one where it belongs.
size_t SlotOf(int32_t left, int32_t right, Table<uint32_t> slots, Table<Merge> merges) {
  const uint64_t hash =
      (uint64_t{static_cast<uint32_t>(left)} << 32 | static_cast<uint32_t>(right)) * 0x9E3779B97F4A7C15;
  size_t slot = (hash >> 32) * slots.size() >> 32;
  for (size_t tries = 0; slots[slot] != kNoRank; slot = slot + 1 < slots.size() ? slot + 1 : 0) {
    if (merges[slots[slot]].left == left && merges[slots[slot]].right == right) break;
    if (++tries == slots.size()) RefuseDamaged();
  }
  return slot;
}

// Starts with a token for each character, and then keeps merging the adjacent pair of the lowest rank.
class Bpe final : public SubwordModel {
 public:
  Bpe(const Value& model, const SectionReader& sections)
      : SubwordModel(model, sections),
        merges_(sections.Get<Merge>(section::kMerges)),
        slots_(sections.Get<uint32_t>(section::kMergeSlots)),
        prefix_(model.String("continuing_subword_prefix", "")),
        suffix_(model.String("end_of_word_suffix", "")),
        fuses_unknown_(model.Flag("fuse_unk", false)),
        prefers_whole_words_(model.Flag("ignore_merges", false)) {
    if (model.Real("dropout", 0) != 0) RefuseUnsupported("dropout is only for training");
  }

  void Encode(std::string_view word, uint8_t barred, Ids& ids) const override {
    if (const int32_t whole = prefers_whole_words_ ? vocabulary_.Find(word) : kNoToken; IsAllowed(whole, barred))
      return ids.push_back(whole);
    const size_t first = ids.size();
    AppendCharacters(word, barred, ids);
    if (ids.size() - first > 1) ids.resize(first + MergeAll(&ids[first], ids.size() - first, barred));
  }

 private:
  // As in `tokenizers`, an unknown token waits for the next known character, and so can come after later bytes.
  void AppendCharacters(std::string_view word, uint8_t barred, Ids& ids) const {
    bool is_unknown_waiting = false;
    for (size_t start = 0, end = 0; start < word.size(); start = end) {
      NextCharacter(word, end);
      const std::string_view before = start > 0 ? std::string_view(prefix_) : "";
      const std::string_view character = word.substr(start, end - start);
      const std::string_view after = end == word.size() ? std::string_view(suffix_) : "";
      const int32_t id = vocabulary_.ValueAt(
          vocabulary_.Walk(vocabulary_.Walk(vocabulary_.Walk(Trie::kRoot, before), character), after));
      const bool is_known = IsAllowed(id, barred);
      if (!is_known && (AppendBytes(Concatenate(before, character, after), ids) || unknown_ == kNoToken)) continue;
      if (is_unknown_waiting && (is_known || !fuses_unknown_)) ids.push_back(unknown_);
      is_unknown_waiting = !is_known;
      if (is_known) ids.push_back(id);
    }
    if (is_unknown_waiting) ids.push_back(unknown_);
  }

  // Merges in place, and gives the new count. A heap keeps the time near linear, since a word can be a whole text.
  size_t MergeAll(int32_t* ids, size_t count, uint8_t barred) const {
    struct Link {
      uint32_t previous, next;  // Past the ends of the word, they are at least `count`.
    };
    thread_local std::vector<Link> spare_links;
    thread_local std::vector<uint64_t> spare_heap;  // A pair's rank is in the high half, and its place in the low.
    std::vector<Link>& links = spare_links;
    std::vector<uint64_t>& heap = spare_heap;
    links.resize(count);
    heap.clear();
    const auto offer = [&](uint32_t left) {
      if (left >= count || links[left].next >= count) return;
      const uint32_t rank = slots_[SlotOf(ids[left], ids[links[left].next], slots_, merges_)];
      if (rank == kNoRank || (barred != 0 && !IsAllowed(merges_[rank].result, barred))) return;
      heap.push_back(uint64_t{rank} << 32 | left);
      std::push_heap(heap.begin(), heap.end(), std::greater<>());
    };
    for (uint32_t i = 0; i < count; ++i) links[i] = {i - 1, i + 1};
    for (uint32_t i = 0; i < count; ++i) offer(i);
    while (!heap.empty()) {
      const Merge& merge = merges_[heap[0] >> 32];
      const auto left = static_cast<uint32_t>(heap[0]);
      std::pop_heap(heap.begin(), heap.end(), std::greater<>());
      heap.pop_back();
      const uint32_t right = links[left].next;
      if (right >= count || ids[left] != merge.left || ids[right] != merge.right) continue;  // The pair is gone.
      ids[left] = merge.result;
      ids[right] = kNoToken;
      links[left].next = std::exchange(links[right].next, count);
      if (links[left].next < count) links[links[left].next].previous = left;
      offer(links[left].previous);
      offer(left);
    }
    return std::remove(ids, ids + count, kNoToken) - ids;
  }

  Table<Merge> merges_;
  Table<uint32_t> slots_;
  std::string prefix_;
  std::string suffix_;
  bool fuses_unknown_;
  bool prefers_whole_words_;
};

// Takes the longest token at each place. A word for which that fails is unknown as a whole.
class WordPiece final : public SubwordModel {
 public:
  WordPiece(const Value& model, const SectionReader& sections)
      : SubwordModel(model, sections),
        after_prefix_(vocabulary_.Walk(Trie::kRoot, model.String("continuing_subword_prefix", "##"))),
        max_characters_(model.Integer("max_input_chars_per_word", 100)) {}

  void Encode(std::string_view word, uint8_t barred, Ids& ids) const override {
    if (static_cast<int64_t>(CharacterCount(word)) > max_characters_) return ids.push_back(RequireUnknown());
    const size_t first = ids.size();
    for (uint32_t node = Trie::kRoot; !word.empty(); node = after_prefix_) {
      size_t longest = 0;
      ids.push_back(kNoToken);
      vocabulary_.ForEachPrefix(node, word, [&](size_t length, int32_t id) {
        if (IsAllowed(id, barred)) std::tie(longest, ids.back()) = std::pair(length, id);
      });
      if (longest == 0) {
        ids.resize(first);
        return ids.push_back(RequireUnknown());
      }
      word.remove_prefix(longest);
    }
  }

 private:
  uint32_t after_prefix_;
  int64_t max_characters_;
};

// Finds the tokens with the highest sum of scores, by Viterbi's algorithm.
class Unigram final : public SubwordModel {
 public:
  Unigram(const Value& model, const SectionReader& sections)
      : SubwordModel(model, sections),
        scores_(sections.Get<double>(section::kScores)),
        unknown_score_(model.Real("min_score", 0) - kUnknownPenalty) {}

  void Encode(std::string_view word, uint8_t barred, Ids& ids) const override {
    thread_local std::vector<Path> spare_paths;
    std::vector<Path>& paths = spare_paths;
    FindPaths(word, barred, paths);
    const size_t first = ids.size();
    for (size_t end = word.size(), start = 0; end > 0; end = start) {
      start = paths[end].start;
      if (paths[end].id != unknown_) {
        ids.push_back(paths[end].id);
        continue;
      }
      while (start > 0 && paths[start].id == unknown_) start = paths[start].start;
      const std::string_view unknown = word.substr(start, end - start);
      const auto before = static_cast<ptrdiff_t>(ids.size());
      if (const int32_t whole = vocabulary_.Find(unknown); IsAllowed(whole, barred)) {
        ids.push_back(whole);
      } else if (!AppendBytes(unknown, ids)) {
        ids.push_back(RequireUnknown());
      }
      std::reverse(ids.begin() + before, ids.end());
    }
    std::reverse(ids.begin() + static_cast<ptrdiff_t>(first), ids.end());
  }

 private:
  static constexpr double kUnknownPenalty = 10;

  // The best way to reach a byte of the word: its score, and its last token with that token's start.
  struct Path {
    double score = 0;
    size_t start = 0;
    int32_t id = kNoToken;
    bool exists = false;
  };

  void FindPaths(std::string_view word, uint8_t barred, std::vector<Path>& paths) const {
    paths.assign(word.size() + 1, {});
    for (size_t start = 0, next = 0; start < word.size(); start = next) {
      NextCharacter(word, next);
      const auto offer = [&](size_t end, int32_t id, double own_score) {
        const double score = own_score + paths[start].score;
        if (!paths[end].exists || score > paths[end].score) paths[end] = {score, start, id, true};
      };
      bool is_known = false;
      vocabulary_.ForEachPrefix(Trie::kRoot, word.substr(start), [&](size_t length, int32_t id) {
        if (!IsAllowed(id, barred)) return;
        offer(start + length, id, scores_[id]);
        is_known = is_known || start + length == next;
      });
      if (!is_known) offer(next, unknown_, unknown_score_);
    }
  }

  Table<double> scores_;
  double unknown_score_;
};

}  // namespace

SubwordModel::SubwordModel(const Value& model, const SectionReader& sections)
    : vocabulary_(sections, section::kVocabularyTrie),
      unknown_(static_cast<int32_t>(model.Integer("unk_id", kNoToken))),
      flags_(sections.Get<uint8_t>(section::kTokenFlags)) {
  if (!model.Flag("byte_fallback", false)) return;
  for (int byte = 0; byte < 256; ++byte)
    byte_tokens_.push_back(vocabulary_.Find(FallbackToken(static_cast<char>(byte))));
}

std::unique_ptr<SubwordModel> SubwordModel::Read(const Value& model, const SectionReader& sections) {
  const std::string& type = model.String("type");
  return At("model " + Excerpt(type), [&]() -> std::unique_ptr<SubwordModel> {
    if (type == "BPE") return std::make_unique<Bpe>(model, sections);
    if (type == "WordPiece") return std::make_unique<WordPiece>(model, sections);
    if (type == "Unigram") return std::make_unique<Unigram>(model, sections);
    RefuseComponent();
  });
}

bool SubwordModel::AppendBytes(std::string_view bytes, Ids& ids) const {
  if (byte_tokens_.empty()) return false;
  const size_t first = ids.size();
  for (const unsigned char byte : bytes) ids.push_back(byte_tokens_[byte]);
  if (std::find(ids.begin() + static_cast<ptrdiff_t>(first), ids.end(), kNoToken) == ids.end()) return true;
  ids.resize(first);
  return false;
}

int32_t SubwordModel::RequireUnknown() const {
  if (unknown_ == kNoToken) RefuseArgument("the text has a word that the tokenizer has no token for");
  return unknown_;
}

void WriteMerges(const std::vector<Merge>& merges, SectionWriter& writer) {
  std::vector<uint32_t> slots(2 * merges.size() + 1, kNoRank);
  for (uint32_t rank = 0; rank < merges.size(); ++rank) {
    const Merge& merge = merges[rank];
    slots[SlotOf(merge.left, merge.right, {slots.data(), slots.size()}, {merges.data(), merges.size()})] = rank;
  }
  writer.Set(section::kMerges, merges);
  writer.Set(section::kMergeSlots, slots);
}

}  // namespace preheat::tasks
