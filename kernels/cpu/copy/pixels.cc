#include "kernels/cpu/copy/pixels.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "kernels/common/elements.h"
#include "kernels/common/strided_walk.h"
#include "kernels/cpu/copy/copy_loops.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {
namespace {

constexpr int64_t kMaxChannels = CopyLoops::kMaxPlanes;
// A row is copied in pieces with this many bytes in each channel, which stay in the first cache.
constexpr int64_t kPieceBytes = 2048;

// Pixels in one of the two tensors. Strides count elements.
struct Row {
  Row After(int64_t pixels, int64_t element_bytes) const {
    return {data + pixels * pixel_stride * element_bytes, pixel_stride, channel_stride};
  }

  std::byte* data;
  int64_t pixel_stride;
  int64_t channel_stride;
};

bool IsFewChannels(int64_t count) { return count >= 2 && count <= kMaxChannels; }

// Copies each pixel as one word, whose excess the next pixel overwrites. The last pixel is copied exactly.
template <size_t kWordBytes>
void CopyAsWords(const std::byte* from, int64_t from_bytes, std::byte* to, int64_t pixel_bytes, int64_t pixels) {
  for (; pixels > 1; --pixels, from += from_bytes, to += pixel_bytes) std::memcpy(to, from, kWordBytes);
  std::memcpy(to, from, pixel_bytes);
}

void CopyChannels(const Row& from, const Row& to, int64_t pixels, int64_t channels, int64_t element_bytes) {
  for (int64_t channel = 0; channel < channels; ++channel) {
    CopyRun(from.data + channel * from.channel_stride * element_bytes, from.pixel_stride,
            to.data + channel * to.channel_stride * element_bytes, to.pixel_stride, pixels, element_bytes);
  }
}

// Takes pixels of at most kPieceBytes in each channel.
void CopyPiece(const Row& from, const Row& to, int64_t pixels, int64_t channels, int64_t element_bytes) {
  const CopyLoops& loops = HostLoops<CopyLoops>();
  const bool joins = to.channel_stride == 1 && to.pixel_stride == channels && channels > 1;
  if (joins && from.channel_stride == 1 && from.pixel_stride >= channels && element_bytes <= 4) {
    const int64_t bytes = channels * element_bytes;
    const auto copy = bytes <= 2   ? CopyAsWords<2>
                      : bytes <= 4 ? CopyAsWords<4>
                      : bytes <= 8 ? CopyAsWords<8>
                                   : CopyAsWords<16>;
    return copy(from.data, from.pixel_stride * element_bytes, to.data, bytes, pixels);
  }
  const bool shuffles = element_bytes <= 4 && pixels > CopyLoops::kMinCount;
  if (shuffles && joins && from.pixel_stride == 1) {
    const auto interleave = loops.interleave[element_bytes / 2][channels - 2];
    return interleave(from.data, from.channel_stride * element_bytes, to.data, pixels);
  }
  const bool is_in_pixels = channels == 1 || (std::abs(from.channel_stride) == 1 && channels <= from.pixel_stride);
  if (!shuffles || !is_in_pixels || !IsFewChannels(from.pixel_stride) || (!joins && to.pixel_stride != 1)) {
    return CopyChannels(from, to, pixels, channels, element_bytes);
  }
  const auto split = loops.split[element_bytes / 2][from.pixel_stride - 2];
  if (!joins && from.channel_stride == 1 && channels == from.pixel_stride) {
    return split(from.data, to.channel_stride * element_bytes, to.data, pixels);
  }
  // Some channels are dropped, as from RGBA, or their order changes, as from BGR. The last pixel may end early.
  alignas(kAlignment) std::byte planes[kMaxChannels * kPieceBytes];
  const int64_t first_plane = from.channel_stride < 0 ? channels - 1 : 0;
  const int64_t whole = pixels - 1;
  split(from.data - first_plane * element_bytes, kPieceBytes, planes, whole);
  const Row planar{planes + first_plane * kPieceBytes, 1, from.channel_stride * kPieceBytes / element_bytes};
  CopyChannels(from.After(whole, element_bytes), planar.After(whole, element_bytes), 1, channels, element_bytes);
  CopyPiece(planar, to, pixels, channels, element_bytes);
}

// Returns the axis of the walk that holds a few channels, which are adjacent in one of the tensors, or -1.
int ChannelAxis(const StridedWalk& walk) {
  for (int axis = 0; axis < walk.rank() && walk.rank() > 1; ++axis) {
    const bool is_adjacent = axis == 0 || walk.stride(axis, 1) == 1 || walk.stride(axis, 1) == -1;
    if (is_adjacent && IsFewChannels(walk.size(axis))) return axis;
  }
  return -1;
}

}  // namespace

void CopyPixels(const Tensor& from, const Tensor& to) {
  const StridedWalk walk({&to, &from});
  const int channel_axis = ChannelAxis(walk);
  if (walk.element_count() == 0 || from.data == to.data || (channel_axis < 0 && walk.run_stride(1) == 1))
    return CopyElements(from, to);

  const int pixel_axis = channel_axis == 0 ? 1 : 0;
  const int64_t pixels = walk.size(pixel_axis);
  const int64_t channels = channel_axis < 0 ? 1 : walk.size(channel_axis);
  const int64_t piece_pixels = kPieceBytes / ElementBytes(to.dtype);
  for (int64_t row = 0; row < walk.element_count() / (pixels * channels); ++row) {
    int64_t offsets[2] = {};
    int64_t rest = row;
    for (int axis = pixel_axis + 1; axis < walk.rank(); ++axis) {
      if (axis == channel_axis) continue;
      for (const int side : {0, 1}) offsets[side] += rest % walk.size(axis) * walk.stride(axis, side);
      rest /= walk.size(axis);
    }
    for (int64_t first = 0; first < pixels; first += piece_pixels) {
      const auto piece = [&](const Tensor& tensor, int side) {
        const int64_t stride = walk.stride(pixel_axis, side);
        return Row{tensor.at(offsets[side] + first * stride), stride,
                   channel_axis < 0 ? 0 : walk.stride(channel_axis, side)};
      };
      CopyPiece(piece(from, 1), piece(to, 0), std::min(piece_pixels, pixels - first), channels, ElementBytes(to.dtype));
    }
  }
}

}  // namespace preheat
