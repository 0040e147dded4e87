#include "support/error.h"

#include <cstdio>
#include <cstdlib>

namespace preheat {
namespace {

// The length of the printable UTF-8 character at the start of `text`, or 0.
size_t PrintableLength(std::string_view text) {
  const auto byte = [&](size_t i) { return i < text.size() ? static_cast<uint8_t>(text[i]) : 0; };
  const int lead = byte(0);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  uint32_t code = lead & (0x7F >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte(i) & 0x3F);
  }
  constexpr uint32_t kMinCodePoint[] = {0xA0, 0x800, 0x10000};
  const bool valid =
      lead >= 0xC0 && lead < 0xF8 && code >= kMinCodePoint[length - 2] && code <= 0x10FFFF && code >> 11 != 0x1B;
  return valid ? length : 0;
}

}  // namespace

std::string ToString(double number) {
  char text[32];
  for (const int digits : {6, 9, 17}) {
    std::snprintf(text, sizeof(text), "%.*g", digits, number);
    if (std::strtod(text, nullptr) == number) break;
  }
  return text;
}

std::string ToString(DType dtype) { return DTypeName(dtype); }

std::string ToString(Span<const int64_t> numbers) {
  std::string text = "[";
  for (size_t i = 0; i < numbers.size(); ++i) text += (i == 0 ? "" : ",") + std::to_string(numbers[i]);
  return text + "]";
}

std::string ToString(const TensorType& type) {
  constexpr const char* kMarks[] = {"", "<=", "~"};
  return DTypeName(type.dtype) + ToString(type.shape()).insert(1, kMarks[static_cast<int>(type.dynamism)]);
}

std::string Quote(std::string_view text) {
  constexpr size_t kLongest = 300;
  std::string quoted = "'";
  while (!text.empty() && quoted.size() < kLongest) {
    size_t length = PrintableLength(text);
    if (length > 0) {
      quoted += text.substr(0, length);
    } else {
      char escape[8];
      std::snprintf(escape, sizeof(escape), "\\x%02x", static_cast<uint8_t>(text[length++]));
      quoted += escape;
    }
    text.remove_prefix(length);
  }
  return quoted + (text.empty() ? "'" : "...'");
}

std::string FormatItem::PrintText(const void* text) { return static_cast<const char*>(text); }

std::string FormatItems(const char* pattern, std::initializer_list<FormatItem> items) {
  std::string text;
  std::string_view rest = pattern;
  for (const FormatItem& item : items) {
    const size_t gap = rest.find("{}");
    if (gap == std::string_view::npos) break;
    text.append(rest.substr(0, gap)).append(item.Print());
    rest.remove_prefix(gap + 2);
  }
  return text.append(rest);
}

Error::Error(const Status& status) {
  if (status.ok()) return;
  char text[512];
  status.Describe(text, sizeof(text));
  details_ = new Details{status.code, text};
}

Error::Error(const Error& other) : details_(other.ok() ? nullptr : new Details(*other.details_)) {}

const std::string& Error::message() const {
  static const std::string none;
  return ok() ? none : details_->message;
}

Error Error::In(std::string_view place) const { return ok() ? Error() : Error(code(), "{}: {}", place, message()); }

const Error::Details* Error::NewDetails(Code code, const char* pattern, std::initializer_list<FormatItem> items) {
  return code == Code::kOk ? nullptr : new Details{code, FormatItems(pattern, items)};
}

void Error::Delete(const Details* details) noexcept { delete details; }

}  // namespace preheat
