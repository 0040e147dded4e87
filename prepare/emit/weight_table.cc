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

// Finds a Plan's weights that begin before `end`, by key.
std::map<uint64_t, int64_t> StoredOffsets(const Plan& plan, int64_t end) {
  std::map<uint64_t, int64_t> offsets;
  const auto* listed = plan.tables().stored_weights();
  for (uint32_t i = 0; i < flatbuffers::VectorLength(listed); ++i) {
    const plan::StoredWeight stored = CopyOfItem(*listed, i);
    if (stored.offset() < static_cast<uint64_t>(end)) offsets.emplace(stored.key(), stored.offset());
  }
  return offsets;
}

}  // namespace

WeightTable::WeightTable(bool lists_weights, const Plan* base, std::shared_ptr<const Plan> donor)
    : lists_weights_(lists_weights), donor_(std::move(donor)) {
  if (donor_ != nullptr) donor_offsets_ = StoredOffsets(*donor_, static_cast<int64_t>(donor_->weights().size()));
  if (base == nullptr) return;
  end_ = base_end_ = AppendOffset(*base);
  stored_offsets_ = StoredOffsets(*base, end_);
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
  Digest digest;
  if (lists_weights_ || donor_ != nullptr) AddType(digest.Add(KeyOf(constant)), layout);
  const uint64_t key = digest.value();
  if (lists_weights_ && padded_bytes > 0) {
    const auto stored = stored_offsets_.find(key);
    if (!used_keys_.insert(key).second) return stored->second;
    // The base is untrusted, and no verifier has seen its list of weights.
    is_new = stored == stored_offsets_.end() || stored->second % kAlignment != 0 ||
             padded_bytes > base_end_ - stored->second;
    if (is_new) stored_offsets_[key] = end_;
    offset = stored_offsets_[key];
  }
  if (is_new) end_ = SaturatingAdd(end_, padded_bytes);
  used_bytes_ = SaturatingAdd(used_bytes_, padded_bytes);
  work_ = SaturatingAdd(work_, SaturatingAdd(padded_bytes, constant.slot == nullptr ? constant.producer->work : 0));
  blobs_.push_back({offset, layout.ByteSize(), [&constant, layout](std::byte* destination) {
                      return EvaluateInto(constant, LocalTensor(layout, destination));
                    }});
  if (const auto donated = donor_offsets_.find(key); donated != donor_offsets_.end()) {
    blobs_.back().compute = [donor = donor_, from = donated->second,
                             bytes = layout.ByteSize()](std::byte* destination) {
      std::copy_n(donor->weights().data() + from, bytes, destination);
      return Error();
    };
  }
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
