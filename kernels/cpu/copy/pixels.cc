#include "kernels/cpu/copy/pixels.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/elements.h"
#include "kernels/common/strided_walk.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {
namespace {

constexpr int64_t kMaxChannels = 4;
// A row is copied in pieces of this many pixels, which stay in the first cache while each channel is read.
constexpr int64_t kPiecePixels = 1024;

// Pixels in one of the two tensors. Strides count elements.
struct Row {
  uint8_t* data;
  int64_t pixel_stride;
  int64_t channel_stride;
};

bool IsFewChannels(int64_t count) { return count >= 2 && count <= kMaxChannels; }

// Copies each pixel as one word, whose excess the next pixel overwrites. The last pixel is copied exactly.
template <size_t kWordBytes>
void CopyAsWords(const uint8_t* from, int64_t from_bytes, uint8_t* to, int64_t pixel_bytes, int64_t pixels) {
  for (; pixels > 1; --pixels, from += from_bytes, to += pixel_bytes) std::memcpy(to, from, kWordBytes);
  std::memcpy(to, from, pixel_bytes);
}

void CopyPiece(const Row& from, const Row& to, int64_t pixels, int64_t channels, int64_t element_bytes) {
  const PixelLoops& loops = HostLoops<PixelLoops>();
  const bool joins = to.channel_stride == 1 && to.pixel_stride == channels && channels > 1;
  if (joins && from.channel_stride == 1 && from.pixel_stride >= channels && element_bytes <= 4) {
    const int64_t bytes = channels * element_bytes;
    const auto copy = bytes <= 2   ? CopyAsWords<2>
                      : bytes <= 4 ? CopyAsWords<4>
                      : bytes <= 8 ? CopyAsWords<8>
                                   : CopyAsWords<16>;
    return copy(from.data, from.pixel_stride * element_bytes, to.data, bytes, pixels);
  }
  if (joins && element_bytes == 1 && from.pixel_stride == 1)
    return loops.interleave[channels - 2](from.data, from.channel_stride, to.data, pixels);
  const bool splits = element_bytes == 1 && IsFewChannels(from.pixel_stride);
  if (joins && splits) {  // The channels change their order, as from BGR to RGB.
    uint8_t planes[kMaxChannels * kPiecePixels];
    CopyPiece(from, {planes, 1, kPiecePixels}, pixels, channels, 1);
    return loops.interleave[channels - 2](planes, kPiecePixels, to.data, pixels);
  }
  for (int64_t channel = 0; channel < channels; ++channel) {
    const uint8_t* source = from.data + channel * from.channel_stride * element_bytes;
    uint8_t* target = to.data + channel * to.channel_stride * element_bytes;
    splits&& to.pixel_stride == 1 ? loops.extract[from.pixel_stride - 2](source, target, pixels)
                                  : CopyRun(source, from.pixel_stride, target, to.pixel_stride, pixels, element_bytes);
  }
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
  for (int64_t row = 0; row < walk.element_count() / (pixels * channels); ++row) {
    int64_t offsets[2] = {};
    int64_t rest = row;
    for (int axis = pixel_axis + 1; axis < walk.rank(); ++axis) {
      if (axis == channel_axis) continue;
      for (const int side : {0, 1}) offsets[side] += rest % walk.size(axis) * walk.stride(axis, side);
      rest /= walk.size(axis);
    }
    for (int64_t first = 0; first < pixels; first += kPiecePixels) {
      const auto piece = [&](const Tensor& tensor, int side) {
        const int64_t stride = walk.stride(pixel_axis, side);
        return Row{reinterpret_cast<uint8_t*>(tensor.at(offsets[side] + first * stride)), stride,
                   channel_axis < 0 ? 0 : walk.stride(channel_axis, side)};
      };
      CopyPiece(piece(from, 1), piece(to, 0), std::min(kPiecePixels, pixels - first), channels, ElementBytes(to.dtype));
    }
  }
}

}  // namespace preheat
