// The one GEMM driver: cuts a product into tasks, blocks for the caches, and strips for the microkernel.
#pragma once

#include <algorithm>

#include "kernels/cpu/gemm/epilogue.h"
#include "kernels/cpu/gemm/im2col.h"

namespace preheat {

// Each tensor has an element for each row of the result, at the start of the row that it stands for. They broadcast to
// `out`, and may be absent. `out` and `residual` are views of the Epilogue's, and `bias` gives only offsets.
struct Product {
  Tensor out;
  Tensor residual;
  Tensor bias;
  Tensor panels;  // The matrix that a row is multiplied by.
  Tensor left;
  const Patches* patches;  // In place of `left`.
  int64_t depth;
  int64_t columns;
};

// The tensor without its last axis.
Tensor RowsOf(const Tensor& tensor);

// Panels of a half type are widened a block at a time, in this much scratch. They cannot go with patches.
int64_t WidenedBlockBytes(const Tensor& packed, int64_t depth);

// The worker scratch is the Epilogue's, followed by that of the patches or the widened block.
void Multiply(const Call& call, const Microkernels& microkernels, const Product& product, const Epilogue& epilogue);

// Cuts `count` into this many nearly equal parts, at multiples of `unit`.
struct Partition {
  int64_t count;
  int64_t unit;
  int64_t parts;

  int64_t units() const { return DivideRoundingUp(count, unit); }
  int64_t Start(int64_t part) const {
    return std::min(count, (units() / parts * part + std::min(part, units() % parts)) * unit);
  }
};

// How many of `rows` the next strip should take. They are shared evenly at the end, since a short strip is slow.
constexpr int64_t StripRows(int64_t rows, int64_t most) {
  if (rows <= most) return rows;
  if (rows <= 2 * most) return (rows + 1) / 2;
  return rows <= 3 * most ? (rows + 2) / 3 : most;
}

// Has each of the strips that multiply by a block of weights fetch its share of the block that follows. The Plan keeps
// weights in their order of use, so this also runs on into the next node's.
class WeightPrefetcher {
 public:
  WeightPrefetcher(const Tile& tile, int64_t rows, int64_t block_floats);
  // For a strip whose panels are set.
  void Aim(Strip& strip) {
    strip.prefetch = reinterpret_cast<uintptr_t>(strip.panels) + offset_;
    strip.prefetch_step = step_;
    offset_ += share_;
  }

 private:
  int64_t step_;
  int64_t share_;
  int64_t offset_;
};

}  // namespace preheat
