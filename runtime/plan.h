#pragma once

#include <cstdint>
#include <cstring>

#include "runtime/kernel.h"
#include "schema/plan_generated.h"

namespace preheat {

inline constexpr char kPlanMagic[8] = {'P', 'R', 'E', 'H', 'E', 'A', 'T', '\n'};
inline constexpr uint32_t kPlanVersion = 2;
inline constexpr uint32_t kNoTensor = 0xFFFFFFFF;
// The weights start on a boundary of the smallest page, so that reading the tables does not touch them.
inline constexpr int64_t kWeightsAlignment = 4096;

// The first bytes of a Plan. All checksums are 64-bit XXH3.
struct PlanHeader {
  char magic[8];
  uint32_t version;
  uint32_t table_bytes;
  uint64_t weights_offset;
  uint64_t total_bytes;  // The weights reach this far, and no tensor lies in the last kOverreadBytes.
  uint64_t table_checksum;
  union {
    uint64_t weights_checksum;  // Version 1 has one checksum of all weights, and its tables follow the header.
    uint64_t tables_offset;     // Later versions have a checksum for each block, in tables that may lie anywhere.
  };
  // Covers the bytes before it. In version 1, a 0 says that neither it nor weights_checksum was computed.
  uint64_t header_checksum;
  uint64_t reserved;

  uint64_t TablesOffset() const { return version == 1 ? sizeof(PlanHeader) : tables_offset; }
};
static_assert(sizeof(PlanHeader) == kAlignment);

// Says whether verifying requires each instruction's scratch to be as large as its kernel needs.
enum class ScratchRule : uint8_t { kMustSuffice, kIgnored };

// A Plan's bytes, used in place. Once Open and Link have passed, running it is safe whatever the bytes were.
class Plan {
 public:
  static bool HasMagic(Bytes bytes);

  // Copies the header out of `bytes`, which may have any alignment, and checks that it fits them.
  static Status ReadHeader(Bytes bytes, PlanHeader& header);

  // Checks the header and the structure of the tables. `bytes` are kept, and must be aligned to kAlignment.
  Status Open(Bytes bytes);

  // Opens a Plan whose header and tables lie apart from its `bytes`. All three are kept. The header comes from
  // ReadHeader, and the tables are aligned to 8 bytes. The Plan can run only if `bytes` are aligned to kAlignment.
  Status Open(Bytes bytes, const PlanHeader& header, const std::byte* tables);

  // Verifies every prepared method. `kernels` is kept, and has the kernel for each of tables().kernels().
  Status Link(KernelList kernels, ScratchRule scratch = ScratchRule::kMustSuffice);

  // Stands for both Open and Link, and checks nothing. It is only for a Plan that has passed them with these kernels,
  // and that cannot have changed since, because it is part of the program.
  void OpenVerified(const std::byte* start, KernelList kernels);

  Bytes bytes() const { return bytes_; }
  const PlanHeader& header() const { return *header_; }
  Bytes table_bytes() const { return {table_start_, header_->table_bytes}; }
  const plan::Plan& tables() const { return *plan::GetPlan(table_start_); }
  const Kernel& kernel(size_t index) const { return *kernels_[index]; }
  Bytes weights() const {
    const auto start = static_cast<size_t>(header().weights_offset);
    return bytes_.subspan(start, static_cast<size_t>(header().total_bytes) - start);
  }

  // Gives a state block of zeros its initial contents.
  void InitializeState(std::byte* state) const;

 private:
  Bytes bytes_;
  const PlanHeader* header_ = nullptr;
  const std::byte* table_start_ = nullptr;
  KernelList kernels_;
};

// Reads an item of a list whose alignment the verifier does not check.
template <typename Struct>
Struct CopyOfItem(const flatbuffers::Vector<const Struct*>& list, size_t index) {
  Struct item;
  std::memcpy(static_cast<void*>(&item), list.Data() + index * sizeof(item), sizeof(item));
  return item;
}

// Converts a stored type. If that is malformed, the result fails IsValid().
TensorType ReadType(const plan::Type& stored);

}  // namespace preheat
