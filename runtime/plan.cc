#include "runtime/plan.h"

#include <algorithm>
#include <cstring>

#include "runtime/verifier.h"

namespace preheat {

bool Plan::HasMagic(Bytes bytes) {
  return bytes.size() >= sizeof(kPlanMagic) && std::memcmp(bytes.data(), kPlanMagic, sizeof(kPlanMagic)) == 0;
}

Status Plan::ReadHeader(Bytes bytes, PlanHeader& header) {
  if (!HasMagic(bytes)) return Damaged("this is not a Plan");
  if (bytes.size() < sizeof(header)) return Damaged("the Plan is cut short: it has only {} bytes", bytes.size());
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.version == 0 || header.version > kPlanVersion) {
    return Failure(Code::kUnsupported, "the Plan has format version {}, but this release reads up to {}",
                   header.version, kPlanVersion);
  }
  const uint64_t total = header.total_bytes;
  if (total > bytes.size()) return Damaged("the Plan is cut short: it has {} of {} bytes", bytes.size(), total);
  const uint64_t tables = header.TablesOffset();
  const bool fits = header.weights_offset % kWeightsAlignment == 0 && header.weights_offset != 0 &&
                    header.weights_offset <= total && tables % kAlignment == 0 && tables <= total &&
                    header.table_bytes <= total - tables && header.table_bytes < FLATBUFFERS_MAX_BUFFER_SIZE;
  return fits ? Ok() : Damaged("the Plan's header is damaged");
}

Status Plan::Open(Bytes bytes) {
  PlanHeader header;
  PREHEAT_TRY(ReadHeader(bytes, header));
  if (reinterpret_cast<uintptr_t>(bytes.data()) % kAlignment != 0) {
    return Invalid("a Plan must be aligned to {} bytes", kAlignment);
  }
  return Open(bytes, *reinterpret_cast<const PlanHeader*>(bytes.data()), bytes.data() + header.TablesOffset());
}

Status Plan::Open(Bytes bytes, const PlanHeader& header, const std::byte* tables) {
  bytes_ = bytes;
  header_ = &header;
  table_start_ = tables;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(tables), header.table_bytes);
  return plan::VerifyPlanBuffer(verifier) ? Ok() : Damaged("the Plan's tables are damaged");
}

Status Plan::Link(KernelList kernels, ScratchRule scratch) {
  if (kernels.size() != tables().kernels()->size()) {
    return Invalid("the Plan needs {} kernels, not {}", tables().kernels()->size(), kernels.size());
  }
  kernels_ = kernels;
  return Verify(*this, scratch);
}

void Plan::OpenVerified(const std::byte* start, KernelList kernels) {
  header_ = reinterpret_cast<const PlanHeader*>(start);
  bytes_ = {start, static_cast<size_t>(header_->total_bytes)};
  table_start_ = start + header_->TablesOffset();
  kernels_ = kernels;
}

void Plan::InitializeState(std::byte* state) const {
  for (const plan::StateEntry* entry : *tables().states()) {
    if (entry->initial() < 0) continue;
    std::copy_n(weights().data() + entry->initial(), ReadType(*entry->type()).ByteSize(), state + entry->offset());
  }
}

TensorType ReadType(const plan::Type& stored) {
  TensorType type;
  const uint32_t rank = stored.sizes()->size();
  if (rank > kMaxRank || stored.dim_order()->size() != rank ||
      stored.dynamism() > static_cast<int>(Dynamism::kUnbounded)) {
    return type;
  }
  type.dtype = static_cast<DType>(stored.dtype());
  type.dynamism = static_cast<Dynamism>(stored.dynamism());
  type.rank = static_cast<int>(rank);
  std::memcpy(type.sizes, stored.sizes()->Data(), rank * sizeof(int64_t));
  std::copy_n(stored.dim_order()->data(), rank, type.dim_order);
  return type;
}

}  // namespace preheat
