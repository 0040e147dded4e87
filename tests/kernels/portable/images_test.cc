// Pool, resize and grid sample. The numbers with decimals are PyTorch's.
#include <gmock/gmock.h>

#include <cmath>

#include "kernels/portable/grid_sample.h"
#include "kernels/portable/pool.h"
#include "kernels/portable/resize.h"
#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;

HostTensor Image(DType dtype = DType::kF32, double factor = 1) {
  std::vector<double> values = {1, 7, 2, 9, 4, 8, 0, 5, 3, 6, 2, 9, 1, 7, 0};
  for (double& value : values) value *= factor;
  return {dtype, {1, 3, 5, 1}, values};
}

HostTensor Line(const std::vector<double>& values, DType dtype = DType::kF32) {
  return {dtype, {1, static_cast<int64_t>(values.size()), 1}, values};
}

PoolAttributes LinePool(PoolOp op, int64_t size, int64_t stride, int64_t padding) {
  PoolAttributes pool{};
  pool.op = op;
  pool.size[0] = size;
  pool.window = {{stride}, {1}, {padding}, {padding}};
  return pool;
}

TEST(PoolTest, MaximumGivesPositionsInTheImage) {
  std::mt19937 random(1);
  const PoolAttributes pool{PoolOp::kMaximum, {2, 2}, {{1, 2}, {1, 2}, {}, {}}, 0, 0, 0, 0, 1};
  for (const DType dtype : {DType::kF32, DType::kBF16, DType::kI8}) {
    const auto results = TryRun(kPool, {Image(dtype)}, pool, {2, &random});
    ASSERT_TRUE(results.ok());
    EXPECT_TRUE(Near((*results)[0], {dtype, {1, 2, 2, 1}, {8, 6, 8, 6}}));
    EXPECT_TRUE(Near((*results)[1], {DType::kI64, {1, 2, 2, 1}, {5, 9, 5, 9}}));
  }
}

TEST(PoolTest, TheFirstMaximumAndTheLastNanWin) {
  PoolAttributes pool = LinePool(PoolOp::kMaximum, 3, 3, 0);
  pool.with_indices = 1;
  const auto results = TryRun(kPool, {Line({2, 2, 1, NAN, NAN, 9, -INFINITY, -INFINITY, -INFINITY})}, pool);
  ASSERT_TRUE(results.ok());
  EXPECT_TRUE(Near((*results)[0], Line({2, NAN, -INFINITY})));
  EXPECT_TRUE(Near((*results)[1], Line({0, 4, 6}, DType::kI64)));
}

TEST(PoolTest, AveragesCountPaddingButNotTheOverhang) {
  const HostTensor x = Line({3, 9, 6, 12});
  PoolAttributes pool = LinePool(PoolOp::kAverage, 3, 2, 1);
  EXPECT_TRUE(Near(RunOne(kPool, {x}, pool), Line({6, 9})));
  pool.ceil_mode = pool.count_padding = 1;
  EXPECT_TRUE(Near(RunOne(kPool, {x}, pool), Line({4, 9, 6})));
  pool.divisor = -5;
  EXPECT_TRUE(Near(RunOne(kPool, {Line({3, 9, 6, 12}, DType::kI64)}, pool), Line({-2, -5, -2}, DType::kI64)));
}

TEST(PoolTest, CeilModeStartsNoWindowInTheTrailingPadding) {
  PoolAttributes pool = LinePool(PoolOp::kMaximum, 2, 2, 1);
  pool.ceil_mode = 1;
  EXPECT_TRUE(Near(RunOne(kPool, {Line({-1, -2, -3})}, pool), Line({-1, -2})));
}

TEST(PoolTest, AdaptiveWindowsOverlap) {
  PoolAttributes pool = LinePool(PoolOp::kAverage, 3, 0, 0);
  pool.adaptive = 1;
  EXPECT_TRUE(Near(RunOne(kPool, {Line({1, 3, 5, 10, 20})}, pool), Line({2, 6, 15})));
  EXPECT_THAT(TryRun(kPool, {Line({})}, pool).error().message(), HasSubstr("size 0"));
}

TEST(PoolTest, AHugeWindowVisitsOnlyTheInput) {
  constexpr int64_t kPadding = int64_t{1} << 40;
  EXPECT_TRUE(
      Near(RunOne(kPool, {Line({1, 3})}, LinePool(PoolOp::kAverage, 2 * kPadding + 2, 1, kPadding)), Line({2})));
}

