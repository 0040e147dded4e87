#include <gmock/gmock.h>

#include <cmath>

#include "kernels/portable/roi_align.h"
#include "kernels/portable/suppress_overlaps.h"
#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<double> Kept(const std::vector<double>& sides, double threshold, DType dtype = DType::kF32) {
  std::mt19937 random(1);
  const HostTensor boxes(dtype, {static_cast<int64_t>(sides.size() / 4), 4}, sides);
  return RunOne(kSuppressOverlaps, {boxes}, SuppressOverlapsAttributes{threshold}, {1, &random}).Values();
}

// Each box overlaps only its neighbours enough, so every second one is dropped, and then drops no other.
TEST(SuppressOverlaps, OnlyAKeptBoxSuppresses) {
  std::vector<double> sides;
  std::vector<double> expected;
  for (int i = 0; i < 75; ++i) {
    sides.insert(sides.end(), {1.0 * i, 0, i + 4.0, 1});
    expected.push_back(i % 2 == 0 ? 1 : 0);
  }
  EXPECT_EQ(Kept(sides, 0.5), expected);
  EXPECT_EQ(Kept(sides, 0.5, DType::kF64), expected);
}

TEST(SuppressOverlaps, ComparesWithTheExactThreshold) {
  EXPECT_THAT(Kept({0, 0, 4, 1, 0, 0, 2, 1}, 0.5), ElementsAre(1, 1));
  EXPECT_THAT(Kept({0, 0, 10, 1, 0, 0, 3, 1}, 0.3), ElementsAre(1, 0));  // The f32 nearest to 0.3 is above it.
  EXPECT_THAT(Kept({0, 0, 1, 1, 5, 5, 6, 6}, -1), ElementsAre(1, 0));
  EXPECT_THAT(Kept({2, 2, 2, 2, 2, 2, 2, 2, 0, 0, NAN, 1}, 0), Each(1));
}

// Bilinear samples of a plane are exact, so each bin holds the plane's value at its center.
TEST(RoiAlign, AveragesAPlaneToItsValueAtEachCenter) {
  constexpr int64_t kChannels = 67;
  const auto plane = [](double y, double x, double channel) { return 10 * y + x + channel; };
  std::vector<double> pixels;
  std::vector<double> expected;
  for (int64_t i = 0; i < kChannels * 8 * 9; ++i) {
    const int64_t pixel = i / kChannels;
    const int64_t row = pixel / 9;
    pixels.push_back(
        plane(static_cast<double>(row), static_cast<double>(pixel % 9), static_cast<double>(i % kChannels)));
  }
  for (const double y : {2.0, 5.0}) {
    for (int64_t channel = 0; channel < kChannels; ++channel)
      expected.push_back(plane(y, 3, static_cast<double>(channel)));
  }
  std::mt19937 random(2);
  for (const DType dtype : {DType::kF32, DType::kF64}) {
    for (const int64_t samples : {0, 2}) {
      const HostTensor pooled = RunOne(
          kRoiAlign, {HostTensor(dtype, {1, 8, 9, kChannels}, pixels), HostTensor(dtype, {1, 5}, {0, 2, 2, 12, 14})},
          RoiAlignAttributes{2, 1, 0.5, samples, 1}, {2, &random});
      EXPECT_TRUE(Near(pooled, HostTensor(dtype, {1, 2, 1, kChannels}, expected), 1e-6));
    }
  }
}

TEST(RoiAlign, RefusesOrZeroesAStrangeRegion) {
  const auto pool = [](const std::vector<double>& region) {
    return TryRun(kRoiAlign, {HostTensor(DType::kF32, {1, 1, 2, 1}, {1, 2}), HostTensor(DType::kF32, {1, 5}, region)},
                  RoiAlignAttributes{1, 1, 1, 0, 1});
  };
  EXPECT_THAT(pool({1, 0, 0, 1, 1}).error().message(), HasSubstr("none of the 1 images"));
  EXPECT_THAT(pool({NAN, 0, 0, 1, 1}).error().message(), HasSubstr("none of the 1 images"));
  EXPECT_THAT(pool({0, 0, 0, 1e30, 1}).error().message(), HasSubstr("samples"));
  EXPECT_THAT(FirstResult(pool({0, NAN, 0, 1, 1})).Values(), ElementsAre(0));
  EXPECT_THAT(FirstResult(pool({0, 7, 0, 9, 1})).Values(), ElementsAre(0));
}

}  // namespace
}  // namespace preheat::testing
