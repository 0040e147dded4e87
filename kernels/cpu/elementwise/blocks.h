#pragma once

#include <algorithm>

#include "kernels/common/strided_walk.h"
#include "kernels/common/tasks.h"

namespace preheat {

// The size of the blocks, of at most `capacity` elements, into which a grid is cut. If some tensor is laid out across
// the columns, the blocks are squarer.
struct BlockShape {
  BlockShape() = default;
  BlockShape(int64_t all_rows, int64_t all_columns, int64_t capacity, bool crosses);

  int64_t rows = 0;
  int64_t columns = 0;
};

// Cuts a walk into blocks of rows, so that short runs share the cost of a call. Columns follow the first tensor's
// memory. If another tensor is laid out across them, rows follow that one's and blocks are squarer, so that both use
// whole cache lines.
template <typename Walk>
class Blocks {
 public:
  struct Block {
    int64_t offsets[Walk::kMaxTensors];
    int64_t rows;
    int64_t columns;
  };

  // A block has at most `capacity` elements, which is 16 or more. The walk must not be empty, and must outlive this.
  Blocks(const Walk& walk, int tensor_count, int64_t capacity);

  int64_t column_stride(int tensor) const { return walk_.run_stride(tensor); }
  int64_t row_stride(int tensor) const { return row_axis_ < walk_.rank() ? walk_.stride(row_axis_, tensor) : 0; }

  // Calls visit(block) on any worker.
  template <typename Visit>
  void ForEach(const Call& call, const Visit& visit) const {
    // Most of this work is bound by memory, and so is worth sharing only in large pieces.
    ForEachRange(call, count_, shape_.rows * shape_.columns / 2,
                 [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
                   for (int64_t number = begin; number < end; ++number) visit(Numbered(number));
                 });
  }

 private:
  Block Numbered(int64_t number) const;

  const Walk& walk_;
  int tensor_count_;
  int row_axis_ = 1;
  int64_t all_rows_;
  BlockShape shape_;
  int64_t blocks_across_;
  int64_t blocks_down_;
  int64_t count_;
};

}  // namespace preheat