TEST(ResizeTest, MatchesPyTorchInEveryMode) {
  const std::pair<ResizeAttributes, std::vector<double>> cases[] = {
      {{ResizeMode::kNearest, 2, 3, 0, 0, 0, 0}, {1, 7, 9, 8, 0, 3}},
      {{ResizeMode::kNearestExact, 2, 3, 0, 0, 0, 0}, {1, 2, 4, 2, 1, 0}},
      {{ResizeMode::kLinear, 2, 3, 0, 0, 0, 0}, {3.583333, 2.75, 5.5, 4.583333, 2, 3}},
      {{ResizeMode::kLinear, 2, 3, 0, 0, 1, 0}, {1, 2, 4, 2, 1, 0}},
      {{ResizeMode::kLinear, 0, 0, 0.7, 0.7, 0, 0}, {3.142857, 3.663265, 7.479591, 4.494898, 3.627551, 5.32653}},
      {{ResizeMode::kCubic, 2, 3, 0, 0, 0, 0}, {3.647715, 2.820312, 5.81684, 4.845631, 2.011719, 3.046658}},
      {{ResizeMode::kLinear, 2, 3, 0, 0, 0, 1}, {3.946429, 4.208333, 5.607143, 4.839286, 3.861111, 3.642858}},
      {{ResizeMode::kCubic, 2, 3, 0, 0, 0, 1}, {3.819088, 4.239509, 5.766514, 4.880948, 3.915271, 3.494135}},
  };
  std::mt19937 random(2);
  for (const auto& [resize, expected] : cases) {
    for (const DType dtype : {DType::kF32, DType::kF64}) {
      EXPECT_TRUE(Near(RunOne(kResize, {Image(dtype)}, resize, {2, &random}), {dtype, {1, 2, 3, 1}, expected}, 2e-6));
    }
  }
}

TEST(ResizeTest, BytesAreRoundedAfterEachAxis) {
  EXPECT_TRUE(Near(RunOne(kResize, {Image(DType::kU8, 28)}, ResizeAttributes{ResizeMode::kCubic, 2, 3, 0, 0, 0, 0}),
                   {DType::kU8, {1, 2, 3, 1}, {102, 79, 163, 136, 56, 85}}));
}

TEST(ResizeTest, RefusesSizesAndScalesThatMeanNothing) {
  const auto error = [](int64_t height, double scale) {
    return TryRun(kResize, {Image()}, ResizeAttributes{ResizeMode::kLinear, height, 1, scale, 0, 0, 0})
        .error()
        .message();
  };
  EXPECT_THAT(error(-1, 0), HasSubstr("to size -1"));
  EXPECT_THAT(error(0, 0.1), HasSubstr("to size 0"));
  EXPECT_THAT(error(1, NAN), HasSubstr("scale"));
}

TEST(GridSampleTest, MatchesPyTorchInEveryMode) {
  const std::pair<GridSampleAttributes, std::vector<double>> cases[] = {
      {{GridInterpolation::kLinear, GridPadding::kZeros, 0}, {0, 7.6375, 0}},
      {{GridInterpolation::kLinear, GridPadding::kBorder, 0}, {6.2, 7.6375, 0}},
      {{GridInterpolation::kLinear, GridPadding::kReflection, 0}, {5.325, 7.6375, 2.4}},
      {{GridInterpolation::kLinear, GridPadding::kReflection, 1}, {3.8, 5.58, 3.8}},
      {{GridInterpolation::kNearest, GridPadding::kZeros, 0}, {0, 9, 0}},
      {{GridInterpolation::kNearest, GridPadding::kBorder, 0}, {8, 9, 0}},
      {{GridInterpolation::kCubic, GridPadding::kZeros, 0}, {-0.7585576, 8.618309, 0.07973441}},
      {{GridInterpolation::kCubic, GridPadding::kBorder, 0}, {7.097754, 8.097308, -0.7382815}},
      {{GridInterpolation::kCubic, GridPadding::kReflection, 0}, {5.796687, 8.097308, 2.11425}},
  };
  std::mt19937 random(3);
  const HostTensor grid(DType::kF32, {1, 1, 3, 2}, {-1.3, 0.2, 0.35, -0.6, 0.9, 1.6});
  for (const auto& [sample, expected] : cases) {
    EXPECT_TRUE(
        Near(RunOne(kGridSample, {Image(), grid}, sample, {2, &random}), {DType::kF32, {1, 1, 3, 1}, expected}, 1e-5));
  }
}

TEST(GridSampleTest, WildCoordinatesStayInsideTheImage) {
  const HostTensor grid(DType::kF32, {1, 1, 3, 2}, {1e30, -1e30, -INFINITY, INFINITY, NAN, NAN});
  const GridSampleAttributes sample{GridInterpolation::kLinear, GridPadding::kBorder, 0};
  EXPECT_TRUE(Near(RunOne(kGridSample, {Image(), grid}, sample), {DType::kF32, {1, 1, 3, 1}, {4, 2, 1}}));
}

}  // namespace
}  // namespace preheat::testing
