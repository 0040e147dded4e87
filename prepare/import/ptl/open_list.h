// Lists whose length depends on data, as those do from which a transcript is joined. The items of such an open list are
// numbers, strings, or tensors of rank 0, and they lie in one row in the Graph.
//
// The list's contents are poisoned, so only the operators that know this file can use it.
#pragma once

#include <optional>

#include "prepare/import/ptl/eager.h"

namespace preheat::ptl {

struct OpenList {
  enum class Form : uint8_t { kNumbers, kTensors, kStrings };

  // These return nullopt unless there is an open list.
  static std::optional<OpenList> Of(const Contents& contents);
  static std::optional<OpenList> Of(const Item& list) { return list.Is(Kind::kList) ? Of(*list.box) : std::nullopt; }
  // Puts items into a row. Returns nullopt if there are none, or if they do not fit into one.
  static std::optional<OpenList> OfItems(Machine& m, const Items& items);

  Contents AsContents(const std::string* poison) const;
  OpenList Emptied(Builder& b) const;

  Item Length(Machine& m) const;
  Item At(Machine& m, const Item& index) const;
  OpenList Appended(Machine& m, const Item& item) const;
  Item Joined(Machine& m, std::string_view separator) const;

  Form form;
  Value* row;  // It has an element for each item, or the bytes of each string as i16 and then -1.
};

}  // namespace preheat::ptl
