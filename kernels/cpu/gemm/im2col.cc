#include "kernels/cpu/gemm/im2col.h"

#include <algorithm>
#include <cstring>

namespace preheat {
namespace {

constexpr int64_t kChunkBytes = 16;

// Copies whole chunks, and so reads and writes past the end.
void CopyChunks(const std::byte* from, int64_t bytes, std::byte* to) {
  for (int64_t i = 0; i < bytes; i += kChunkBytes) std::memcpy(to + i, from + i, kChunkBytes);
}

// Copies runs of equal length in that way. The runs of an image's first conv are too short for a loop of their own.
void CopyRuns(const std::byte* from, int64_t from_stride, int64_t bytes, int64_t count, std::byte* to,
              int64_t to_stride) {
  const auto each = [&](const auto& copy) {
#pragma GCC unroll 2
    for (; count > 0; --count, from += from_stride, to += to_stride) copy();
  };
  if (bytes > 2 * kChunkBytes) return each([&] { CopyChunks(from, bytes, to); });
  if (bytes > kChunkBytes) return each([&] { std::memcpy(to, from, 2 * kChunkBytes); });
  if (bytes > 0) each([&] { std::memcpy(to, from, kChunkBytes); });
}

}  // namespace

Im2col::Im2col(const Tensor& x, const Tensor& out, const Phase& phase, int64_t groups, const std::byte* zeros)
    : x_(x),
      out_(out),
      phase_(phase),
      zeros_(zeros),
      element_bytes_(ElementBytes(x.dtype)),
      channels_(x.sizes[4] / groups) {
  const WindowAxis& along = phase.axis(2);
  is_joined_ = groups == 1 && channels_ <= kMaxJoinedChannels && x.strides[3] == channels_ && along.dilation == 1 &&
               along.taps > 1;
}

int64_t Im2col::NewElementsPerRow() const {
  int64_t count = channels_;
  for (int axis = 0; axis < kMaxSpatialRank; ++axis)
    count *= std::min(phase_.axis(axis).taps, phase_.axis(axis).stride);
  return count;
}

Im2col::Cursor Im2col::Seek(int64_t row) const {
  const int64_t pixels = Pixel::CountIn(out_);
  return {row / pixels, Pixel::Numbered(row % pixels, out_)};
}

void Im2col::Advance(Cursor& cursor, int64_t count) const {
  int64_t* at = cursor.pixel.at;
  at[2] += count;
  for (int axis = 2; axis >= 0 && at[axis] == out_.sizes[axis + 1]; --axis) {
    at[axis] = 0;
    ++(axis > 0 ? at[axis - 1] : cursor.pixel.batch);
  }
}

template <typename Visit>
void Im2col::ForEachLine(Cursor& cursor, int64_t rows, const Visit& visit) const {
  const std::byte* group = x_.at(cursor.group * channels_);
  for (int64_t row = 0, count = 0; row < rows; row += count, Advance(cursor, count)) {
    count = std::min(rows - row, out_.sizes[3] - cursor.pixel.at[2]);
    const int64_t start = phase_.axis(2).Position(cursor.pixel.at[2], 0);
    phase_.ForEachLine(x_, cursor.pixel, [&](int64_t number, int64_t offset) {
      visit(LineReads{row, count, number, offset != kOutside ? group + offset * element_bytes_ : nullptr, start});
    });
  }
}

int64_t Im2col::RowBytes(int64_t k, int64_t element_bytes) {
  return RoundUp(SaturatingMultiply(k, element_bytes), kChunkBytes) + kChunkBytes;
}

void Im2col::Copy(int64_t first_row, int64_t rows, int64_t zero_point, const RowScale* scales, std::byte* to,
                  int64_t to_stride) const {
  const WindowAxis along = phase_.axis(2);
  const int64_t pixel_bytes = channels_ * element_bytes_;
  const int64_t pixel_stride = x_.strides[3] * element_bytes_;
  const bool are_adjacent = along.dilation == 1 && pixel_stride == pixel_bytes;
  Cursor cursor = Seek(first_row);
  ForEachLine(cursor, rows, [=, line_length = x_.sizes[3]](const LineReads reads) {
    const int64_t length = reads.line != nullptr ? line_length : 0;
    const auto padding = static_cast<int>(scales != nullptr ? scales[reads.row].zero_point : zero_point);
    std::byte* patch = to + reads.row * to_stride + reads.number * along.taps * pixel_bytes;
    for (int64_t left = reads.count, count = 0, start = reads.start; left > 0;
         left -= count, start += count * along.stride, patch += count * to_stride) {
      count = 1;
      if (are_adjacent && start >= 0 && start + along.taps <= length) {
        count = std::min(left, (length - along.taps - start) / along.stride + 1);
        CopyRuns(reads.line + start * pixel_bytes, count > 1 ? along.stride * pixel_bytes : 0, along.taps * pixel_bytes,
                 count, patch, to_stride);
        continue;
      }
      for (int64_t tap = 0; tap < along.taps; ++tap) {
        if (const int64_t position = start + tap * along.dilation; Within(position, length)) {
          CopyChunks(reads.line + position * pixel_stride, pixel_bytes, patch + tap * pixel_bytes);
        } else {
          std::memset(patch + tap * pixel_bytes, padding, pixel_bytes);
        }
      }
    }
  });
}

int64_t Im2col::ZeroBytes(const Tensor& weight) {
  const int64_t longest_line = *std::max_element(weight.sizes + 1, weight.sizes + weight.rank - 1);
  const int64_t joined = SaturatingMultiply(longest_line, std::min(weight.size(-1), kMaxJoinedChannels));
  return RoundUp(SaturatingMultiply(std::max(joined, weight.size(-1)), sizeof(float)), kAlignment);
}

int64_t Im2col::PointerBytes(const Tensor& weight, int64_t mr) {
  constexpr int64_t kPointerBytes = 8;  // Also on 32-bit CPUs, so that a Plan does not depend on who prepared it.
  int64_t bytes = mr * (kPointerBytes + std::min(weight.size(-1), kMaxJoinedChannels) * int64_t{sizeof(float)});
  for (int axis = 1; axis < weight.rank - 1; ++axis) bytes = SaturatingMultiply(bytes, weight.sizes[axis]);
  return bytes;
}

void Im2col::Point(Cursor& cursor, int64_t mr, std::byte* scratch, GemmArgs& args) const {
  const WindowAxis& along = phase_.axis(2);
  auto* const pointers = reinterpret_cast<const std::byte**>(scratch);
  args.pointers = pointers;
  args.pointer_rows = mr;
  args.zeros = zeros_;
  args.segments = is_joined_ ? phase_.axis(0).taps * phase_.axis(1).taps : phase_.tap_count();
  args.k = is_joined_ ? along.taps * channels_ : channels_;
  const int64_t pointer_count = args.segments * mr;

  // In the interior of a line, the last tile's pointers need only be moved along.
  if (args.m == mr && cursor.interior_pixels >= mr) {
    const int64_t shift = mr * along.stride * x_.strides[3] * element_bytes_;
    const std::byte* zeros = zeros_;
    for (const std::byte** rows = pointers; rows != pointers + pointer_count; rows += mr) {
      if (rows[0] == zeros) continue;  // Only whole lines are padding here.
      for (int64_t row = mr; row-- > 0;) rows[row] += shift;
    }
    cursor.interior_pixels -= mr;
    return Advance(cursor, mr);
  }
  cursor.interior_pixels = args.m == mr ? InteriorPixelsFrom(cursor.pixel.at[2]) - mr : 0;
  auto* const copies = reinterpret_cast<std::byte*>(pointers + pointer_count);
  ForEachLine(cursor, args.m, [&](const LineReads& reads) {
    const int64_t index = reads.number * mr * (is_joined_ ? 1 : along.taps) + reads.row;
    is_joined_ ? PointAtLine(reads, pointers + index, copies + index * args.k * element_bytes_)
               : PointAtTaps(reads, mr, pointers + index);
  });
  for (int64_t row = args.m; row < mr; ++row) {
    for (int64_t first = 0; first < pointer_count; first += mr) pointers[first + row] = pointers[first];
  }
}

int64_t Im2col::InteriorPixelsFrom(int64_t position) const {
  const WindowAxis& along = phase_.axis(2);
  const int64_t first = along.Position(position, 0);
  const int64_t last = along.Position(position, along.taps - 1);
  const int64_t room = x_.sizes[3] - std::max(first, last);
  if (std::min(first, last) < 0 || room <= 0) return 0;
  return std::min(DivideRoundingUp(room, along.stride), out_.sizes[3] - position);
}

// Gives each pixel one pointer for all its taps. Where some of those are padding, it points at a copy.
void Im2col::PointAtLine(const LineReads& reads, const std::byte** pointers, std::byte* copies) const {
  if (reads.line == nullptr) return void(std::fill_n(pointers, reads.count, zeros_));
  const int64_t pixel_bytes = channels_ * element_bytes_;
  const int64_t run_bytes = phase_.axis(2).taps * pixel_bytes;
  const int64_t line_bytes = x_.sizes[3] * pixel_bytes;
  const int64_t step = phase_.axis(2).stride * pixel_bytes;
  const std::byte* line = reads.line;
  for (int64_t row = 0, count = reads.count, start = reads.start * pixel_bytes; row < count; ++row, start += step) {
    if (start >= 0 && start + run_bytes <= line_bytes) {
      pointers[row] = line + start;
      continue;
    }
    std::byte* copy = copies + row * run_bytes;
    pointers[row] = copy;
    std::memset(copy, 0, run_bytes);
    const int64_t first = std::max<int64_t>(start, 0);
    const int64_t end = std::min(start + run_bytes, line_bytes);
    if (first < end) std::memcpy(copy + (first - start), line + first, end - first);
  }
}

void Im2col::PointAtTaps(const LineReads& reads, int64_t mr, const std::byte** pointers) const {
  const std::byte* line = reads.line;
  const int64_t count = reads.count;
  const WindowAxis along = phase_.axis(2);
  const int64_t length = line != nullptr ? x_.sizes[3] : 0;
  const int64_t pixel_stride = x_.strides[3] * element_bytes_;
  const std::byte* zeros = zeros_;
  for (int64_t tap = 0; tap < along.taps; ++tap, pointers += mr) {
    int64_t position = reads.start + tap * along.dilation;
    for (int64_t row = 0; row < count; ++row, position += along.stride) {
      pointers[row] = Within(position, length) ? line + position * pixel_stride : zeros;
    }
  }
}

}  // namespace preheat
