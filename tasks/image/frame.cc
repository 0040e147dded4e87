#include "tasks/image/frame.h"

#include <algorithm>

#include "tasks/common/failure.h"

namespace preheat::tasks {
namespace {

// Checks the planes of a frame in turn.
class PlaneReader {
 public:
  explicit PlaneReader(const preheat_frame& frame) : frame_(frame) {}

  // `pixel_bytes` are read of each pixel. The last row need not have its padding, which Android leaves out.
  Component Next(size_t columns, size_t rows, size_t pixel_bytes, size_t pixel_stride, size_t usual_row_stride) {
    preheat_plane plane = frame_.planes[index_];
    if (plane.data == nullptr && index_ == 0) RefuseArgument("plane 0 of the frame has no data");
    if (plane.data == nullptr) {
      plane.data = rest_;
      plane.bytes = rest_bytes_;
    }
    if (plane.row_stride == 0) plane.row_stride = usual_row_stride != 0 ? usual_row_stride : columns * pixel_stride;
    if (plane.row_stride > INT32_MAX || pixel_stride > kMaxImageSize)
      RefuseArgument("plane ", index_, " of the frame has a stride that is far too large");
    const uint64_t row_bytes = (columns - 1) * pixel_stride + pixel_bytes;
    if (plane.row_stride < row_bytes)
      RefuseArgument("plane ", index_, " of the frame has rows of ", row_bytes, " bytes, but a stride of ",
                     plane.row_stride);
    const uint64_t needed = uint64_t{plane.row_stride} * (rows - 1) + row_bytes;
    if (plane.bytes < needed)
      RefuseArgument("plane ", index_, " of the frame has ", plane.bytes, " bytes, but needs ", needed);

    const auto* first = static_cast<const uint8_t*>(plane.data);
    const auto used = static_cast<size_t>(std::min<uint64_t>(uint64_t{plane.row_stride} * rows, plane.bytes));
    rest_ = first + used;
    rest_bytes_ = plane.bytes - used;
    ++index_;
    return {first, plane.row_stride, pixel_stride};
  }

 private:
  const preheat_frame& frame_;
  int index_ = 0;
  const uint8_t* rest_ = nullptr;
  size_t rest_bytes_ = 0;
};

Component Shifted(Component component, size_t bytes) {
  component.first += bytes;
  return component;
}

}  // namespace

Frame::Frame(const preheat_frame& given)
    : width(given.width), height(given.height), is_yuv(given.format >= PREHEAT_NV12), color_space(given.color_space) {
  const int format = given.format, space = given.color_space;
  if (format < PREHEAT_RGB || format > PREHEAT_YUV420) RefuseArgument("there is no pixel format ", format);
  if (space < PREHEAT_BT601_LIMITED || space > PREHEAT_BT709_FULL) RefuseArgument("there is no colour space ", space);
  if (width < 1 || height < 1 || width > kMaxImageSize || height > kMaxImageSize)
    RefuseArgument("a frame of ", width, " by ", height, " pixels is not from 1 to ", kMaxImageSize, " each way");
  PlaneReader planes(given);
  if (!is_yuv) {
    const size_t pixel_bytes = format == PREHEAT_RGB || format == PREHEAT_BGR ? 3 : 4;
    const bool is_blue_first = format == PREHEAT_BGR || format == PREHEAT_BGRA;
    const Component pixels = planes.Next(width, height, pixel_bytes, pixel_bytes, 0);
    for (size_t i = 0; i < 3; ++i) components[i] = Shifted(pixels, is_blue_first ? 2 - i : i);
    return;
  }
  const size_t columns = (width + 1) / 2, rows = (height + 1) / 2;
  components[0] = planes.Next(width, height, 1, 1, 0);
  if (format == PREHEAT_YUV420) {
    for (size_t i = 1; i < 3; ++i)
      components[i] = planes.Next(columns, rows, 1, std::max<size_t>(given.planes[i].pixel_stride, 1), 0);
    return;
  }
  const Component pairs = planes.Next(columns, rows, 2, 2, std::max(components[0].row_stride, 2 * columns));
  components[1] = Shifted(pairs, format == PREHEAT_NV12 ? 0 : 1);
  components[2] = Shifted(pairs, format == PREHEAT_NV12 ? 1 : 0);
}

}  // namespace preheat::tasks
