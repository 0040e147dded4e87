// The container of a prepared tokenizer and of a saved conversation: numbered arrays that are used where they lie.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace preheat::tasks {

[[noreturn]] void RefuseDamaged();

// An array from a file. The checksum finds accidents, but the file may be crafted, so every access is checked too.
template <typename Item>
class Table {
 public:
  Table() = default;
  Table(const Item* items, size_t size) : items_(items), size_(size) {}

  size_t size() const { return size_; }
  const Item* begin() const { return items_; }
  const Item* end() const { return items_ + size_; }
  const Item& operator[](size_t index) const {
    if (index >= size_) RefuseDamaged();
    return items_[index];
  }
  Table Part(size_t start, size_t stop) const {
    if (start > stop || stop > size_) RefuseDamaged();
    return {items_ + start, stop - start};
  }

 private:
  const Item* items_ = nullptr;
  size_t size_ = 0;
};

uint64_t HashBytes(std::string_view bytes);

class SectionWriter {
 public:
  // `items` is a vector or a string.
  template <typename Items>
  void Set(size_t section, const Items& items) {
    if (section >= sections_.size()) sections_.resize(section + 1);
    sections_[section].assign(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(items[0]));
  }
  // `magic` has 8 bytes, and says which kind and version of file this is.
  std::string Finish(std::string_view magic) const;

 private:
  std::vector<std::string> sections_;
};

class SectionReader {
 public:
  // `file` is kept, and is aligned to 8 bytes. It is refused unless it has the magic and its checksum is right.
  SectionReader(std::string_view file, std::string_view magic);

  std::string_view Bytes(size_t section) const;
  template <typename Item>
  Table<Item> Get(size_t section) const {
    const std::string_view bytes = Bytes(section);
    return {reinterpret_cast<const Item*>(bytes.data()), bytes.size() / sizeof(Item)};
  }
  // Gives what follows the container in the file, which the checksum does not cover.
  std::string_view rest() const { return rest_; }

 private:
  std::string_view body_;
  std::string_view rest_;
};

}  // namespace preheat::tasks
