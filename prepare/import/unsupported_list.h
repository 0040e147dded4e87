#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "support/error.h"

namespace preheat {

// Collects every unsupported feature that a method uses, so that one error can list them all.
class UnsupportedList {
 public:
  // Counts one use of `what`. `advice` must be a string literal, and appears once in the error however often it is
  // added.
  void Add(const std::string& what, std::string_view advice = {});
  Error ToError() const;

 private:
  std::map<std::string, size_t> counts_;
  std::set<std::string_view> advice_;
};

}  // namespace preheat
