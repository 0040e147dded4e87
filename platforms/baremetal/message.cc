#include "platforms/baremetal/message.h"

#include <cstring>

namespace preheat::firmware {

Message& Message::Clear() {
  text_[0] = '\0';
  return *this;
}

Message& Message::Put(char c) {
  const size_t length = std::strlen(text_);
  if (length + 1 < sizeof(text_)) {
    text_[length] = c;
    text_[length + 1] = '\0';
  }
  return *this;
}

Message& Message::Add(const char* text) {
  for (; *text != '\0'; ++text) Put(*text);
  return *this;
}

Message& Message::Add(const Status& status) {
  const size_t length = std::strlen(text_);
  status.Describe(text_ + length, sizeof(text_) - length);
  return *this;
}

Message& Message::AddName(const char* name) {
  constexpr int kMaxLength = 40;
  Put('\'');
  for (int i = 0; i < kMaxLength && name[i] != '\0'; ++i) Put(name[i] >= ' ' && name[i] <= '~' ? name[i] : '?');
  return Put('\'');
}

}  // namespace preheat::firmware
