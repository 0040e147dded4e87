// The table of GEMM microkernels. It drives selection, the tests and the benchmark. Every build has every row, so that
// any host can prepare for any CPU. Only the code depends on the architecture.
#pragma once

#include "kernels/cpu/features/core_kind.h"
#include "kernels/cpu/features/cpu_features.h"
#include "kernels/cpu/gemm/gemm_args.h"
#include "kernels/cpu/gemm/int8_block.h"
#include "runtime/tensor.h"

namespace preheat {

// How a Plan names a microkernel: by the layout of its weights, and the rows that it computes at once. Several rows of
// the table may share a key, as long as they share their LhsLayout too.
struct GemmKey {
  WeightLayout layout;
  uint8_t mr;

  constexpr bool operator==(const GemmKey& other) const { return layout == other.layout && mr == other.mr; }
};

// The form in which a microkernel reads its left operand. By default it reads the rows where they lie.
struct LhsLayout {
  // The size of a row after GemmFunctions::pack_lhs.
  int64_t (*row_bytes)(const WeightLayout& layout, const WeightFormat& format) = nullptr;
  // Each `mr` rows are packed into one block, as for an outer-product engine. The last block has room for all `mr`.
  bool is_interleaved = false;
  // If not 0, packing just turns each int8 into this many bytes, and GemmFunctions::multiply takes any number of rows.
  // Given GemmArgs::pointers, it finds run s of row r at pointers[s] + r * lhs_stride, and all rows share one RowScale.
  uint8_t number_bytes = 0;
};

// The most terms of an f32 sum that are added one after another. Even if all round the same way, that costs about 1e-4.
inline constexpr int64_t kMaxPlainSum = 8192;
// The most terms of a sum in f16. A longer one is added up in f32.
inline constexpr int64_t kMaxF16Sum = 5120;

struct GemmMicrokernel {
  const char* name;
  CpuFeatures needs;
  GemmKey key;
  int peak;                        // The multiply-adds a cycle that its instructions allow on a typical core.
  const GemmFunctions* functions;  // Null in a build for another architecture.
  LhsLayout lhs = {};
  CoreKind core = CoreKind::kAny;  // Otherwise this is a variant, and follows the row that it stands in for.
  // If set, convs need no im2col, and GemmFunctions::multiply takes any number of rows.
  const Int8BlockFunctions* int8_blocks = nullptr;

  int64_t mr() const { return key.mr; }
  int64_t nr() const { return key.layout.nr; }
  bool packs_lhs() const { return lhs.row_bytes != nullptr; }
  // The SME unit is slow to start, so such a microkernel takes any number of rows in one call. It multiplies a product
  // of a single row with NEON, and reads that row where it lies.
  bool uses_sme() const { return needs.Has(isa::kSme2); }

  bool takes_any_rows() const { return uses_sme() || int8_blocks != nullptr || lhs.number_bytes != 0; }

  // The variant of this microkernel for the core that the calling thread is on.
  const GemmMicrokernel& ForThisCore() const;

  // Calls the microkernel, in a way that keeps long f32 sums accurate.
  void Multiply(const GemmArgs& args) const {
    args.k* args.segments <= kMaxPlainSum ? functions->multiply(args) : MultiplyInChunks(args);
  }
  void MultiplyInChunks(const GemmArgs& args) const;
};

// All rows. Among those that can do the same work, the preferred one comes first.
Span<const GemmMicrokernel> GemmMicrokernels();

// The first row that this CPU can run and that `accepts`, or null.
template <typename Accepts>
const GemmMicrokernel* FirstGemm(CpuFeatures cpu, const Accepts& accepts) {
  for (const GemmMicrokernel& row : GemmMicrokernels()) {
    if (cpu.Has(row.needs) && row.core == CoreKind::kAny && accepts(row)) return &row;
  }
  return nullptr;
}

// The preferred microkernel of a type that is not dynamic. Every CPU has one for kF32 and one for kInt8.
const GemmMicrokernel* BestGemm(CpuFeatures cpu, GemmType type);
// The preferred microkernel for weights of a format that passes CheckDynamicFormat. A conv prefers one that needs no
// im2col.
const GemmMicrokernel& BestDynamicGemm(CpuFeatures cpu, const WeightFormat& format, bool is_conv = false);

// Winograd, fused convs and attention call a microkernel on small blocks of their own. They need one in f32 or f16
// that reads its rows in place, and whose tile is no larger than this.
inline constexpr int64_t kMaxDirectMr = 8;
inline constexpr int64_t kMaxDirectNr = 32;
bool IsDirectGemm(const GemmMicrokernel& row, GemmType type = GemmType::kF32);
// For kF16, the CPU must have a microkernel of that type.
const GemmMicrokernel& BestDirectGemm(CpuFeatures cpu, GemmType type = GemmType::kF32);

// The microkernel that this CPU runs for a key, or null.
const GemmMicrokernel* FindGemm(CpuFeatures cpu, const GemmKey& key);
// Any row with this key, whatever CPU it needs, or null. It tells how much scratch to plan.
const GemmMicrokernel* DescribeGemm(const GemmKey& key);
// For a kernel that is about to run: finds the host's microkernel, and checks that each matrix is aligned for it.
Status FindHostGemm(const GemmKey& key, const Tensor& panels, const GemmMicrokernel*& found);
// FindHostGemm, for a kernel that needs a microkernel for which IsDirectGemm holds.
Status FindHostDirectGemm(const GemmKey& key, const Tensor& panels, const GemmMicrokernel*& found);

}  // namespace preheat
