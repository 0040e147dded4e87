// The reduce, accumulate and distance kernels.
#include "kernels/portable/reduce.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/portable/accumulate.h"
#include "kernels/portable/distance.h"
#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsNan;

constexpr double kInf = std::numeric_limits<double>::infinity();

double Fold(ReduceOp op, const std::vector<double>& terms) {
  const auto count = static_cast<double>(terms.size());
  const double sum = std::accumulate(terms.begin(), terms.end(), 0.0);
  if (op == ReduceOp::kSum) return sum;
  if (op == ReduceOp::kMean) return sum / count;
  if (op == ReduceOp::kProduct) return std::accumulate(terms.begin(), terms.end(), 1.0, std::multiplies<>());
  if (op == ReduceOp::kMinimum) return *std::min_element(terms.begin(), terms.end());
  if (op == ReduceOp::kMaximum) return *std::max_element(terms.begin(), terms.end());
  double squares = 0;
  for (const double term : terms) squares += (term - sum / count) * (term - sum / count);
  return squares / (count - 0.5);
}

HostTensor Expect(const HostTensor& x, const ReduceAttributes& reduce) {
  Shape shape;
  int64_t count = 1;
  for (int axis = 0; axis < x.rank; ++axis) {
    const bool reduced = (reduce.axes >> axis & 1) != 0;
    if (!reduced || reduce.keep_axes != 0) count *= shape.emplace_back(reduced ? 1 : x.sizes[axis]);
  }
  std::vector<std::vector<double>> groups(count);
  const std::vector<double> values = x.Values();
  for (size_t i = 0; i < values.size(); ++i) {
    int64_t group = 0;
    for (int axis = 0; axis < x.rank; ++axis) {
      if ((reduce.axes >> axis & 1) == 0) group = group * x.sizes[axis] + i / x.strides[axis] % x.sizes[axis];
    }
    groups[group].push_back(values[i]);
  }
  std::vector<double> results(count);
  std::transform(groups.begin(), groups.end(), results.begin(), [&](auto& group) { return Fold(reduce.op, group); });
  return {x.dtype, shape, results};
}

TEST(Reduce, TakesAnyAxesAndStrides) {
  std::mt19937 random(1);
  for (const auto& [dtype, tolerance] : {std::pair{DType::kF64, 1e-12}, {DType::kF32, 1e-7}, {DType::kBF16, 1e-2}}) {
    const HostTensor x = HostTensor::Random(dtype, {3, 70, 9}, random);
    for (int64_t i = 0; i < 6 * 8; ++i) {
      const ReduceAttributes reduce{static_cast<ReduceOp>(i / 8), i % 8, static_cast<int64_t>(random() % 2), 0.5};
      EXPECT_TRUE(Near(RunOne(kReduce, {x}, reduce, {2, &random}), Expect(x, reduce), tolerance)) << i;
    }
  }
}

TEST(Reduce, SplitsLargeJobs) {
  std::mt19937 random(2);
  const HostTensor x = HostTensor::Random(DType::kI64, {300, 200}, random, -100, 100);
  for (const int64_t axes : {1, 2}) {
    const ReduceAttributes sum{ReduceOp::kSum, axes, 0, 0};
    EXPECT_TRUE(Near(RunOne(kReduce, {x}, sum, {3}), Expect(x, sum)));
  }
}

std::vector<double> ReduceRow(ReduceOp op, DType dtype, const std::vector<double>& values) {
  const HostTensor row(dtype, {static_cast<int64_t>(values.size())}, values);
  return RunOne(kReduce, {row}, ReduceAttributes{op, 1, 0, 1}).Values();
}

TEST(Reduce, LosesNoSmallTerms) {
  EXPECT_THAT(ReduceRow(ReduceOp::kSum, DType::kF64, {1e100, 1, -1e100}), ElementsAre(1));
  EXPECT_THAT(ReduceRow(ReduceOp::kSum, DType::kF16, std::vector<double>(5000, 1)), ElementsAre(5000));
  EXPECT_THAT(ReduceRow(ReduceOp::kVariance, DType::kF64, {1e12 + 1, 1e12 + 2, 1e12 + 3}), ElementsAre(1));
}

