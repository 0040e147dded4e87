// A kernel's attributes are a plain struct of 8-byte words: int64_t, double, enums over int64_t, and IntList.
//
// Plans store the words without their trailing zeros, so a struct can grow at its end as long as zero keeps the old
// meaning. Any int64_t word can be dynamic, which means that an integer computed at run time sets it. The words come
// from files: a shape rule checks each one that it or the kernel uses, enums included.
//
// A kernel describes its words for the graph's text form, as fields with spaces between them:
//   name          an integer            name:f        a double          name:b    0 or 1
//   name:t        a DType               name:a|b|c    an enum, from 0   name:[]   an IntList
//   name:[3]      three integers
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "runtime/span.h"
#include "runtime/tensor.h"

namespace preheat {

inline constexpr size_t kMaxAttributeWords = 64;

// Holds one integer for each of up to kMaxRank axes.
struct IntList {
  int64_t count;
  int64_t items[kMaxRank];

  // A list that is too long keeps its count, and so is not valid.
  static IntList Of(Span<const int64_t> values) {
    IntList list{static_cast<int64_t>(values.size()), {}};
    std::copy_n(values.begin(), std::min<size_t>(values.size(), kMaxRank), list.items);
    return list;
  }
  bool IsValid() const { return count >= 0 && count <= kMaxRank; }
  Span<const int64_t> span() const { return {items, static_cast<size_t>(count)}; }
};

template <typename Attributes>
constexpr size_t WordCount() {
  static_assert(std::is_trivially_copyable_v<Attributes> && sizeof(Attributes) % sizeof(int64_t) == 0 &&
                sizeof(Attributes) <= kMaxAttributeWords * sizeof(int64_t));
  return sizeof(Attributes) / sizeof(int64_t);  // NOLINT(bugprone-sizeof-expression): may be a single word
}

template <typename Attributes>
Attributes ReadAttributes(Span<const int64_t> words) {
  Attributes attributes{};
  const size_t count = std::min(words.size(), WordCount<Attributes>());
  if (count > 0) std::memcpy(static_cast<void*>(&attributes), words.data(), count * sizeof(int64_t));
  return attributes;
}

// Holds the words of an attribute struct in the form that a Call takes.
template <typename Attributes>
class Words {
 public:
  explicit Words(const Attributes& attributes) { std::memcpy(words_, &attributes, sizeof(words_)); }
  const int64_t* data() const { return words_; }
  size_t size() const { return WordCount<Attributes>(); }

 private:
  int64_t words_[WordCount<Attributes>()];
};

// Whether an enum word is one of 0 to `last`.
template <typename Enum>
constexpr bool InRange(Enum value, Enum last) {
  return static_cast<int64_t>(value) >= 0 && value <= last;
}

}  // namespace preheat
