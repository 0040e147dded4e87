#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstring>
#include <memory>
#include <vector>

#include "support/error.h"

namespace preheat {

// The bytes of a flatbuffer at an address where its fields can be read. It holds a copy if they are misaligned in the
// file, as they may be in an APK.
class AlignedBytes {
 public:
  AlignedBytes() = default;
  explicit AlignedBytes(Bytes in_file) : in_file_(in_file) {
    if (reinterpret_cast<uintptr_t>(in_file.data()) % sizeof(uint64_t) == 0) return;
    copy_ = std::make_shared<std::vector<uint64_t>>(in_file.size() / sizeof(uint64_t) + 1);
    std::memcpy(copy_->data(), in_file.data(), in_file.size());
  }

  const uint8_t* data() const {
    return static_cast<const uint8_t*>(copy_ ? static_cast<const void*>(copy_->data()) : in_file_.data());
  }
  size_t size() const { return in_file_.size(); }

  // Returns a vector of the flatbuffer as bytes of the file itself, which outlive the copy. A null vector is empty.
  template <typename T>
  Bytes InFile(const flatbuffers::Vector<T>* vector) const {
    if (vector == nullptr) return {};
    return in_file_.subspan(vector->Data() - data(), size_t{vector->size()} * sizeof(T));
  }

 private:
  Bytes in_file_;
  std::shared_ptr<std::vector<uint64_t>> copy_;  // It is shared so that pointers into it survive copying this object.
};

}  // namespace preheat
