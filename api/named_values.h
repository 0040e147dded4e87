#pragma once

#include <deque>
#include <string>
#include <vector>

#include "api/signature.h"

namespace preheat {

// A list of named values for the C API, which owns their names and contents.
class NamedValues {
 public:
  NamedValues() = default;
  NamedValues(const NamedValues&) = delete;
  NamedValues& operator=(const NamedValues&) = delete;

  void AddType(std::string_view name, const TensorType& type) {
    Add(name, ToValue(layouts_.emplace_back(TensorType::Of(type.dtype, type.shape()), nullptr)));
  }

  void AddString(std::string_view name, Bytes contents) {
    preheat_value value{};
    value.kind = PREHEAT_STRING;
    value.data = texts_.emplace_back(reinterpret_cast<const char*>(contents.data()), contents.size()).data();
    value.bytes = contents.size();
    Add(name, value);
  }

  Span<const preheat_named_value> items() const { return items_; }

 private:
  void Add(std::string_view name, const preheat_value& value) {
    items_.push_back({texts_.emplace_back(name).c_str(), value});
  }

  std::deque<std::string> texts_;
  std::deque<LocalTensor> layouts_;
  std::vector<preheat_named_value> items_;
};

}  // namespace preheat
