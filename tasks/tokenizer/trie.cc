#include "tasks/tokenizer/trie.h"

#include <algorithm>
#include <deque>

namespace preheat::tasks {

void Trie::Write(Entries entries, SectionWriter& writer, size_t first_section) {
  std::stable_sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  // A node stands for the entries that share their first `depth` bytes.
  struct Node {
    size_t begin, end, depth;
  };
  std::deque<Node> waiting = {{0, entries.size(), 0}};
  std::string labels(1, '\0');
  std::vector<uint32_t> first_children;
  std::vector<int32_t> values;
  for (; !waiting.empty(); waiting.pop_front()) {
    auto [next, end, depth] = waiting.front();
    first_children.push_back(static_cast<uint32_t>(labels.size()));
    values.push_back(kNoToken);
    while (next < end && entries[next].first.size() == depth) values.back() = entries[next++].second;
    while (next < end) {
      const size_t begin = next;
      labels += entries[begin].first[depth];
      while (next < end && entries[next].first[depth] == labels.back()) ++next;
      waiting.push_back({begin, next, depth + 1});
    }
  }
  first_children.push_back(static_cast<uint32_t>(labels.size()));
  writer.Set(first_section, labels);
  writer.Set(first_section + 1, first_children);
  writer.Set(first_section + 2, values);
}

Trie::Trie(const SectionReader& reader, size_t first_section)
    : labels_(reader.Get<char>(first_section)),
      first_children_(reader.Get<uint32_t>(first_section + 1)),
      values_(reader.Get<int32_t>(first_section + 2)) {}

}  // namespace preheat::tasks
