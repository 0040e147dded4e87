// Joins the two interpreter states that the arms of a branch, or successive iterations of a loop, leave behind.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "prepare/import/ptl/eager.h"

namespace preheat::ptl {

// The outcome of one path through a branch or a loop.
struct Side {
  Region* region = nullptr;  // The region in which this path's graph values can be read.
  Heap::Changes changes;     // The path's edits to the heap, which are currently undone.
  Items items;               // What the path leaves on the stack.
};

// Merges two outcomes. Whatever cannot be merged becomes poison, which is an error only if it is used.
class Merger {
 public:
  // Returns a value that equals the first or the second argument, depending on the path taken. Both fit the given type.
  using Combine = std::function<Value*(Value*, Value*, const TensorType&)>;

  // Boxes whose serial is below `first_new` existed before either side ran.
  Merger(Machine& m, const Side& first, const Side& second, size_t first_new, Combine combine)
      : m_(m), sides_{&first, &second}, first_new_(first_new), combine_(std::move(combine)) {}

  // Gives each string and open list the largest bound, which then holds however often a loop adds to it.
  Merger& LetRowsGrow() {
    lets_rows_grow_ = true;
    return *this;
  }

  // Returns the merged state, whose `region` is null.
  Side Run();
  // Whether the result differs from the first side in more than the values that were combined.
  bool widened() const { return widened_; }

 private:
  const Contents& ContentsOn(int side, const Box& box) const;
  bool IsOld(const Item& item) const { return item.has_box() && item.box->serial < first_new_; }
  Item Poison(const std::string& reason);
  Item Merge(const Item& x, const Item& y);
  Item MergeUnlike(const Item& x, const Item& y);
  Item MergeOptional(const Item& x, const Item& y);
  Item MergeTensors(const Item& x, const Item& y);
  Item MergeContainers(const Item& x, const Item& y);
  Contents MergeContents(const Contents& x, const Contents& y);
  std::optional<Contents> MergeAsOpenList(const Contents& x, const Contents& y);
  Value* MergeValues(Value* x, Value* y);
  Value* MergeRows(Value* x, Value* y);

  Machine& m_;
  const Side* sides_[2];
  size_t first_new_;
  Combine combine_;
  int depth_ = 0;
  bool widened_ = false;
  bool lets_rows_grow_ = false;
  std::map<std::pair<const Box*, const Box*>, Item> merged_;
  std::map<const Box*, const Box*> successors_;
};

}  // namespace preheat::ptl
