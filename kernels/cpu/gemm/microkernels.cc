#include "kernels/cpu/gemm/microkernels.h"

#include "kernels/cpu/features/hardware.h"
#include "kernels/cpu/simd/sets.h"

namespace preheat {
namespace {

bool HasTile(const Microkernels& set, const Tile& tile) {
  return set.tile.rows == tile.rows && set.tile.columns == tile.columns;
}

// The fastest set that passes. XNNPACK's is looked at only if need be, since choosing it means probing the CPU.
template <typename Test>
const Microkernels* FirstSet(const Test& passes) {
#if defined(__x86_64__)
  if (HasAvx512() && passes(kAvx512Microkernels)) return &kAvx512Microkernels;
  if (HasAvx2() && passes(kAvx2Microkernels)) return &kAvx2Microkernels;
#endif
  if (const Microkernels* set = XnnpackMicrokernels(); set != nullptr && passes(*set)) return set;
  return passes(kBaselineMicrokernels) ? &kBaselineMicrokernels : nullptr;
}

}  // namespace

const Microkernels& BestMicrokernels() {
  return *FirstSet([](const Microkernels& /*set*/) { return true; });
}

const VectorKernels& BestVectorKernels() {
#if defined(__x86_64__)
  static const VectorKernels& best = HasAvx512() ? kAvx512VectorKernels
                                     : HasAvx2() ? kAvx2VectorKernels
                                                 : kBaselineVectorKernels;
  return best;
#else
  return kBaselineVectorKernels;
#endif
}

const Microkernels* SecondBestMicrokernels() {
  return FirstSet([](const Microkernels& set) { return !HasTile(set, BestMicrokernels().tile); });
}

const Microkernels* HalfMicrokernels() {
#if defined(__x86_64__)
  return HasBf16() ? &kBf16Microkernels : nullptr;
#elif defined(__aarch64__)
  return HasHalfArithmetic() ? &kF16Microkernels : nullptr;
#else
  return nullptr;
#endif
}

const Microkernels* FindMicrokernels(const Tile& tile, DType arithmetic) {
  if (arithmetic == DType::kF32) return FirstSet([&](const Microkernels& set) { return HasTile(set, tile); });
  const Microkernels* set = HalfMicrokernels();
  return set != nullptr && set->arithmetic == arithmetic && HasTile(*set, tile) ? set : nullptr;
}

Status CheckTile(const Tile& tile, DType arithmetic) {
  PREHEAT_TRY(CheckCpu());
  if (FindMicrokernels(tile, arithmetic) != nullptr) return Ok();
  if (arithmetic != DType::kF32) return Failure(Code::kUnsupported, "this CPU has no arithmetic in that half type");
  return Failure(Code::kUnsupported, "this CPU has no microkernel with a tile of {} by {}", tile.rows, tile.columns);
}

}  // namespace preheat