TEST(Reduce, KeepsSpecialValues) {
  EXPECT_THAT(ReduceRow(ReduceOp::kSum, DType::kF64, {1, kInf, 2}), ElementsAre(kInf));
  EXPECT_THAT(ReduceRow(ReduceOp::kMaximum, DType::kF32, {-kInf, -kInf}), ElementsAre(-kInf));
  EXPECT_THAT(ReduceRow(ReduceOp::kMinimum, DType::kF32, {1, std::nan(""), 0}), ElementsAre(IsNan()));
  EXPECT_THAT(ReduceRow(ReduceOp::kVariance, DType::kF32, {1}), ElementsAre(IsNan()));
  EXPECT_THAT(ReduceRow(ReduceOp::kMaximum, DType::kU64, {1, 0x1p63}), ElementsAre(0x1p63));
}

TEST(Reduce, NothingGivesTheIdentity) {
  EXPECT_THAT(ReduceRow(ReduceOp::kSum, DType::kF32, {}), ElementsAre(0));
  EXPECT_THAT(ReduceRow(ReduceOp::kProduct, DType::kI64, {}), ElementsAre(1));
  EXPECT_THAT(ReduceRow(ReduceOp::kMean, DType::kF32, {}), ElementsAre(IsNan()));
  EXPECT_THAT(ReduceRow(ReduceOp::kMaximum, DType::kBool, {}), ElementsAre(0));
  EXPECT_THAT(ReduceRow(ReduceOp::kMinimum, DType::kBool, {}), ElementsAre(1));
  EXPECT_FALSE(TryRun(kReduce, {{DType::kF32, {0}, {}}}, ReduceAttributes{ReduceOp::kMaximum, 1, 0, 0}).ok());
}

TEST(Reduce, RefusesAnAxisBeyondTheRank) {
  for (const int64_t axes : {2, -1}) {
    EXPECT_FALSE(TryRun(kReduce, {{DType::kF32, {1}, {1}}}, ReduceAttributes{ReduceOp::kSum, axes, 0, 0}).ok());
  }
}

TEST(Accumulate, RunsAlongEitherAxis) {
  std::mt19937 random(3);
  const HostTensor x(DType::kI8, {2, 3}, {1, 2, 3, 4, 5, 7});
  EXPECT_THAT(RunOne(kAccumulate, {x}, AccumulateAttributes{0, 0}, {1, &random}).Values(),
              ElementsAre(1, 2, 3, 5, 7, 10));
  EXPECT_THAT(RunOne(kAccumulate, {x}, AccumulateAttributes{1, 1}, {1, &random}).Values(),
              ElementsAre(1, 2, 6, 4, 20, 140 - 256));
}

TEST(Accumulate, RoundsOnlyWhatItStores) {
  const HostTensor ones(DType::kBF16, {512}, std::vector<double>(512, 1));
  EXPECT_EQ(RunOne(kAccumulate, {ones}, AccumulateAttributes{0, 0}).Values().back(), 512);
}

TEST(Distance, MeasuresWithEachNorm) {
  std::mt19937 random(4);
  const HostTensor rows(DType::kF64, {3, 2}, {0, 0, 3, 4, 3, -1});
  const std::pair<double, std::vector<double>> kCases[] = {{0, {2, 2, 1}},
                                                           {1, {7, 4, 5}},
                                                           {2, {5, std::sqrt(10), 5}},
                                                           {3, {std::cbrt(91), std::cbrt(28), 5}},
                                                           {kInf, {4, 3, 5}}};
  for (const auto& [p, d] : kCases) {
    EXPECT_TRUE(Near(RunOne(kDistance, {rows}, DistanceAttributes{p}, {1, &random}), {DType::kF64, {3}, d}, 1e-15));
    const HostTensor batch(DType::kF64, {2, 1, 2}, {0, 0, 3, 4});
    EXPECT_TRUE(Near(RunOne(kDistance, {batch, rows}, DistanceAttributes{p}, {1, &random}),
                     {DType::kF64, {2, 1, 3}, {0, d[0], d[1], d[0], 0, d[2]}}, 1e-15));
  }
}

}  // namespace
}  // namespace preheat::testing
