// To add a GEMM microkernel, add a row to a file in table/, above those that it should be preferred to. To retire one,
// delete its row: saved Plans that use its layout are then repacked when they are opened.
#include <array>

#include "kernels/cpu/gemm/grouped_panels.h"
#include "kernels/cpu/gemm/microkernels.h"
#include "kernels/cpu/gemm/selected_types.h"
#include "kernels/cpu/isa/own_microkernels.h"
#include "kernels/cpu/sme2/microkernels.h"
#include "kernels/cpu/xnnpack/gemm.h"

namespace preheat {
namespace {

using namespace isa;      // NOLINT(google-build-using-namespace): it keeps the rows short
using namespace xnnpack;  // NOLINT(google-build-using-namespace)

constexpr bool kUnsigned = true;

// Makes the keys of one type from (mr, nr, kr), which XNNPACK's names spell as 4x16c8.
struct KeysOf {
  GemmType type;
  constexpr GemmKey operator()(uint8_t mr, uint8_t nr, uint8_t kr = 1, bool is_unsigned = false) const {
    return {{type, nr, kr, is_unsigned}, mr};
  }
};
constexpr KeysOf F32{GemmType::kF32};
constexpr KeysOf Int8{GemmType::kInt8};
constexpr KeysOf Qc8w{GemmType::kDynamicInt8};
constexpr KeysOf Qc4w{GemmType::kDynamicInt4};
constexpr KeysOf Qb4w{GemmType::kBlockwiseInt4};
constexpr KeysOf ArmGrouped{GemmType::kArmGrouped};
constexpr KeysOf Grouped{GemmType::kGrouped};

// A row of int8 numbers that have become this many bytes each, with room for the last vector to overshoot.
template <int64_t kBytes>
int64_t Int8LhsBytes(const WeightLayout& /*layout*/, const WeightFormat& format) {
  return kBytes * (RoundUp(format.k, 16) + 16);
}

template <uint8_t kBytes>
constexpr LhsLayout kConvertedLhs = {Int8LhsBytes<kBytes>, /*is_interleaved=*/false, kBytes};

// clang-format off
constexpr GemmMicrokernel kRows[] = {
    // {name, needs, key, peak, functions, layout of the left operand, core}
#include "kernels/cpu/gemm/table/dynamic.inc"
#include "kernels/cpu/gemm/table/float.inc"
#include "kernels/cpu/gemm/table/int8.inc"
#include "kernels/cpu/gemm/table/sme2.inc"
};
// clang-format on

constexpr bool IsKept(const GemmMicrokernel& row) { return IsSelected(MicrokernelTypeOf(row.key.layout.type)); }

constexpr size_t kKeptCount = [] {
  size_t count = 0;
  for (const GemmMicrokernel& row : kRows) count += IsKept(row) ? 1 : 0;
  return count;
}();

constexpr auto kTable = [] {
  std::array<GemmMicrokernel, kKeptCount> table{};
  size_t count = 0;
  for (const GemmMicrokernel& row : kRows) {
    if (IsKept(row)) table[count++] = row;
  }
  return table;
}();

constexpr auto kFirstOfType = [] {
  std::array<size_t, static_cast<size_t>(GemmType::kGrouped) + 1> first{};
  for (size_t row = std::size(kTable); row-- > 0;) first[static_cast<size_t>(kTable[row].key.layout.type)] = row;
  return first;
}();

}  // namespace

Span<const GemmMicrokernel> GemmMicrokernels() { return kTable; }

// Every call of a kernel looks up its key, so this skips the rows that come before the key's type.
const GemmMicrokernel* FindGemm(CpuFeatures cpu, const GemmKey& key) {
  for (size_t row = kFirstOfType[static_cast<size_t>(key.layout.type)]; row < std::size(kTable); ++row) {
    if (kTable[row].key == key && cpu.Has(kTable[row].needs)) return &kTable[row];
  }
  return nullptr;
}

}  // namespace preheat
