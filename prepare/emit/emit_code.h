#pragma once

#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "prepare/emit/weight_table.h"
#include "prepare/memory/schedule.h"
#include "schema/plan_generated.h"

namespace preheat {

// Numbers names in the order in which they are first asked for.
class NameTable {
 public:
  uint32_t IndexOf(std::string_view name);
  const std::vector<std::string_view>& names() const { return names_; }

 private:
  std::map<std::string_view, uint32_t> indices_;
  std::vector<std::string_view> names_;
};

// What the methods of one Plan have in common.
struct SharedTables {
  WeightTable weights;
  NameTable kernels = {};
  NameTable origins = {};
  std::vector<int64_t> state_offsets = {};
};

// Returns what the executor's table and the padding add to a schedule's arena.
int64_t ArenaOverheadOf(const Schedule& schedule);

flatbuffers::Offset<plan::Code> EmitCode(const Schedule& schedule, SharedTables& shared,
                                         flatbuffers::FlatBufferBuilder& builder);

}  // namespace preheat
