// A microkernel adds the terms of a sum one after another, so the error grows with their number. Here it gets them in
// chunks. Each chunk's weights are copied behind a row of zeros, since a microkernel starts from the row that leads a
// panel.
#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/cpu/gemm/microkernels.h"
#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {
namespace {

constexpr int64_t kChunkTerms = 128;
constexpr int64_t kChunksPerFlush = 16;  // This many chunks are added up in f32, and those sums in f64.
constexpr int64_t kTileFloats = kMaxTileSide * kMaxDirectNr;

// Gives the sums of one panel, with rows `nr` apart.
void MultiplyPanel(const GemmMicrokernel& microkernel, const GemmArgs& whole, const float* panel, float* sums) {
  const int64_t nr = microkernel.nr();
  const int64_t count = whole.m * nr;
  double totals[kTileFloats];
  for (int64_t i = 0; i < count; ++i) totals[i] = panel[i % nr];
  std::fill_n(sums, count, 0.0F);
  const auto flush = [&] {
    for (int64_t i = 0; i < count; ++i) totals[i] += std::exchange(sums[i], 0.0F);
  };

  alignas(kAlignment) float chunk[(2 + kChunkTerms) * kMaxDirectNr];  // The last row is for reading past the end.
  std::fill_n(chunk, nr, 0.0F);
  const float* moved[kMaxTileSide];
  GemmArgs args = whole;
  args.n = nr;
  args.panels = reinterpret_cast<const std::byte*>(chunk);
  args.out = {sums, nr, sums, nr};
  // A chunk is several whole segments, or a part of one.
  for (int64_t term = 0, chunks = 1; term < whole.k * whole.segments; term += args.k * args.segments, ++chunks) {
    const int64_t segment = term / whole.k;
    const int64_t offset = term % whole.k;
    args.k = std::min(kChunkTerms, whole.k - offset);
    args.segments = std::clamp<int64_t>(kChunkTerms / whole.k, 1, whole.segments - segment);
    if (whole.pointers == nullptr) {
      args.lhs = whole.lhs + offset * sizeof(float);
    } else if (args.pointers = whole.pointers + segment * microkernel.mr(); offset != 0) {
      for (int64_t row = 0; row < microkernel.mr(); ++row) moved[row] = args.pointers[row] + offset;
      args.pointers = moved;
    }
    std::memcpy(chunk + nr, panel + (1 + term) * nr, args.k * args.segments * nr * sizeof(float));
    microkernel.functions->multiply(args);
    if (chunks % kChunksPerFlush == 0) flush();
  }
  flush();
  for (int64_t i = 0; i < count; ++i) sums[i] = static_cast<float>(totals[i]);
}

}  // namespace

void GemmMicrokernel::MultiplyInChunks(const GemmArgs& args) const {
  if (!IsDirectGemm(*this)) return functions->multiply(args);
  FloatOutput to = args.out;
  for (int64_t column = 0; column < args.n; column += nr()) {
    float sums[kTileFloats + kMaxLanes];
    MultiplyPanel(*this, args, reinterpret_cast<const float*>(args.panels + column / nr() * args.panel_bytes), sums);
    to.data = args.out.data + column;
    if (to.addend != nullptr) to.addend = args.out.addend + column;
    HostVectorKernels().store_sums(sums, nr(), args.m, std::min(nr(), args.n - column), to);
  }
}

}  // namespace preheat
