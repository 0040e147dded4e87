#include "runtime/plan.h"

#include <algorithm>
#include <cstring>

#include "runtime/verifier.h"

namespace preheat {

bool Plan::HasMagic(Bytes bytes) {
  return bytes.size() >= sizeof(kPlanMagic) && std::memcmp(bytes.data(), kPlanMagic, sizeof(kPlanMagic)) == 0;
}

Status Plan::Open(Bytes bytes) {
  if (!HasMagic(bytes)) return Damaged("this is not a Plan");
  if (bytes.size() < sizeof(PlanHeader)) return Damaged("the Plan is cut short: it has only {} bytes", bytes.size());
  if (reinterpret_cast<uintptr_t>(bytes.data()) % kAlignment != 0) {
    return Invalid("a Plan must be aligned to {} bytes", kAlignment);
  }
  bytes_ = bytes;
  const PlanHeader& head = header();
  if (head.version != kPlanVersion) {
    return Failure(Code::kUnsupported, "the Plan has format version {}, but this release reads up to {}", head.version,
                   kPlanVersion);
  }
  if (head.total_bytes > bytes.size()) {
    return Damaged("the Plan is cut short: it has {} of {} bytes", bytes.size(), head.total_bytes);
  }
  if (head.weights_offset % kWeightsAlignment != 0 ||
      head.weights_offset < sizeof(PlanHeader) + uint64_t{head.table_bytes} || head.weights_offset > head.total_bytes ||
      head.table_bytes >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return Damaged("the Plan's header is damaged");
  }
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data()) + sizeof(PlanHeader);
  flatbuffers::Verifier verifier(start, head.table_bytes);
  if (!plan::VerifyPlanBuffer(verifier)) return Damaged("the Plan's tables are damaged");
  tables_ = plan::GetPlan(start);
  return Ok();
}

Status Plan::Link(KernelList kernels) {
  if (kernels.size() != tables_->kernels()->size()) {
    return Invalid("the Plan needs {} kernels, not {}", tables_->kernels()->size(), kernels.size());
  }
  kernels_ = kernels;
  return Verify(*this);
}

void Plan::InitializeState(std::byte* state) const {
  for (const plan::StateEntry* entry : *tables_->states()) {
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
