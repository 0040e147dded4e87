#include "kernels/cpu/gemm/dynamic_microkernels.h"

#include "kernels/cpu/features/hardware.h"
#include "kernels/cpu/simd/dynamic_sets.h"
#include "runtime/attributes.h"
#include "xnnpack/hardware-config.h"

namespace preheat::dynamic {
namespace {

constexpr int64_t kMaxDepth = int64_t{1} << 24;
// A longer sum could overflow 32 bits.
constexpr int64_t kMaxGroupSize = int64_t{1} << 16;

Status CheckFormat(const WeightFormat& format) {
  if (format.bits != 4 && format.bits != 8) return Invalid("weights have 4 or 8 bits, not {}", format.bits);
  if (format.columns < 1 || format.columns > INT32_MAX || format.depth < 1 || format.depth > kMaxDepth) {
    return Invalid("weights cannot have {} columns of depth {}", format.columns, format.depth);
  }
  if (format.group_size < 1 || format.depth % format.group_size != 0) {
    return Invalid("the group size {} does not divide {}", format.group_size, format.depth);
  }
  if (format.group_size > kMaxGroupSize) return Invalid("a group of {} weights is too long", format.group_size);
  if (format.scale_dtype != DType::kF32 && format.scale_dtype != DType::kBF16) {
    return Invalid("packed scales are f32 or bf16");
  }
  return Ok();
}

// XNNPACK has 256-bit VNNI microkernels, which beat AVX2 on 8-bit weights. On 4-bit ones AVX2 is nearly as good.
bool PrefersXnnpack([[maybe_unused]] const WeightFormat& format) {
#if defined(__x86_64__)
  return format.bits == 8 && xnn_init_hardware_config()->use_x86_avxvnni;
#else
  return false;
#endif
}

}  // namespace

const IntegerMicrokernels* FindSet(const WeightFormat& format, Family family) {
#if defined(__x86_64__)
  if (family == Family::kAvx512 && HasAvx512() && xnn_init_hardware_config()->use_x86_avx512vnni) return &kAvx512Set;
  if (family == Family::kAvx2 && HasAvx2()) return &kAvx2Set;
#elif defined(__aarch64__)
  if (family == Family::kPortable && HasDotProduct()) return &kDotProductSet;
#endif
  if (family == Family::kXnnpack && !XnnpackSets(format).empty()) return XnnpackSets(format).data();
  return family == Family::kPortable ? &kPortableSet : nullptr;
}

const IntegerMicrokernels* FindSet(const WeightLayout& layout) {
  const auto serves = [&](const IntegerMicrokernels* set) {
    return set != nullptr && set->tile.rows == layout.tile.rows && set->tile.columns == layout.tile.columns &&
           set->packing == layout.packing;
  };
  if (layout.family != Family::kXnnpack) {
    const IntegerMicrokernels* set = FindSet(layout.format, layout.family);
    return serves(set) ? set : nullptr;
  }
  for (const IntegerMicrokernels& set : XnnpackSets(layout.format)) {
    if (serves(&set)) return &set;
  }
  return nullptr;
}

WeightLayout BestLayout(const WeightFormat& format) {
  if (CheckFormat(format).ok()) {
    const Family second = PrefersXnnpack(format) ? Family::kXnnpack : Family::kAvx2;
    for (const Family family : {Family::kAvx512, second, Family::kAvx2, Family::kXnnpack}) {
      if (const IntegerMicrokernels* set = FindSet(format, family)) return {format, family, set->tile, set->packing};
    }
  }
  return {format, Family::kPortable, kPortableSet.tile, kPortableSet.packing};
}

Status CheckLayout(const WeightLayout& layout) {
  PREHEAT_TRY(CheckFormat(layout.format));
  if (FindSet(layout) != nullptr) return Ok();
  return Failure(Code::kUnsupported,
                 "this CPU has no integer microkernel of family {} with a tile of {} by {} and packing {}",
                 layout.family, layout.tile.rows, layout.tile.columns, layout.packing);
}

const Quantizer& BestQuantizer() {
#if defined(__x86_64__)
  if (HasAvx2()) return kAvx2Quantizer;
#endif
  return kPortableQuantizer;
}

}  // namespace preheat::dynamic
