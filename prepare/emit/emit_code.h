#pragma once

#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "prepare/memory/schedule.h"
#include "schema/plan_generated.h"

namespace preheat {

// A constant's place among a Plan's weights.
struct Blob {
  const Value* constant;
  TensorType layout;
  int64_t offset;
};

// Numbers things in the order in which they are first asked for.
class NameTable {
 public:
  uint32_t IndexOf(std::string_view name);
  const std::vector<std::string_view>& names() const { return names_; }

 private:
  std::map<std::string_view, uint32_t> indices_;
  std::vector<std::string_view> names_;
};

// What the methods of one Plan have in common. Weights lie in the order of their first use, each once.
struct SharedTables {
  int64_t AddBlob(const Value& constant, const TensorType& layout);
  int64_t OffsetOf(const Value& constant);  // In its own layout.

  NameTable kernels;
  NameTable origins;
  std::vector<int64_t> state_offsets;
  std::vector<Blob> blobs;
  std::map<const Value*, int64_t> blob_offsets;
  int64_t weight_bytes = 0;
};

flatbuffers::Offset<plan::Code> EmitCode(const Schedule& schedule, SharedTables& shared,
                                         flatbuffers::FlatBufferBuilder& builder);

}  // namespace preheat
