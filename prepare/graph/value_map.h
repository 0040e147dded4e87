// A table with an item for each of a Graph's values. Items lie in the order of the values' ids, so a pass reads them in
// sequence. They are allocated a page at a time, so a table for a small part of a large Graph stays small.
#pragma once

#include <utility>
#include <vector>

#include "prepare/graph/graph.h"

namespace preheat {

template <typename T>
class ValueMap {
 public:
  // Each item starts as `initial`.
  explicit ValueMap(T initial = T()) : initial_(std::move(initial)) {}

  // The reference stays valid as long as the table.
  T& operator[](const Value* value) {
    const size_t page = value->id / kPageItems;
    if (page >= pages_.size()) pages_.resize(page + 1);
    if (pages_[page].empty()) pages_[page] = std::vector<T>(kPageItems, initial_);
    return pages_[page][value->id % kPageItems];
  }
  const T& Get(const Value* value) const {
    const size_t page = value->id / kPageItems;
    return page < pages_.size() && !pages_[page].empty() ? pages_[page][value->id % kPageItems] : initial_;
  }

 private:
  static constexpr size_t kPageItems = 512;

  T initial_;
  std::vector<std::vector<T>> pages_;
};

}  // namespace preheat
