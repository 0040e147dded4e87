#include "prepare/import/unsupported_list.h"

namespace preheat {

void UnsupportedList::Add(const std::string& what, std::string_view advice) {
  ++counts_[what];
  if (!advice.empty()) advice_.insert(advice);
}

Error UnsupportedList::ToError() const {
  if (counts_.empty()) return {};
  std::string text;
  for (const auto& [what, count] : counts_) {
    text += Format("{}{} ({} {})", text.empty() ? "" : ", ", what, count, count == 1 ? "use" : "uses");
  }
  for (const std::string_view advice : advice_) text += Format("; {}", advice);
  return Unsupported("not supported: {}", text);
}

}  // namespace preheat
