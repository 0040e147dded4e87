// The inner loop of dot_conv. It keeps NaN, and may read kOverreadBytes past any run.
#pragma once

#include <cstddef>
#include <cstdint>

namespace preheat {

// The loop takes up to this many output pixels, and computes all their filters.
inline constexpr int64_t kDotPixels = 12;
// A filter's weights begin with so many numbers for its bias. Small groups lie side by side in as many channels.
inline constexpr int64_t kDotWidth = 16;

struct DotArgs {
  // As for an indirect GEMM of kDotPixels rows: the first group reads `length` numbers at each pointer.
  const std::byte* const* pointers;
  int64_t segments;
  int64_t length;
  int64_t pixels;

  int64_t groups;
  int64_t channels;  // These two are for one group.
  int64_t filters;
  bool is_interleaved;  // The groups lie side by side. See dot_conv.h.
  const float* weights;
  int64_t filter_stride;

  // There is room for kDotPixels rows, each with kDotWidth numbers to spare. If there is one group of up to four
  // filters, only the last row needs those.
  float* sums;
  int64_t sum_stride;
};

struct DotLoops {
  void (*convolve)(const DotArgs& args);

  static const DotLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
