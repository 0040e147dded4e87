#include "kernels/cpu/gemm/im2col.h"

#include <algorithm>
#include <cstring>

namespace preheat {
namespace {

constexpr int64_t kMaxJoinedChannels = 8;

bool MayReadLinesOfPadding(const Tensor& x, const Tensor& out, const Phase& phase) {
  for (const int axis : {0, 1}) {
    const WindowAxis& sweep = phase.axis(axis);
    if (sweep.taps != 1 || sweep.start != 0 || out.sizes[axis + 1] != 1 || x.sizes[axis + 1] != 1) return true;
  }
  return false;
}

// The zeros are too few for a joined piece if the weight's last spatial axis is idle. See ActiveSpatialRank.
bool CanJoin(const Tensor& x, const Tensor& out, const Phase& phase, int64_t channels, size_t zero_count) {
  const WindowAxis& along = phase.axis(2);
  return channels <= kMaxJoinedChannels && x.strides[3] == channels && along.dilation == 1 && along.taps > 1 &&
         (along.taps * channels <= static_cast<int64_t>(zero_count) || !MayReadLinesOfPadding(x, out, phase));
}

}  // namespace

int64_t Patches::ZeroBytes(const Tensor& weight) {
  const int64_t joined = SaturatingMultiply(weight.size(-2), std::min(weight.size(-1), kMaxJoinedChannels));
  return RoundUp(SaturatingMultiply(std::max(joined, weight.size(-1)), sizeof(float)), kAlignment);
}

int64_t Patches::WorkerBytes(const Tensor& weight) {
  int64_t bytes = kMaxTileRows * (sizeof(float*) + std::min(weight.size(-1), kMaxJoinedChannels) * sizeof(float));
  for (int axis = 1; axis < weight.rank - 1; ++axis) bytes = SaturatingMultiply(bytes, weight.sizes[axis]);
  return bytes;
}

Span<const float> Patches::MakeZeros(const Tensor& weight, std::byte* scratch) {
  const auto bytes = static_cast<size_t>(ZeroBytes(weight));
  return {static_cast<const float*>(std::memset(scratch, 0, bytes)), bytes / sizeof(float)};
}

Patches::Patches(const Tensor& x, const Tensor& out, const Phase& phase, int64_t groups, Span<const float> zeros,
                 const Tile& tile)
    : x_(x),
      out_(out),
      phase_(phase),
      zeros_(zeros.data()),
      tile_rows_(tile.rows),
      channels_(x.sizes[4] / groups),
      joined_(CanJoin(x, out, phase, channels_, zeros.size())),
      pieces_(joined_ ? phase.axis(0).taps * phase.axis(1).taps : phase.tap_count()),
      piece_depth_(joined_ ? phase.axis(2).taps * channels_ : channels_) {}

Patches::Cursor Patches::Seek(int64_t row) const {
  const int64_t pixels = Pixel::CountIn(out_);
  return {row / pixels, Pixel::Numbered(row % pixels, out_)};
}

void Patches::Advance(Cursor& cursor, int64_t count) const {
  int64_t* at = cursor.pixel.at;
  at[2] += count;
  for (int axis = 2; axis >= 0 && at[axis] == out_.sizes[axis + 1]; --axis) {
    at[axis] = 0;
    ++(axis > 0 ? at[axis - 1] : cursor.pixel.batch);
  }
}

void Patches::Gather(Cursor& cursor, std::byte* scratch, Strip& strip) const {
  auto* const pointers = reinterpret_cast<const float**>(scratch);
  const int64_t pointer_count = pieces_ * tile_rows_;
  strip.pointers = pointers;
  strip.padding = zeros_;
  strip.pieces = pieces_;
  strip.depth = piece_depth_;
  if (strip.rows != tile_rows_ || cursor.clear_pixels < tile_rows_) {
    cursor.clear_pixels = strip.rows == tile_rows_ ? ClearPixelsFrom(cursor.pixel.at[2]) - tile_rows_ : 0;
    return GatherAnew(cursor, strip.rows, pointers, reinterpret_cast<float*>(pointers + pointer_count));
  }
  const int64_t shift = tile_rows_ * phase_.axis(2).stride * x_.strides[3];
  const float* zeros = zeros_;
  for (int64_t i = 0; i < pointer_count; ++i) pointers[i] += pointers[i] != zeros ? shift : 0;
  cursor.clear_pixels -= tile_rows_;
  Advance(cursor, tile_rows_);
}

int64_t Patches::ClearPixelsFrom(int64_t position) const {
  const WindowAxis& along = phase_.axis(2);
  const int64_t first = along.start + position * along.stride;
  const int64_t last = first + (along.taps - 1) * along.dilation;
  const int64_t room = x_.sizes[3] - std::max(first, last);
  if (std::min(first, last) < 0 || room <= 0) return 0;
  return std::min(DivideRoundingUp(room, along.stride), out_.sizes[3] - position);
}

void Patches::GatherAnew(Cursor& cursor, int64_t rows, const float** pointers, float* copies) const {
  const WindowAxis& deep = phase_.axis(0);
  const WindowAxis& down = phase_.axis(1);
  const WindowAxis& along = phase_.axis(2);
  for (int64_t row = 0; row < rows;) {
    const int64_t* at = cursor.pixel.at;
    const int64_t count = std::min(rows - row, out_.sizes[3] - at[2]);
    const int64_t image = cursor.pixel.batch * x_.strides[0] + cursor.group * channels_;
    const int64_t start = along.start + at[2] * along.stride;
    int64_t index = row;
    for (int64_t i = 0; i < deep.taps; ++i) {
      const int64_t z = deep.start + at[0] * deep.stride + i * deep.dilation;
      for (int64_t j = 0; j < down.taps; ++j) {
        const int64_t y = down.start + at[1] * down.stride + j * down.dilation;
        const bool inside = Within(z, x_.sizes[1]) && Within(y, x_.sizes[2]);
        const float* line = inside ? x_.as<float>() + image + z * x_.strides[1] + y * x_.strides[2] : nullptr;
        if (joined_) {
          GatherJoined(line, start, count, pointers + index, copies + index * piece_depth_);
        } else {
          GatherTaps(line, start, count, pointers + index);
        }
        index += joined_ ? tile_rows_ : along.taps * tile_rows_;
      }
    }
    row += count;
    Advance(cursor, count);
  }
  for (int64_t row = rows; row < tile_rows_; ++row) {
    for (int64_t piece = 0; piece < pieces_; ++piece) pointers[piece * tile_rows_ + row] = pointers[piece * tile_rows_];
  }
}

void Patches::GatherJoined(const float* line, int64_t start, int64_t count, const float** pointers,
                           float* copies) const {
  const int64_t taps = phase_.axis(2).taps;
  const int64_t stride = phase_.axis(2).stride;
  const int64_t length = x_.sizes[3];
  const int64_t channels = channels_;
  for (int64_t row = 0; row < count; ++row, start += stride) {
    if (line == nullptr) {
      pointers[row] = zeros_;
    } else if (start >= 0 && start + taps <= length) {
      pointers[row] = line + start * channels;
    } else {
      float* copy = copies + row * taps * channels;
      pointers[row] = copy;
      for (int64_t i = 0; i < taps * channels; ++i) {
        copy[i] = Within(start * channels + i, length * channels) ? line[start * channels + i] : 0;
      }
    }
  }
}

void Patches::GatherTaps(const float* line, int64_t start, int64_t count, const float** pointers) const {
  const WindowAxis along = phase_.axis(2);
  const int64_t length = line != nullptr ? x_.sizes[3] : 0;
  const int64_t pixel_stride = x_.strides[3];
  const float* zeros = zeros_;
  for (int64_t tap = 0; tap < along.taps; ++tap, pointers += tile_rows_) {
    int64_t position = start + tap * along.dilation;
    for (int64_t row = 0; row < count; ++row, position += along.stride) {
      pointers[row] = Within(position, length) ? line + position * pixel_stride : zeros;
    }
  }
}

}  // namespace preheat
