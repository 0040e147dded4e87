#include "kernels/cpu/elementwise/blocks.h"

namespace preheat {

BlockShape::BlockShape(int64_t all_rows, int64_t all_columns, int64_t capacity, bool crosses) {
  const int64_t side = std::min<int64_t>(32, capacity / 16);
  columns = std::min(all_columns, crosses ? std::max(side, capacity / all_rows) : capacity);
  rows = capacity / columns;
  rows = std::min(all_rows, rows > 16 ? rows / 16 * 16 : rows);  // Whole vectors, when transposed.
}

template <typename Walk>
Blocks<Walk>::Blocks(const Walk& walk, int tensor_count, int64_t capacity) : walk_(walk), tensor_count_(tensor_count) {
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
  shape_ = BlockShape(all_rows_, walk.run_length(), capacity, crosses);
  blocks_across_ = DivideRoundingUp(walk.run_length(), shape_.columns);
  blocks_down_ = DivideRoundingUp(all_rows_, shape_.rows);
  count_ = blocks_across_ * blocks_down_;
  for (int axis = 1; axis < walk.rank(); ++axis) count_ *= axis == row_axis_ ? 1 : walk.size(axis);
}

template <typename Walk>
auto Blocks<Walk>::Numbered(int64_t number) const -> Block {
  Block block{{}, shape_.rows, shape_.columns};
  // Moves along an axis that has `count` places, and gives the position.
  const auto advance = [&](int axis, int64_t count, int64_t step) -> int64_t {
    if (number == 0 || count == 1) return 0;
    const int64_t position = number % count * step;
    number /= count;
    for (int tensor = 0; tensor < tensor_count_; ++tensor)
      block.offsets[tensor] += position * walk_.stride(axis, tensor);
    return position;
  };
  block.columns = std::min(shape_.columns, walk_.run_length() - advance(0, blocks_across_, shape_.columns));
  block.rows = std::min(shape_.rows, all_rows_ - advance(row_axis_, blocks_down_, shape_.rows));
  for (int axis = 1; axis < walk_.rank(); ++axis) {
    if (axis != row_axis_) advance(axis, walk_.size(axis), 1);
  }
  return block;
}

template class Blocks<StridedWalk>;
template class Blocks<WideStridedWalk>;

}  // namespace preheat
