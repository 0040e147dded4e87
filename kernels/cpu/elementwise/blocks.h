#pragma once

#include <algorithm>

#include "kernels/common/strided_walk.h"
#include "kernels/common/tasks.h"

namespace preheat {

// Cuts a walk into blocks of rows, so that short runs share the cost of a call. Columns follow the first tensor's
// memory. If another tensor is laid out across them, rows follow that one's and blocks are squarer, so that both use
// whole cache lines.
class Blocks {
 public:
  static constexpr int kMaxTensors = 3;

  struct Block {
    int64_t offsets[kMaxTensors];
    int64_t rows;
    int64_t columns;
  };

  // A block has at most `capacity` elements, which is 16 or more. The walk must not be empty, and must outlive this.
  Blocks(const StridedWalk& walk, int tensor_count, int64_t capacity);

  int64_t column_stride(int tensor) const { return walk_.run_stride(tensor); }
  int64_t row_stride(int tensor) const { return row_axis_ < walk_.rank() ? walk_.stride(row_axis_, tensor) : 0; }

  // Calls visit(block) on any worker.
  template <typename Visit>
  void ForEach(const Call& call, const Visit& visit) const {
    // Most of this work is bound by memory, and so is worth sharing only in large pieces.
    ForEachRange(call, count_, rows_ * columns_ / 2, [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
      for (int64_t number = begin; number < end; ++number) visit(Numbered(number));
    });
  }

 private:
  Block Numbered(int64_t number) const;

  const StridedWalk& walk_;
  int tensor_count_;
  int row_axis_ = 1;
  int64_t all_rows_;
  int64_t rows_;
  int64_t columns_;
  int64_t blocks_across_;
  int64_t blocks_down_;
  int64_t count_;
};

}  // namespace preheat
