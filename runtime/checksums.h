// Finds accidental damage in an open Plan. The verifier makes a Plan safe to run; only these say that it is intact.
#pragma once

#include "runtime/plan.h"

namespace preheat {

// The weights have a checksum for each block of this size. It is small, so that looking up one row of an embedding
// table checks little else.
inline constexpr size_t kWeightBlockBytes = 16 << 10;

inline constexpr char kDamagedWeightsMessage[] = "the Plan is damaged: the checksum of its weights is wrong";

// Computes 64-bit XXH3 with seed 0.
uint64_t Checksum(Bytes bytes);

// Computes the value that belongs in PlanHeader::header_checksum.
uint64_t HeaderChecksum(const PlanHeader& header);

// The parts of a Plan's weights that have a checksum each. In version 1, all weights are one block.
class WeightBlocks {
 public:
  explicit WeightBlocks(const Plan& plan);

  size_t count() const { return count_; }
  size_t block_bytes() const { return block_bytes_; }
  Bytes bytes(size_t block) const;
  // Returns the stored checksum, which is 0 for a block that is not checked.
  uint64_t checksum(size_t block) const;

 private:
  Bytes weights_;
  const void* checksums_;
  size_t block_bytes_;
  size_t count_;
};

Status CheckHeaderAndTables(const Plan& plan);

// Reads and checks all of the weights.
Status CheckWeights(const Plan& plan);

}  // namespace preheat
