#include "kernels/cpu/elementwise/blocks.h"

namespace preheat {

Blocks::Blocks(const StridedWalk& walk, int tensor_count, int64_t capacity) : walk_(walk), tensor_count_(tensor_count) {
  bool crosses = false;
  for (int tensor = 1; tensor < tensor_count && !crosses; ++tensor) {
    int64_t least = walk.run_stride(tensor);
    for (int axis = 1; axis < walk.rank(); ++axis) {
      if (walk.stride(axis, tensor) <= 0 || walk.stride(axis, tensor) >= least) continue;
      least = walk.stride(axis, tensor);
      row_axis_ = axis;
      crosses = true;
    }
  }
  all_rows_ = row_axis_ < walk.rank() ? walk.size(row_axis_) : 1;
  const int64_t side = std::min<int64_t>(32, capacity / 16);
  columns_ = std::min(walk.run_length(), crosses ? std::max(side, capacity / all_rows_) : capacity);
  rows_ = capacity / columns_;
  rows_ = std::min(all_rows_, rows_ > 16 ? rows_ / 16 * 16 : rows_);  // Whole vectors, when transposed.
  blocks_across_ = DivideRoundingUp(walk.run_length(), columns_);
  blocks_down_ = DivideRoundingUp(all_rows_, rows_);
  count_ = blocks_across_ * blocks_down_;
  for (int axis = 1; axis < walk.rank(); ++axis) count_ *= axis == row_axis_ ? 1 : walk.size(axis);
}

Blocks::Block Blocks::Numbered(int64_t number) const {
  Block block{{}, rows_, columns_};
  // Moves along an axis that has `count` places, and gives the position.
  const auto advance = [&](int axis, int64_t count, int64_t step) -> int64_t {
    if (number == 0 || count == 1) return 0;
    const int64_t position = number % count * step;
    number /= count;
    for (int tensor = 0; tensor < tensor_count_; ++tensor)
      block.offsets[tensor] += position * walk_.stride(axis, tensor);
    return position;
  };
  block.columns = std::min(columns_, walk_.run_length() - advance(0, blocks_across_, columns_));
  block.rows = std::min(rows_, all_rows_ - advance(row_axis_, blocks_down_, rows_));
  for (int axis = 1; axis < walk_.rank(); ++axis) {
    if (axis != row_axis_) advance(axis, walk_.size(axis), 1);
  }
  return block;
}

}  // namespace preheat
