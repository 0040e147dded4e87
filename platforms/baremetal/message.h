#pragma once

#include "runtime/status.h"

namespace preheat::firmware {

// Text of a fixed capacity. What does not fit is dropped.
class Message {
 public:
  const char* text() const { return text_; }

  Message& Clear();
  Message& Add(const char* text);
  Message& Add(const Status& status);
  // Appends a name from a file in quotes. It is cut short, and all but printable ASCII becomes '?'.
  Message& AddName(const char* name);

 private:
  Message& Put(char c);

  char text_[200];
};

}  // namespace preheat::firmware
