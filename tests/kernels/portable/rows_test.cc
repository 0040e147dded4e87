// Softmax, normalize, attention and the delta rule, against their formulas.
#include <gmock/gmock.h>

#include <cmath>

#include "kernels/portable/attention.h"
#include "kernels/portable/delta_rule.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/softmax.h"
#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;

TEST(SoftmaxTest, WorksAlongAnyAxisFarFromZero) {
  constexpr int64_t kLength = 70;
  std::mt19937 random(1);
  const HostTensor x = HostTensor::Random(DType::kF64, {kLength, 3}, random, 1000, 1005);
  std::vector<double> expected = x.Values();
  double sums[3] = {};
  for (size_t i = 0; i < expected.size(); ++i) sums[i % 3] += std::exp(expected[i] - 1000);
  for (size_t i = 0; i < expected.size(); ++i) expected[i] = std::exp(expected[i] - 1000) / sums[i % 3];
  EXPECT_TRUE(
      Near(RunOne(kSoftmax, {x}, SoftmaxAttributes{0, 0, 0}, {2, &random}), {x.dtype, {kLength, 3}, expected}, 1e-15));
  for (double& value : expected) value = std::log(value);
  EXPECT_TRUE(Near(RunOne(kSoftmax, {x}, SoftmaxAttributes{0, 1, 0}), {x.dtype, {kLength, 3}, expected}, 1e-14));
}

TEST(SoftmaxTest, OnlyAFullyMaskedRowCanBeZeroed) {
  const HostTensor x(DType::kF16, {4, 2}, {-INFINITY, -INFINITY, NAN, -INFINITY, INFINITY, 0, -INFINITY, 0});
  EXPECT_TRUE(
      Near(RunOne(kSoftmax, {x}, SoftmaxAttributes{1, 0, 0}), {x.dtype, {4, 2}, {NAN, NAN, NAN, NAN, NAN, NAN, 0, 1}}));
  EXPECT_TRUE(
      Near(RunOne(kSoftmax, {x}, SoftmaxAttributes{1, 0, 1}), {x.dtype, {4, 2}, {0, 0, NAN, NAN, NAN, NAN, 0, 1}}));
}

TEST(NormalizeTest, KeepsTheVarianceOfARowFarFromZero) {
  std::mt19937 random(2);
  const HostTensor x(DType::kF32, {2, 2, 2}, {1e6 - 1, 1e6 + 1, 1e6 + 1, 1e6 - 1, 5, 5, 5, 5});
  const HostTensor scale(DType::kF32, {2, 1}, {2, 4});
  const HostTensor bias(DType::kF32, {2, 1, 1}, {10, 20});
  EXPECT_TRUE(Near(RunOne(kNormalize, {x, scale, bias}, NormalizeAttributes{1, 3, 0}, {2, &random}),
                   {DType::kF32, {2, 2, 2}, {9, 11, 12, 8, 20, 20, 20, 20}}));
}

TEST(NormalizeTest, RmsLeavesTheMeanIn) {
  const HostTensor x(DType::kF16, {2}, {1000, 7000});
  EXPECT_TRUE(Near(RunOne(kNormalize, {x}, NormalizeAttributes{0, 0, 1}), {DType::kF16, {2}, {0.2, 1.4}}));
  EXPECT_THAT(TryRun(kNormalize, {x}, NormalizeAttributes{1, 0, 1}).error().message(), HasSubstr("no axis 1"));
}

TEST(AttentionTest, MatchesTheFormulaWithGroupsMaskAndOffset) {
  constexpr int64_t kHeads = 4, kQueries = 3, kKeys = 70, kFeatures = 66, kFirst = 65;
  std::mt19937 random(3);
  for (const auto& [dtype, tolerance] : {std::pair{DType::kF64, 1e-14}, {DType::kF32, 1e-6}, {DType::kF16, 1e-3}}) {
    const std::vector<HostTensor> inputs = {HostTensor::Random(dtype, {1, kHeads, kQueries, kFeatures}, random),
                                            HostTensor::Random(dtype, {1, 2, kKeys, kFeatures}, random),
                                            HostTensor::Random(dtype, {1, 2, kKeys, 1}, random),
                                            HostTensor::Random(dtype, {kQueries, kKeys}, random)};
    const auto q = inputs[0].Values(), k = inputs[1].Values(), v = inputs[2].Values(), mask = inputs[3].Values();
    std::vector<double> expected;
    for (int64_t row = 0; row < kHeads * kQueries; ++row) {
      double mixed = 0, total = 0;
      for (int64_t s = 0; s <= kFirst + row % kQueries; ++s) {
        const int64_t key = row / kQueries / 2 * kKeys + s;
        double score = mask[row % kQueries * kKeys + s];
        for (int64_t i = 0; i < kFeatures; ++i) score += 0.25 * q[row * kFeatures + i] * k[key * kFeatures + i];
        mixed += std::exp(score) * v[key];
        total += std::exp(score);
      }
      expected.push_back(mixed / total);
    }
    EXPECT_TRUE(Near(RunOne(kAttention, inputs, AttentionAttributes{0.25, 1, kFirst, 0}, {2, &random}),
                     {dtype, {1, kHeads, kQueries, 1}, expected}, tolerance));
  }
}

