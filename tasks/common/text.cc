#include "tasks/common/text.h"

#include <algorithm>

#include "tasks/common/failure.h"

namespace preheat::tasks {

Text::Text(std::string bytes, Author author) : bytes_(std::move(bytes)) {
  if (author != Author::kTemplate) authors_.assign(bytes_.size(), static_cast<char>(author));
}

Author Text::AuthorOf(size_t start, size_t length) const {
  const std::string_view part = std::string_view(authors_).substr(std::min(start, authors_.size()), length);
  return part.empty() ? Author::kTemplate : static_cast<Author>(*std::max_element(part.begin(), part.end()));
}

Text Text::Part(size_t start, size_t length) const {
  Text part(bytes_.substr(start, length));
  if (start < authors_.size()) part.authors_ = authors_.substr(start, length);
  return part;
}

Text& Text::Append(const Text& other) {
  const size_t start = size();
  Append(other.bytes_);
  if (!other.authors_.empty()) authors_.append(start - authors_.size(), '\0').append(other.authors_);
  return *this;
}

Text& Text::Append(std::string_view bytes, Author author) {
  if (size() + bytes.size() > kMaxBytes) RefuseFile("a string grows beyond ", kMaxBytes >> 20, " MiB");
  if (author != Author::kTemplate)
    authors_.append(size() - authors_.size(), '\0').append(bytes.size(), static_cast<char>(author));
  bytes_ += bytes;
  return *this;
}

}  // namespace preheat::tasks
