// The Graph's table of slots.

#include <xxhash.h>

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/local_tensor.h"
#include "prepare/graph/graph.h"

namespace preheat {
namespace {

// Hashes the shape and a few pieces of the contents, so that importing reads little of the weights.
uint64_t SampleKey(const TensorType& type, Bytes bytes) {
  constexpr size_t kPieceBytes = 256;
  uint64_t key = XXH3_64bits_withSeed(type.sizes, type.rank * sizeof(int64_t), static_cast<uint64_t>(type.dtype));
  const size_t piece = std::min(kPieceBytes, bytes.size());
  for (const size_t start : {size_t{0}, (bytes.size() - piece) / 2, bytes.size() - piece}) {
    key = XXH3_64bits_withSeed(bytes.data() + start, piece, key);
  }
  return key;
}

}  // namespace

bool SameStorage(const TensorType& a, const TensorType& b) {
  int64_t strides[kMaxRank];
  b.GetStrides(strides);
  return a.dtype == b.dtype && SameShape(a.shape(), b.shape()) && a.HasLayout(strides);
}

Value*& Graph::FindSlot(const TensorType& type, Bytes bytes, std::string_view name) {
  return slots_by_sample_.Find(SampleKey(type, bytes) ^ std::hash<std::string_view>()(name), [&](const Value& value) {
    const Bytes other = value.slot->bytes;
    return value.slot->name == name && SameStorage(value.type, type) &&
           (bytes.empty() || other.data() == bytes.data() ||
            std::memcmp(other.data(), bytes.data(), bytes.size()) == 0);
  });
}

Value* Graph::AddSlot(const TensorType& type, Bytes bytes, std::string_view name) {
  bytes = bytes.subspan(0, type.ByteSize());
  Value*& value = FindSlot(type, bytes, name);
  if (value != nullptr) return value;

  value = AddValue(type);
  value->constant = true;
  value->slot = &slots_.emplace_back(Slot{std::string(name), bytes});
  if (type.rank == 0 && IsReal(type.dtype)) {
    const LocalTensor scalar(type, const_cast<std::byte*>(bytes.data()));
    value->estimate = Estimate{Load<int64_t>(scalar), Load<double>(scalar), true};
  }
  return slot_values_.emplace_back(value);
}

Value* Graph::AddLiteral(const TensorType& type, const void* data) {
  const Bytes bytes(static_cast<const std::byte*>(data), type.ByteSize());
  if (Value* known = FindSlot(type, bytes, {})) return known;
  return AddSlot(type, literals_.emplace_back(bytes.begin(), bytes.end()));
}

}  // namespace preheat
