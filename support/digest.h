#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/span.h"

namespace preheat {

// Hashes the facts that a Plan depends on.
class Digest {
 public:
  Digest& Add(Bytes bytes);
  Digest& Add(std::string_view text) {
    return Add(Bytes(reinterpret_cast<const std::byte*>(text.data()), text.size()));
  }
  Digest& Add(uint64_t number) { return Add(Bytes(reinterpret_cast<const std::byte*>(&number), sizeof(number))); }
  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0;
};

}  // namespace preheat
