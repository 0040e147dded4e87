#include "support/digest.h"

#include <xxhash.h>

namespace preheat {

Digest& Digest::Add(Bytes bytes) {
  value_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), value_);
  return *this;
}

}  // namespace preheat
