// Each set of microkernels that this CPU can run, against the C library in doubles.
#include "kernels/cpu/isa/vector_kernels.h"

#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/common/half.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/features/cpu_features.h"
#include "kernels/cpu/isa/own_microkernels.h"

namespace preheat::testing {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

std::vector<const VectorKernels*> Sets() {
  std::vector<const VectorKernels*> sets = {&VectorKernels::kBaseline};
#if defined(__x86_64__)
  if (HostCpuFeatures().Has(isa::kAvx2)) sets.push_back(&VectorKernels::kAvx2);
  if (HostCpuFeatures().Has(isa::kAvx512)) sets.push_back(&VectorKernels::kAvx512);
#endif
  return sets;
}

// With NaN where the microkernels may read too far.
std::vector<float> Padded(std::vector<float> values) {
  values.resize(values.size() + kMaxLanes, kNan);
  return values;
}

// Special values, every binade, and a fine grid over the range where the functions bend.
std::vector<float> Arguments() {
  std::vector<float> values = {0, kInfinity, kNan, 0.5, 1.5, 2.5, 0x1p23F - 0.5F, 0x1p-149F, 88.72F, 88.73F};
  for (uint32_t bits = 1; bits < 0x7E000000; bits += 400009) values.push_back(BitCast<float>(bits));
  for (int i = 1; i <= 20000; ++i) values.push_back(static_cast<float>(i) / (i % 4 == 0 ? 160 : 2500));
  for (size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);
  return values;
}

class VectorKernelsTest : public ::testing::TestWithParam<const VectorKernels*> {};

TEST_P(VectorKernelsTest, FunctionsAreAccurateEverywhere) {
  const std::vector<float> arguments = Arguments();
  int vectorized = 0;
  for (int op = 0; op <= static_cast<int>(UnaryOp::kMish); ++op) {
    const UnaryAttributes unary{static_cast<UnaryOp>(op), 0.25, 1.5};
    std::vector<float> actual = Padded(arguments);
    if (!GetParam()->map(unary, {actual.data(), 0, actual.data(), 0, 1, static_cast<int64_t>(arguments.size())}))
      continue;
    ++vectorized;
    std::vector<double> exact(arguments.begin(), arguments.end());
    ApplyUnary(unary, exact.data(), static_cast<int64_t>(exact.size()));
    // These cancel near a zero, in PyTorch too. The others are accurate relative to their result.
    const bool cancels = unary.op == UnaryOp::kGelu || unary.op == UnaryOp::kGeluTanh;
    const bool waves = unary.op == UnaryOp::kSin || unary.op == UnaryOp::kCos;
    const double slack = cancels ? 1e-6 : waves ? 1e-9 : 1e-35;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const auto expected = static_cast<float>(exact[i]);
      const bool right = std::isnan(expected)   ? std::isnan(actual[i])
                         : std::isinf(expected) ? actual[i] == expected
                                                : std::abs(actual[i] - exact[i]) <= 6e-7 * std::abs(exact[i]) + slack;
      const bool same_sign = std::signbit(actual[i]) == std::signbit(expected);
      ASSERT_TRUE(right && (arguments[i] != 0 || std::isnan(expected) || same_sign))
          << "operation " << op << " of " << arguments[i] << " gives " << actual[i] << ", off by "
          << actual[i] - exact[i];
    }
  }
  EXPECT_EQ(vectorized, 29);
}

TEST_P(VectorKernelsTest, FoldsSeeEveryElementAndNoOther) {
  for (int64_t count = 1; count < 90; ++count) {
    std::vector<float> run(count);
    std::iota(run.begin(), run.end(), -200.0F);
    run = Padded(run);
    const float last = run[count - 1];
    EXPECT_EQ(GetParam()->fold_run(FoldOp::kSum, run.data(), count), (last - 200) * count / 2);
    EXPECT_EQ(GetParam()->fold_run(FoldOp::kMaximum, run.data(), count), last);
    EXPECT_EQ(GetParam()->fold_run(FoldOp::kMinimum, run.data(), count), -200);
    EXPECT_NEAR(GetParam()->deviations(run.data(), count).sum_of_squares, count * (count * count - 1) / 12.0, 0.01);

    std::vector<float> columns(count + 1, 7);
    GetParam()->fold_columns(FoldOp::kSum, {run.data(), {1, 2, 3}, {}, nullptr, 2}, count, columns.data());
    for (int64_t i = 0; i < count; ++i) EXPECT_EQ(columns[i], 3 * run[i]);
    EXPECT_EQ(columns[count], 7);

    run[count / 3] = kNan;
    for (const FoldOp op : {FoldOp::kMinimum, FoldOp::kMaximum}) {
      EXPECT_TRUE(std::isnan(GetParam()->fold_run(op, run.data(), count)));
      GetParam()->fold_columns(op, {run.data(), {1, 1, 1}, {}}, count, columns.data());
      for (int64_t i = 0; i < count; ++i) EXPECT_EQ(std::isnan(columns[i]), i == count / 3);
    }
  }
}

