#include "runtime/status.h"

namespace preheat {

void Status::Describe(char* buffer, size_t capacity) const {
  if (capacity == 0) return;
  size_t length = 0;
  const auto put = [&](char c) {
    if (length + 1 < capacity) buffer[length++] = c;
  };
  size_t next = 0;
  for (const char* c = what; *c != '\0'; ++c) {
    if (c[0] != '{' || c[1] != '}' || next == kMaxNumbers) {
      put(*c);
      continue;
    }
    ++c;
    const int64_t number = numbers[next++];
    if (number < 0) put('-');
    uint64_t magnitude = number < 0 ? 0 - static_cast<uint64_t>(number) : static_cast<uint64_t>(number);
    char digits[20];
    int count = 0;
    do {
      digits[count++] = static_cast<char>('0' + magnitude % 10);
      magnitude /= 10;
    } while (magnitude != 0);
    while (count > 0) put(digits[--count]);
  }
  buffer[length] = '\0';
}

}  // namespace preheat
