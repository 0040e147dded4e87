#include "cli/text.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include "support/error.h"

namespace preheat::cli {

std::string Printf(const char* format, ...) {
  va_list items;
  va_start(items, format);
  std::string text(std::max(std::vsnprintf(nullptr, 0, format, items), 0), '\0');
  va_end(items);
  va_start(items, format);
  std::vsnprintf(text.data(), text.size() + 1, format, items);
  va_end(items);
  return text;
}

std::string Quoted(std::string_view text) { return Quote(text); }

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    size_t length = 1;  // The byte length of one character, or of one invalid sequence.
    while (text[0] != '\n' && length < std::min<size_t>(4, text.size()) && (text[length] & 0xC0) == 0x80) ++length;
    const std::string quoted = Quote(text.substr(0, length));
    printable += text[0] == '\n' ? "\n" : quoted.substr(1, quoted.size() - 2);
    text.remove_prefix(length);
  }
  return printable;
}

std::string BytesText(uint64_t bytes) {
  constexpr const char* kUnits[] = {"B", "KiB", "MiB", "GiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < std::size(kUnits); ++unit) amount /= 1024;
  return Printf("%.*f %s", unit == 0 ? 0 : 2, amount, kUnits[unit]);
}

}  // namespace preheat::cli
