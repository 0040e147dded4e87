#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace preheat::tasks {

// A whole file, mapped for reading. Failures here and below name the path.
class FileMapping {
 public:
  explicit FileMapping(const std::string& path);
  FileMapping(const FileMapping&) = delete;
  FileMapping& operator=(const FileMapping&) = delete;
  ~FileMapping();

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  void* address_ = nullptr;
  size_t size_ = 0;
};

// Gives up to `count` bytes from the start of a file, or none if there is no regular file at `path`.
std::string ReadStart(const std::string& path, size_t count);

// Fails if ReplaceFile is bound to: for something that is not a regular file, or in a folder that cannot be written.
void CheckReplaceable(const std::string& path);

// Writes a file that only the user can read, under another name, and then renames it. So a reader sees the old contents
// or the new, and a mapping of the old stays valid. With `is_durable`, the contents reach the disk first.
void ReplaceFile(const std::string& path, std::initializer_list<std::string_view> parts, bool is_durable);

}  // namespace preheat::tasks
