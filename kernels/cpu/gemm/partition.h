// How a GEMM is cut up: into tasks, into blocks that stay in the caches, and into tiles.
#pragma once

#include <algorithm>

#include "kernels/cpu/features/caches.h"
#include "kernels/cpu/gemm/microkernels.h"
#include "runtime/arithmetic.h"
#include "runtime/kernel.h"

namespace preheat {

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

// How many tasks a large job should have, given how many suit each of equally fast workers. A job ends when the slowest
// worker finishes its last task, so unequal workers need tasks that are a small part of the job.
int64_t TasksWanted(const Call& call, int64_t for_each_equal_worker);

// How many of `rows` the next tile should take. The last few tiles share them evenly, since a short tile is slow.
[[gnu::always_inline]] constexpr int64_t TileRows(int64_t rows, int64_t mr) {
  if (rows <= mr) return rows;
  if (rows <= 2 * mr) return (rows + 1) / 2;
  return rows <= 3 * mr ? (rows + 2) / 3 : mr;
}

struct Blocking {
  int64_t weight_bytes;  // A block of weights of this size stays in a cache while the rows of a block pass it.
  int64_t lhs_bytes;     // A block of rows of this size stays in a cache while all the weights pass it.
  int64_t min_rows;      // A block has enough rows to pay for fetching the weights.
  int64_t max_rows;
  int64_t min_task_macs;  // Handing a task to another worker costs about a tenth of this many multiply-adds.
  // A worker gets several tasks only if each has this many multiply-adds, since each starts with cold caches.
  int64_t ample_task_macs;
  // Workers share the columns for as long as there are enough, so that each fetches only a part of the weights.
  bool shares_columns_first = false;

  static const Blocking& Of(GemmType type);
  static const Blocking& Of(const GemmMicrokernel& microkernel);

  // The most rows of this size that a block may have. It is a multiple of `mr`.
  int64_t BlockRows(int64_t row_bytes, int64_t mr) const;
};

// The blocks for a float microkernel that reads its rows in place, on a core whose level 2 cache is small. If all the
// weights fit in that cache, they stay there while the rows pass. Otherwise as many rows as possible stay there while
// the weights pass, a few panels at a time.
struct FloatBlocks {
  struct Lhs {
    int64_t rows;
    int64_t row_bytes;  // What one row adds to the cache.
    // An im2col finds its pixels again for each block, and an activation is called for each row of one.
    bool prefers_wide_blocks;
  };
  FloatBlocks(const Caches& caches, const GemmKey& key, const WeightFormat& format, const Lhs& lhs);

  int64_t panels;
  int64_t rows;
};

// Cuts the rows and columns of a product further until there are enough tasks for the workers. Returns false if the
// product is too small to be worth sharing.
bool ShareAmongWorkers(const Blocking& blocking, int64_t k, const Call& call, Partition& rows, Partition& columns);

// Has each of the tiles that multiply by a block of float weights fetch its share of the block that follows. A Plan
// keeps weights in their order of use, so this also runs on into those of the next node.
class WeightPrefetcher {
 public:
  // The next block begins `distance` bytes after this one does.
  WeightPrefetcher(const GemmKey& key, int64_t rows, int64_t block_bytes, int64_t distance);

  // Sets the hint in arguments whose panels are set.
  void Aim(GemmArgs& args) {
    args.prefetch = reinterpret_cast<uintptr_t>(args.panels) + offset_;
    args.prefetch_step = step_;
    offset_ += share_;
  }

 private:
  int64_t step_ = 0;
  int64_t share_ = 0;
  int64_t offset_ = 0;
};

}  // namespace preheat
