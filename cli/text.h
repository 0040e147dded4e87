#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace preheat::cli {

[[gnu::format(printf, 1, 2)]] std::string Printf(const char* format, ...);

// Quotes a name from a file, shortened if it is long, and escaped so that it is safe for a terminal.
std::string Quoted(std::string_view text);

// Escapes invalid UTF-8 and all control characters but the newline, without shortening the text.
std::string Printable(std::string_view text);

// Returns a space and the quoted name, or nothing if the name is empty.
inline std::string NameSuffix(std::string_view name) { return name.empty() ? "" : " " + Quoted(name); }

// Formats a size, as in "512 B" or "1.50 MiB".
std::string BytesText(uint64_t bytes);

}  // namespace preheat::cli
