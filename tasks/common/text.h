#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace preheat::tasks {

// Who wrote a byte of a chat, from the most trusted to the least. That decides which added tokens it may become.
enum class Author : char {
  kTemplate,   // Any added token.
  kAssistant,  // Those that are not special, such as <think>.
  kUser,       // Those that are neither special nor among the template's markers.
};

// UTF-8 text that knows the author of each byte.
class Text {
 public:
  static constexpr size_t kMaxBytes = 64 << 20;  // Appending more fails, which stops a template that doubles a string.

  Text() = default;
  explicit Text(std::string bytes, Author author = Author::kTemplate);

  const std::string& bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  // Gives the least trusted author of a part.
  Author AuthorOf(size_t start = 0, size_t length = std::string::npos) const;

  Text Part(size_t start, size_t length = std::string::npos) const;
  Text& Append(const Text& other);
  Text& Append(std::string_view bytes, Author author = Author::kTemplate);

 private:
  std::string bytes_;
  std::string authors_;  // One for each byte, except that those of the template are left out at the end.
};

}  // namespace preheat::tasks
