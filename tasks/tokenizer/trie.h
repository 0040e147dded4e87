// A prefix tree in three flat arrays. Nodes are numbered level by level, so a node's children are adjacent.
#pragma once

#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "tasks/common/sections.h"

namespace preheat::tasks {

inline constexpr int32_t kNoToken = -1;

class Trie {
 public:
  static constexpr size_t kSections = 3;
  static constexpr uint32_t kRoot = 0;
  static constexpr uint32_t kNowhere = UINT32_MAX;

  using Entries = std::vector<std::pair<std::string_view, int32_t>>;
  // Of equal keys, the last one counts.
  static void Write(Entries entries, SectionWriter& writer, size_t first_section);
  Trie(const SectionReader& reader, size_t first_section);

  bool empty() const { return values_.size() <= 1; }

  // Follows the bytes of `key` from a node, which may be kNowhere.
  uint32_t Walk(uint32_t node, std::string_view key) const {
    for (size_t i = 0; i < key.size() && node != kNowhere; ++i) node = Child(node, key[i]);
    return node;
  }
  int32_t ValueAt(uint32_t node) const { return node != kNowhere ? values_[node] : kNoToken; }
  int32_t Find(std::string_view key) const { return ValueAt(Walk(kRoot, key)); }

  // Calls visit(length, value) for each key below `node` that `text` starts with, from the shortest on.
  template <typename Visit>
  void ForEachPrefix(uint32_t node, std::string_view text, const Visit& visit) const {
    for (size_t length = 0; length < text.size() && node != kNowhere;) {
      node = Child(node, text[length++]);
      if (const int32_t value = ValueAt(node); value != kNoToken) visit(length, value);
    }
  }

 private:
  uint32_t Child(uint32_t node, char label) const {
    const Table<char> labels = labels_.Part(first_children_[node], first_children_[node + 1]);
    const void* found = std::memchr(labels.begin(), label, labels.size());
    return found != nullptr ? static_cast<uint32_t>(static_cast<const char*>(found) - labels_.begin()) : kNowhere;
  }

  Table<char> labels_;              // The byte that leads to each node.
  Table<uint32_t> first_children_;  // It has one more item, for the end of the last node's children.
  Table<int32_t> values_;
};

}  // namespace preheat::tasks
