// Tensors as PyTorch stores them: views of a storage with any sizes, strides and offset.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "prepare/graph/builder.h"
#include "prepare/import/eager/archive.h"
#include "prepare/import/eager/heap.h"
#include "prepare/import/eager/operators/datum.h"

namespace preheat::eager {

struct StoredTensor {
  struct Layout {
    std::vector<int64_t> sizes;
    std::vector<int64_t> strides;
    int64_t offset = 0;
  };

  // Locates a tensor in the archive's entry of this name.
  static Expected<StoredTensor> Of(const Archive& archive, const std::string& entry, DType dtype, const Layout& layout);
  // Locates a tensor by a pickle's arguments for rebuilding it. The storages are the entries in `folder`, such as
  // "data/".
  static Expected<StoredTensor> FromPickle(const Items& arguments, const Archive& archive, std::string_view folder,
                                           Heap& heap);

  // Returns a key that two tensors share if they show the same memory in the same way.
  std::vector<int64_t> Place() const;
  bool RepeatsElements() const { return static_cast<int64_t>(bytes.size()) < type.ByteSize(); }
  // Returns the tensor as a constant. A dense one is read in place in its own dim order, and any other is lazily copied
  // out of its storage.
  Value* Constant(Builder& b, std::string_view name) const;

  Bytes bytes;  // From the first element to just past the last one.
  TensorType type;
  std::vector<int64_t> strides;
  std::optional<QuantizedType> quantized;
  std::string poison;  // If this is not empty, it tells why the tensor cannot be used, and nothing else is valid.
};

// Returns a tuple's items, or none for anything else.
const Items& TupleItems(const Item& item);

// Returns pairs of indices of ranges that overlap. Each range that overlaps another is in at least one pair.
std::vector<std::pair<size_t, size_t>> FindOverlaps(const std::vector<Bytes>& ranges);

}  // namespace preheat::eager