TEST(AttentionTest, AQueryThatSeesNoKeyGivesNanOrZero) {
  const HostTensor x(DType::kF32, {1, 1, 2, 1}, {3, 5});
  EXPECT_TRUE(Near(RunOne(kAttention, {x, x, x}, AttentionAttributes{1, 1, -1, 0}), {x.dtype, {1, 1, 2, 1}, {NAN, 3}}));
  EXPECT_TRUE(Near(RunOne(kAttention, {x, x, x}, AttentionAttributes{1, 1, -1, 1}), {x.dtype, {1, 1, 2, 1}, {0, 3}}));
}

TEST(AttentionTest, ReadsNoKeyPastTheLastThatTheMaskShows) {
  const HostTensor q(DType::kF32, {1, 1, 1, 1}, {0});
  const HostTensor cache(DType::kF32, {1, 1, 4, 1}, {3, 100, 5, NAN});
  const auto attend = [&](const std::vector<double>& mask) {
    return RunOne(kAttention, {q, cache, cache, {q.dtype, {4}, mask}}, AttentionAttributes{1, 0, 0, 0}).Values()[0];
  };
  EXPECT_EQ(attend({0, -HUGE_VAL, 0, -HUGE_VAL}), 4);
  EXPECT_EQ(attend({0, -3e38, 0, -3e38}), 4);
  EXPECT_TRUE(std::isnan(attend({0, -HUGE_VAL, 0, -1e4})));
}

TEST(AttentionTest, AFiniteMaskThatHidesEveryKeyWeighsThemAlike) {
  const HostTensor q(DType::kF32, {1, 1, 1, 1}, {1});
  const HostTensor k(DType::kF32, {1, 1, 2, 1}, {3, 5});
  EXPECT_TRUE(Near(RunOne(kAttention, {q, k, k, {q.dtype, {2}, {-3e38, -3e38}}}, AttentionAttributes{1, 0, 0, 0}),
                   {q.dtype, {1, 1, 1, 1}, {4}}));
}

TEST(AttentionTest, RefusesHeadsThatCannotBeGrouped) {
  const HostTensor q(DType::kF32, {1, 3, 1, 1}, {1, 2, 3});
  const HostTensor k(DType::kF32, {1, 2, 1, 1}, {1, 2});
  EXPECT_THAT(TryRun(kAttention, {q, k, k}, AttentionAttributes{}).error().message(), HasSubstr("3 query heads"));
}

TEST(DeltaRuleTest, FollowsTheRecurrence) {
  constexpr int64_t kTokens = 3, kDepth = 2, kWidth = 35;
  std::mt19937 random(4);
  std::vector<HostTensor> inputs;
  for (const Shape& shape : {Shape{1, 2, kTokens, kDepth}, Shape{1, 1, kTokens, kDepth}, Shape{1, 1, kTokens, kWidth},
                             Shape{1, 1, kTokens, kDepth}, Shape{1, 1, kTokens}, Shape{1, 1, kDepth, kWidth}}) {
    inputs.push_back(HostTensor::Random(DType::kF32, shape, random));
  }
  const auto q = inputs[0].Values(), k = inputs[1].Values(), v = inputs[2].Values();
  const auto decay = inputs[3].Values(), beta = inputs[4].Values();
  std::vector<double> state = inputs[5].Values(), expected(2 * kTokens * kWidth);
  for (int64_t t = 0; t < kTokens; ++t) {
    for (int64_t e = 0; e < kWidth; ++e) {
      double& top = state[e];
      double& bottom = state[kWidth + e];
      top *= decay[2 * t];
      bottom *= decay[2 * t + 1];
      const double delta = beta[t] * (v[t * kWidth + e] - top * k[2 * t] - bottom * k[2 * t + 1]);
      top += k[2 * t] * delta;
      bottom += k[2 * t + 1] * delta;
      for (const int64_t row : {t, kTokens + t})
        expected[row * kWidth + e] = top * q[2 * row] + bottom * q[2 * row + 1];
    }
  }
  const auto results = RunWords(kDeltaRule, inputs, {}, {2, &random});
  ASSERT_TRUE(results.ok()) << results.error().message();
  EXPECT_TRUE(Near((*results)[0], {DType::kF32, {1, 2, kTokens, kWidth}, expected}, 1e-6));
  EXPECT_TRUE(Near((*results)[1], {DType::kF32, {1, 1, kDepth, kWidth}, state}, 1e-6));
  inputs[5] = inputs[2];
  EXPECT_THAT(RunWords(kDeltaRule, inputs, {}).error().message(), HasSubstr("operand 5"));
}

}  // namespace
}  // namespace preheat::testing
