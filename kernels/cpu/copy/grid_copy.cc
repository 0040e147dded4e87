#include "kernels/cpu/copy/grid_copy.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/elements.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/xnnpack/elementwise.h"

namespace preheat {
namespace {

constexpr int64_t kMaxShuffledBytes = 4;

void FillRun(const std::byte* value, std::byte* to, int64_t count, int64_t element_bytes) {
  int64_t done = std::min<int64_t>(count, 32);
  CopyRun(value, 0, to, 1, done, element_bytes);
  for (; done < count; done *= 2) {
    std::memcpy(to + done * element_bytes, to, std::min(done, count - done) * element_bytes);
  }
}

// Copies every second, third or fourth element, as the first of the planes that a shuffle splits them into.
void CopySpaced(CopyLoops::Shuffle split, const std::byte* from, int64_t stride, std::byte* to, int64_t count,
                int64_t element_bytes) {
  constexpr int64_t kPlaneBytes = 1024;
  alignas(kAlignment) std::byte planes[CopyLoops::kMaxPlanes * kPlaneBytes];
  for (int64_t done = 0; done < count;) {
    done = std::min(done, count - CopyLoops::kMinCount);  // The last piece may overlap the one before it.
    const int64_t length = std::min(kPlaneBytes / element_bytes, count - done);
    split(from + done * stride * element_bytes, kPlaneBytes, planes, length);
    std::memcpy(to + done * element_bytes, planes, length * element_bytes);
    done += length;
  }
}

}  // namespace

GridCopy::GridCopy(const Grid& from, const Grid& to, int64_t rows, int64_t columns, int64_t element_bytes)
    : from_(from), to_(to), rows_(rows), columns_(columns), bytes_(element_bytes) {
  if (rows > 1 && (columns == 1 || (to.column_stride != 1 && to.row_stride == 1))) {
    std::swap(from_.row_stride, from_.column_stride);
    std::swap(to_.row_stride, to_.column_stride);
    std::swap(rows_, columns_);
  }
  if (bytes_ > kMaxShuffledBytes || to_.column_stride != 1 || from_.row_stride != 1) return;
  const auto suits = [](int64_t planes, int64_t pixel_stride, int64_t pixels) {
    return planes >= 2 && planes <= CopyLoops::kMaxPlanes && pixel_stride == planes && pixels >= CopyLoops::kMinCount;
  };
  if (suits(columns_, to_.row_stride, rows_)) {
    shuffle_ = HostLoops<CopyLoops>().interleave[bytes_ / 2][columns_ - 2];
    plane_bytes_ = from_.column_stride * bytes_;
    pixels_ = rows_;
  } else if (suits(rows_, from_.column_stride, columns_)) {
    shuffle_ = HostLoops<CopyLoops>().split[bytes_ / 2][rows_ - 2];
    plane_bytes_ = to_.row_stride * bytes_;
    pixels_ = columns_;
  }
}

void GridCopy::CopyOtherwise(const std::byte* from, std::byte* to) const {
  const CopyLoops& loops = HostLoops<CopyLoops>();
  const int64_t from_step = from_.row_stride * bytes_;
  const int64_t to_step = to_.row_stride * bytes_;
  if (from_.column_stride == 1 && to_.column_stride == 1) {
    const int64_t no_index = 0;
    return loops.gather({from, from_step, to, to_step, &no_index, 0, 0, rows_, columns_ * bytes_});
  }
  const bool shuffles = bytes_ <= kMaxShuffledBytes && to_.column_stride == 1;
  if (shuffles && from_.row_stride == 1 && rows_ > 1 && from_.column_stride >= rows_) {
    return xnnpack::Transpose(bytes_, from, from_.column_stride * bytes_, to, to_step, rows_, columns_);
  }
  constexpr int64_t kShortRun = 8;
  if (columns_ < kShortRun && rows_ > columns_) {
    for (int64_t column = 0; column < columns_; ++column) {
      CopyRun(from + column * from_.column_stride * bytes_, from_.row_stride, to + column * to_.column_stride * bytes_,
              to_.row_stride, rows_, bytes_);
    }
    return;
  }
  for (int64_t row = 0; row < rows_; ++row) {
    const std::byte* source = from + row * from_step;
    std::byte* target = to + row * to_step;
    if (shuffles && from_.column_stride == -1 && columns_ >= CopyLoops::kMinCount) {
      loops.reverse[bytes_ / 2](source, 0, target, columns_);
    } else if (shuffles && from_.column_stride >= 2 && from_.column_stride <= CopyLoops::kMaxPlanes &&
               columns_ >= 4 * CopyLoops::kMinCount) {
      CopySpaced(loops.split[bytes_ / 2][from_.column_stride - 2], source, from_.column_stride, target, columns_,
                 bytes_);
    } else if (from_.column_stride == 0 && to_.column_stride == 1) {
      FillRun(source, target, columns_, bytes_);
    } else {
      CopyRun(source, from_.column_stride, target, to_.column_stride, columns_, bytes_);
    }
  }
}

}  // namespace preheat
