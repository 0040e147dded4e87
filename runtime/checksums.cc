#include "runtime/checksums.h"

#define XXH_NO_STDLIB  // Its unused functions would refer to the heap.
#include <xxhash.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "runtime/verifier.h"

namespace preheat {

// Firmware holds one copy of XXH3, as long as this is not inlined.
[[gnu::noinline]] uint64_t Checksum(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

uint64_t HeaderChecksum(const PlanHeader& header) {
  return Checksum({reinterpret_cast<const std::byte*>(&header), offsetof(PlanHeader, header_checksum)});
}

WeightBlocks::WeightBlocks(const Plan& plan) : weights_(plan.weights()) {
  if (plan.header().version == 1) {
    checksums_ = &plan.header().weights_checksum;
    block_bytes_ = std::max<size_t>(weights_.size(), 1);
    count_ = plan.header().header_checksum != 0 ? 1 : 0;
    return;
  }
  const auto* listed = plan.tables().block_checksums();
  checksums_ = listed != nullptr ? listed->Data() : nullptr;
  block_bytes_ = kWeightBlockBytes;
  count_ = std::min<size_t>(flatbuffers::VectorLength(listed), (weights_.size() + block_bytes_ - 1) / block_bytes_);
}

Bytes WeightBlocks::bytes(size_t block) const {
  const size_t offset = block * block_bytes_;
  return weights_.subspan(offset, std::min(block_bytes_, weights_.size() - offset));
}

uint64_t WeightBlocks::checksum(size_t block) const {
  uint64_t stored = 0;
  std::memcpy(&stored, static_cast<const std::byte*>(checksums_) + block * sizeof(stored), sizeof(stored));
  return stored;
}

Status CheckHeaderAndTables(const Plan& plan) {
  const PlanHeader& header = plan.header();
  const bool is_unchecked = header.version == 1 && header.header_checksum == 0;
  const bool intact = Checksum(plan.table_bytes()) == header.table_checksum &&
                      (is_unchecked || header.header_checksum == HeaderChecksum(header));
  return intact ? Ok() : Damaged("the Plan is damaged: its checksum is wrong");
}

Status CheckWeights(const Plan& plan) {
  const WeightBlocks blocks(plan);
  for (size_t block = 0; block < blocks.count(); ++block) {
    const uint64_t stored = blocks.checksum(block);
    if (stored != 0 && stored != Checksum(blocks.bytes(block))) return Damaged(kDamagedWeightsMessage);
  }
  return Ok();
}

}  // namespace preheat
