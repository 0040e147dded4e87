// What a prepared tokenizer holds. Change the number in the magic with any change here, or to what is stored.
#pragma once

#include <cstdint>
#include <string_view>

#include "tasks/tokenizer/trie.h"

namespace preheat::tasks {

inline constexpr std::string_view kTokenizerMagic = "PRETOK01";

namespace section {
enum : size_t {
  kSourceKey,    // Stands for the files that it was prepared from.
  kDescription,  // JSON: the small parts of tokenizer.json, and what the files beside it say.
  kChatTemplate,
  kToolTemplate,  // The template for chats with tools, if the model has a second one for them.
  kCharacterMap,  // That of the normalizer Precompiled.
  kTokenBytes,    // The text of all tokens, in the order of their ids.
  kTokenEnds,     // For each id, where its text ends.
  kTokenFlags,    // For each id, a byte of TokenFlags.
  kScores,        // For each id, Unigram's logarithm of its probability.
  kMerges,        // BPE's merges, in the order of their ranks.
  kMergeSlots,    // A hash table of those ranks.
  kVocabularyTrie,
  kAddedTrie = kVocabularyTrie + Trie::kSections,      // The added tokens, as they are written.
  kNormalizedAddedTrie = kAddedTrie + Trie::kSections  // Those that are looked for in normalized text.
};
}  // namespace section

enum TokenFlags : uint8_t {
  kExists = 1,
  kSpecial = 2,
  kMarker = 4,  // It is not special, but the chat template writes it.
  kSingleWord = 8,
  kStripsLeft = 16,
  kStripsRight = 32,
  kNormalized = 64,
};

}  // namespace preheat::tasks
