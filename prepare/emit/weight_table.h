#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "prepare/graph/graph.h"
#include "support/write_plan.h"

namespace preheat {

// Gives each constant its place among a Plan's weights, in the order of first use.
class WeightTable {
 public:
  // A Plan that is for the cache, or is to be a donor, lists its weights by key. One with a `base` uses those of that
  // cached Plan that it can, and puts the others after them. One with a `donor` copies what it can from that Plan.
  WeightTable(bool lists_weights, const Plan* base, std::shared_ptr<const Plan> donor);

  // Returns the offset of the constant in this layout.
  int64_t Add(const Value& constant, const TensorType& layout);
  // Returns the offset of the constant in its own layout, which is stored once however often it is asked for.
  int64_t OffsetOf(const Value& constant);

  int64_t end() const { return end_; }
  int64_t used_bytes() const { return used_bytes_; }
  // The work of computing all the weights, as prepare/graph/work.h counts it.
  int64_t work() const { return work_; }
  std::vector<plan::StoredWeight> StoredWeights() const;
  std::vector<Blob> TakeBlobs() { return std::move(blobs_); }

 private:
  // Hashes the contents of a slot, or the expression of a lazy constant.
  uint64_t KeyOf(const Value& constant);

  bool lists_weights_;
  std::shared_ptr<const Plan> donor_;
  std::map<uint64_t, int64_t> donor_offsets_;  // By key.
  int64_t base_end_ = 0;
  int64_t end_ = 0;
  int64_t used_bytes_ = 0;
  int64_t work_ = 0;
  std::vector<Blob> blobs_;
  std::map<const Value*, int64_t> offsets_;
  std::map<const Value*, uint64_t> keys_;
  std::map<uint64_t, int64_t> stored_offsets_;  // By key.
  std::set<uint64_t> used_keys_;
};

}  // namespace preheat
