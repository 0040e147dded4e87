#include "kernels/cpu/copy/pixels.h"

#include <gtest/gtest.h>

#include <cstring>
#include <vector>

namespace preheat {
namespace {

constexpr int64_t kHeight = 3;

// The strides of the rows, the pixels and the channels.
struct Layout {
  int64_t strides[3];

  int64_t Offset(int64_t y, int64_t x, int64_t c) const { return y * strides[0] + x * strides[1] + c * strides[2]; }
};

// Each buffer is exactly as large as its elements' extent, so that a sanitizer sees any access beyond it.
void ExpectCopies(DType dtype, int64_t width, int64_t channels, const Layout& source, const Layout& target) {
  const int64_t sizes[] = {kHeight, width, channels};
  const int64_t bytes = ElementBytes(dtype);
  const int64_t first = source.strides[2] < 0 ? -source.Offset(0, 0, channels - 1) : 0;
  const int64_t last = source.Offset(kHeight - 1, width - 1, first > 0 ? 0 : channels - 1);
  std::vector<uint8_t> from((first + last + 1) * bytes);
  for (size_t i = 0; i < from.size(); ++i) from[i] = static_cast<uint8_t>(i * 7 + i / 251);
  std::vector<uint8_t> to(kHeight * width * channels * bytes);
  std::vector<uint8_t> expected(to.size());
  for (int64_t i = 0; i < kHeight * width * channels; ++i) {
    const int64_t y = i / channels / width, x = i / channels % width, c = i % channels;
    std::memcpy(&expected[target.Offset(y, x, c) * bytes], &from[(first + source.Offset(y, x, c)) * bytes], bytes);
  }
  CopyPixels({&from[first * bytes], dtype, 3, sizes, source.strides}, {to.data(), dtype, 3, sizes, target.strides});
  EXPECT_EQ(to, expected) << DTypeName(dtype) << ", " << width << " by " << channels << ", from strides "
                          << testing::PrintToString(source.strides) << " to " << testing::PrintToString(target.strides);
}

TEST(CopyPixels, CopiesBetweenTheLayoutsOfFrames) {
  for (const DType dtype : {DType::kU8, DType::kF16, DType::kF32, DType::kF64}) {
    for (const int64_t w : {1, 2, 16, 17, 33, 2100}) {
      for (int64_t c = 1; c <= 5; ++c) {
        const Layout planar{{w, 1, kHeight * w}};
        const Layout interleaved{{w * c, c, 1}};
        const Layout padded_rows{{w * c + 5, c, 1}};
        const Layout with_alpha{{w * (c + 1), c + 1, 1}};
        const Layout reversed{{w * c, c, -1}};
        const Layout reversed_with_alpha{{w * (c + 1), c + 1, -1}};
        const Layout reversed_planes{{w, 1, -kHeight * w}};
        const Layout every_other_pixel{{2 * w * c, 2 * c, 1}};
        const Layout grey{{w, 1, 0}};
        for (const Layout& source : {planar, interleaved, padded_rows, with_alpha, reversed, reversed_with_alpha,
                                     reversed_planes, every_other_pixel, grey}) {
          for (const Layout& target : {planar, interleaved}) ExpectCopies(dtype, w, c, source, target);
        }
      }
    }
  }
}

}  // namespace
}  // namespace preheat
