// A microkernel adds the terms of a sum one after another, so the error grows with their number. A long sum is
// therefore added up in three levels: terms into chunks, chunks into partial sums, and those into the total.
#include <algorithm>

#include "kernels/cpu/gemm/microkernels.h"
#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {
namespace {

constexpr int64_t kChunksPerPart = 32;
constexpr int64_t kTileFloats = kMaxTileSide * kMaxDirectNr + kMaxLanes;

// Adds the products with one panel to `totals`, whose rows are `nr` apart.
void MultiplyPanel(const GemmMicrokernel& microkernel, const GemmArgs& whole, const float* panel, float* totals) {
  const int64_t mr = microkernel.mr();
  const int64_t nr = microkernel.nr();
  float part[kTileFloats];
  const std::byte* moved[kMaxTileSide];
  GemmArgs args = whole;
  args.n = nr;
  args.has_no_bias = true;
  int64_t chunks = 0;
  const auto flush = [&] {
    if (chunks != 0) HostLayerLoops().store_sums(part, nr, whole.m, nr, {totals, nr, totals, nr});
    chunks = 0;
  };
  // A chunk is several whole segments, or a piece of one.
  const int64_t step = std::max<int64_t>(kChunkTerms / whole.k, 1);
  for (int64_t segment = 0; segment < whole.segments; segment += step) {
    args.segments = std::min(step, whole.segments - segment);
    const std::byte* const* pointers = whole.pointers != nullptr ? whole.pointers + segment * mr : nullptr;
    if (pointers != nullptr && step == 1 && std::count(pointers, pointers + whole.m, whole.zeros) == whole.m) continue;
    for (int64_t offset = 0; offset < whole.k; offset += kChunkTerms) {
      const int64_t term = segment * whole.k + offset;
      args.k = std::min(kChunkTerms, whole.k - offset);
      args.panels = reinterpret_cast<const std::byte*>(panel + term * nr);
      args.out = {part, nr, chunks != 0 ? part : nullptr, nr};
      if (whole.prefetch != 0) args.prefetch = whole.prefetch + term * whole.prefetch_step;
      if (pointers == nullptr) {
        args.lhs = whole.lhs + offset * sizeof(float);
      } else {
        for (int64_t row = 0; offset != 0 && row < mr; ++row) moved[row] = pointers[row] + offset * sizeof(float);
        args.pointers = offset != 0 ? moved : pointers;
      }
      microkernel.functions->multiply(args);
      if (++chunks == kChunksPerPart) flush();
    }
  }
  flush();
}

}  // namespace

void GemmMicrokernel::MultiplyInChunks(const GemmArgs& args) const {
  if (!IsDirectGemm(*this)) return functions->multiply(args);
  const auto store_sums = HostLayerLoops().store_sums;
  FloatOutput to = args.out;
  const std::byte* panel = args.panels;
  for (int64_t column = 0; column < args.n; column += nr(), panel += args.panel_bytes) {
    float totals[kTileFloats];
    store_sums(reinterpret_cast<const float*>(panel), 0, args.m, nr(), {totals, nr()});  // Each row starts as the bias.
    MultiplyPanel(*this, args, reinterpret_cast<const float*>(panel), totals);
    to.data = args.out.data + column;
    if (to.addend != nullptr) to.addend = args.out.addend + column;
    store_sums(totals, nr(), args.m, std::min(nr(), args.n - column), to);
  }
}

}  // namespace preheat
