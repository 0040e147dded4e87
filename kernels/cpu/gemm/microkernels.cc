#include "kernels/cpu/gemm/microkernels.h"

#include <algorithm>

namespace preheat {

const GemmMicrokernel& GemmMicrokernel::ForThisCore() const {
  const CoreKind current = CurrentCoreKind();
  const Span<const GemmMicrokernel> table = GemmMicrokernels();
  if (current == CoreKind::kAny || core != CoreKind::kAny || this < table.begin()) return *this;
  for (const GemmMicrokernel* row = this + 1; row < table.end() && row->core != CoreKind::kAny; ++row) {
    if (row->core == current) return *row;
  }
  return *this;
}

const GemmMicrokernel* BestGemm(CpuFeatures cpu, GemmType type) {
  return FirstGemm(cpu, [&](const GemmMicrokernel& row) { return row.key.layout.type == type; });
}

const GemmMicrokernel& BestDynamicGemm(CpuFeatures cpu, const WeightFormat& format, bool is_conv) {
  const auto holds = [&](const GemmMicrokernel& row) {
    return IsDynamic(row.key.layout.type) && CanHold(row.key.layout, format);
  };
  const GemmMicrokernel& best = *FirstGemm(cpu, holds);
  const GemmMicrokernel* for_windows = FirstGemm(cpu, [&](const GemmMicrokernel& row) {
    return is_conv && row.lhs.number_bytes != 0 && row.needs.Has(best.needs) && holds(row);
  });
  return for_windows != nullptr ? *for_windows : best;
}

bool IsDirectGemm(const GemmMicrokernel& row, GemmType type) {
  return row.key.layout.type == type && !row.packs_lhs() && row.mr() <= kMaxDirectMr && row.nr() <= kMaxDirectNr;
}

const GemmMicrokernel& BestDirectGemm(CpuFeatures cpu, GemmType type) {
  return *FirstGemm(cpu, [&](const GemmMicrokernel& row) { return IsDirectGemm(row, type); });
}

const GemmMicrokernel* DescribeGemm(const GemmKey& key) { return FindGemm({UINT32_MAX}, key); }

Status FindHostGemm(const GemmKey& key, const Tensor& panels, const GemmMicrokernel*& found) {
  found = FindGemm(HostCpuFeatures(), key);
  if (found == nullptr) {
    return Failure(Code::kUnsupported, "this CPU has no microkernel for these weights, with a tile of {} by {} by {}",
                   key.mr, key.layout.nr, key.layout.kr);
  }
  // Some microkernels load a row of a panel with instructions that need it aligned.
  auto addresses = reinterpret_cast<uintptr_t>(panels.data);
  for (int axis = 0; axis + 1 < panels.rank; ++axis) {
    if (panels.sizes[axis] > 1) addresses |= panels.strides[axis] * ElementBytes(panels.dtype);
  }
  const auto alignment = std::min<uintptr_t>(key.layout.nr * sizeof(float), kAlignment);
  const bool is_aligned = IsHalf(panels.dtype) || addresses % alignment == 0;  // No loop needs halves aligned.
  return is_aligned ? Ok() : Failure(Code::kInvalidModel, "packed weights are not aligned");
}

Status FindHostDirectGemm(const GemmKey& key, const Tensor& panels, const GemmMicrokernel*& found) {
  PREHEAT_TRY(FindHostGemm(key, panels, found));
  return IsDirectGemm(*found, key.layout.type) ? Ok()
                                               : Failure(Code::kUnsupported, "this kernel cannot use that microkernel");
}

}  // namespace preheat
