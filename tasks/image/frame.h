#pragma once

#include <preheat/tasks.h>

#include <cstddef>
#include <cstdint>

namespace preheat::tasks {

// Where the samples of one component of a frame lie.
struct Component {
  const uint8_t* first;
  size_t row_stride;
  size_t pixel_stride;
};

// A frame of any format as three components, whose bounds have been checked.
struct Frame {
  explicit Frame(const preheat_frame& given);

  int width;
  int height;
  bool is_yuv;  // Then the components are Y, U and V, and the last two have half the width and height.
  preheat_color_space color_space;
  Component components[3];  // Otherwise they are red, green and blue.
};

inline constexpr int kMaxImageSize = 1 << 15;

}  // namespace preheat::tasks
