#include "prepare/emit/weight_table.h"

#include <algorithm>

#include "prepare/graph/evaluate.h"
#include "runtime/checksums.h"
#include "support/digest.h"

namespace preheat {
namespace {

template <typename Item>
Bytes BytesOf(const Item* items, size_t count) {
  return {reinterpret_cast<const std::byte*>(items), count * sizeof(Item)};
}

Digest& AddType(Digest& digest, const TensorType& type) {
  const auto rank = static_cast<size_t>(type.rank);
  return digest.Add(static_cast<uint64_t>(type.dtype))
      .Add(BytesOf(type.sizes, rank))
      .Add(BytesOf(type.dim_order, rank));
}

}  // namespace

WeightTable::WeightTable(bool is_for_cache, const Plan* base) : is_for_cache_(is_for_cache) {
  if (base == nullptr) return;
  end_ = AppendOffset(*base);
  const auto* listed = base->tables().stored_weights();
  for (uint32_t i = 0; i < flatbuffers::VectorLength(listed); ++i) {
    const plan::StoredWeight stored = CopyOfItem(*listed, i);
    if (stored.offset() < static_cast<uint64_t>(end_)) stored_offsets_.emplace(stored.key(), stored.offset());
  }
}

uint64_t WeightTable::KeyOf(const Value& constant) {
  if (const auto known = keys_.find(&constant); known != keys_.end()) return known->second;
  Digest digest;
  AddType(digest, constant.type);
  if (constant.slot != nullptr) {
    digest.Add(Checksum(constant.slot->bytes));
  } else {
    const Node& node = *constant.producer;
    digest.Add(std::string_view(node.kernel->name))
        .Add(BytesOf(node.attribute_words.data(), node.attribute_words.size()))
        .Add(BytesOf(node.dynamic_words.data(), node.dynamic_words.size()))
        .Add(std::find(node.outputs.begin(), node.outputs.end(), &constant) - node.outputs.begin());
    for (const Value* input : node.inputs) digest.Add(input != nullptr ? KeyOf(*input) : 0);
  }
  return keys_[&constant] = digest.value();
}

int64_t WeightTable::Add(const Value& constant, const TensorType& layout) {
  const int64_t padded_bytes = RoundUp(layout.ByteSize(), kAlignment);
  int64_t offset = end_;
  bool is_new = true;
  if (is_for_cache_ && padded_bytes > 0) {
    Digest digest = Digest().Add(KeyOf(constant));
    const uint64_t key = AddType(digest, layout).value();
    is_new = stored_offsets_.emplace(key, end_).second;
    offset = stored_offsets_[key];
    if (!used_keys_.insert(key).second) return offset;
  }
  if (is_new) end_ = SaturatingAdd(end_, padded_bytes);
  used_bytes_ = SaturatingAdd(used_bytes_, padded_bytes);
  work_ = SaturatingAdd(work_, SaturatingAdd(padded_bytes, constant.slot == nullptr ? constant.producer->work : 0));
  blobs_.push_back({offset, layout.ByteSize(), [&constant, layout](std::byte* destination) {
                      return EvaluateInto(constant, LocalTensor(layout, destination));
                    }});
  return offset;
}

int64_t WeightTable::OffsetOf(const Value& constant) {
  const auto [entry, is_new] = offsets_.emplace(&constant, 0);
  if (is_new) entry->second = Add(constant, constant.type);
  return entry->second;
}

std::vector<plan::StoredWeight> WeightTable::StoredWeights() const {
  std::vector<plan::StoredWeight> stored;
  stored.reserve(stored_offsets_.size());
  for (const auto& [key, offset] : stored_offsets_) stored.emplace_back(key, offset);
  return stored;
}

}  // namespace preheat
