#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace preheat::cli {

[[gnu::format(printf, 1, 2)]] std::string Printf(const char* format, ...);

// A name from a file, in quotes, cut short, and safe for a terminal.
std::string Quoted(std::string_view text);

// Text of any length, with bad UTF-8 and all control characters but the newline escaped.
std::string Printable(std::string_view text);

// A space and the quoted name, unless that is empty.
inline std::string NameSuffix(std::string_view name) { return name.empty() ? "" : " " + Quoted(name); }

// Such as "512 B" or "1.50 MiB".
std::string BytesText(uint64_t bytes);

}  // namespace preheat::cli
