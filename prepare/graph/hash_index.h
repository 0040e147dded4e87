// An open-addressing hash table of pointers, which unlike the standard ones allocates nothing for each item.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace preheat {

template <typename T>
class HashIndex {
 public:
  // Returns the place of an item with this hash that `matches` accepts, or else a place that holds null, in which the
  // caller may store one. The place is valid until the next call. Only a few items are kept for one hash, so that a
  // file of many near-equal ones cannot take quadratic time.
  template <typename Matches>
  T*& Find(uint64_t hash, const Matches& matches) {
    constexpr int kMaxItemsPerHash = 16;
    if (2 * used_ >= entries_.size()) Grow();
    hash |= kUsed;
    int mismatches = 0;
    for (Entry* entry = Probe(hash, hash);; entry = Probe(hash, entry - entries_.data() + 1)) {
      if (entry->hash == 0) ++used_;
      entry->hash = hash;
      if (entry->item == nullptr || matches(*entry->item)) return entry->item;
      if (++mismatches == kMaxItemsPerHash) return entry->item = nullptr;
    }
  }

 private:
  static constexpr uint64_t kUsed = uint64_t{1} << 63;  // No entry in use has a hash of 0.

  struct Entry {
    uint64_t hash = 0;
    T* item = nullptr;
  };

  // Returns the first entry from `position` on that has this hash or is free.
  Entry* Probe(uint64_t hash, uint64_t position) {
    for (;; ++position) {
      Entry& entry = entries_[position & (entries_.size() - 1)];
      if (entry.hash == 0 || entry.hash == hash) return &entry;
    }
  }

  void Grow() {
    const size_t size = std::max<size_t>(2 * entries_.size(), 64);
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(size))) {
      if (entry.hash != 0) *Probe(0, entry.hash) = entry;
    }
  }

  std::vector<Entry> entries_;  // Their number is a power of two.
  size_t used_ = 0;
};

}  // namespace preheat