TEST_P(VectorKernelsTest, FoldsReadEveryHalfExactly) {
  constexpr int64_t kCount = 1 << 16;
  std::vector<uint16_t> halves(kCount + 2 * kMaxLanes);
  std::iota(halves.begin(), halves.end(), uint16_t{0});
  for (const DType dtype : {DType::kF16, DType::kBF16}) {
    std::vector<float> read(kCount);
    GetParam()->fold_columns(FoldOp::kMaximum, {halves.data(), {1, 1, 1}, {}, nullptr, 1, dtype}, kCount, read.data());
    for (int64_t i = 0; i < kCount; ++i) {
      const float expected = dtype == DType::kF16 ? Float16{halves[i]}.ToFloat() : BFloat16{halves[i]}.ToFloat();
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(read[i]) : read[i] == expected) << i << " gives " << read[i];
    }
  }
}

TEST_P(VectorKernelsTest, WhatLiesPastARunRaisesNoOverflow) {
  for (int64_t count = 1; count < 40; ++count) {
    std::vector<float> run(count, 2);
    run.resize(count + kMaxLanes, 3e38F);
    std::vector<float> result(count + kMaxLanes, 3e38F);
    std::vector<Float16> halves(count + 2 * kMaxLanes, Float16::From(60000));
    std::feclearexcept(FE_OVERFLOW);
    GetParam()->map({UnaryOp::kExp, 0, 0}, {run.data(), 0, result.data(), 0, 1, count});
    GetParam()->combine(BinaryOp::kMultiply, {run.data(), 0, false}, {run.data(), 0, false}, 1, count, result.data(),
                        0);
    GetParam()->standardize({0, 0, 9}, run.data(), {run.data(), 0, false}, {run.data(), 0, true}, count, result.data());
    GetParam()->fold_run(FoldOp::kSumOfSquares, run.data(), count);
    GetParam()->deviations(run.data(), count);
    GetParam()->softmax(false, false, run.data(), count, result.data());
    ConvertFromF32(run.data(), count, DType::kF16, halves.data());
    if (const F16Kernels* f16 = HostF16Kernels()) {
      const OperandRows<Float16> rows{halves.data(), 0, false};
      f16->combine(BinaryOp::kAdd, rows, rows, 1, count, halves.data(), 0);
      f16->map({UnaryOp::kClamp, -1e9, 1e9}, {halves.data(), 0, halves.data(), 0, 1, count});
      f16->map({UnaryOp::kSquare, 0, 0}, {halves.data(), 0, halves.data(), 0, 1, count});
      EXPECT_EQ(halves[count - 1].ToFloat(), 16);
    }
    EXPECT_EQ(std::fetestexcept(FE_OVERFLOW), 0) << count;
  }
}

TEST_P(VectorKernelsTest, CountsUnmaskedKeysUpToTheLastThatIsNotHidden) {
  constexpr int64_t kKeys = 150;
  for (const float shown : {0.0F, -1e30F, kNan}) {
    for (int64_t count = 0; count <= kKeys; ++count) {
      std::vector<float> mask(kKeys, count % 2 == 0 ? -kInfinity : -3e38F);
      if (count > 0) mask[count - 1] = shown;
      EXPECT_EQ(GetParam()->count_unmasked(mask.data(), kKeys), count);
    }
  }
}

TEST_P(VectorKernelsTest, SoftmaxOfALongRowIsAccurate) {
  constexpr int64_t kCount = 100003;
  std::mt19937 random(1);
  std::vector<float> row(kCount);
  for (float& x : row) x = std::uniform_real_distribution<float>(996, 1000)(random);
  double total = 0;
  for (const float x : row) total += std::exp(x - 1000.0);
  std::vector<float> result = Padded(row);
  GetParam()->softmax(false, false, result.data(), kCount, result.data());
  for (int64_t i = 0; i < kCount; ++i) ASSERT_NEAR(result[i] * total / std::exp(row[i] - 1000.0), 1, 5e-7);
}

INSTANTIATE_TEST_SUITE_P(Sets, VectorKernelsTest, ::testing::ValuesIn(Sets()),
                         [](const auto& set) { return std::to_string(set.index); });

}  // namespace
}  // namespace preheat::testing
