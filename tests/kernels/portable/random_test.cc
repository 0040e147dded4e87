#include "kernels/portable/random.h"

#include <algorithm>
#include <cmath>

#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

HostTensor Draw(Distribution distribution, DType dtype, const RunOptions& options = {}) {
  return RunOne(kRandom, {}, RandomAttributes{distribution, dtype, IntList::Of(Shape{200, 200})}, options);
}

double ShareBelow(const std::vector<double>& values, double limit) {
  return static_cast<double>(std::count_if(values.begin(), values.end(), [&](double x) { return x < limit; })) /
         static_cast<double>(values.size());
}

// 0.01 is four standard errors, at this many draws.
TEST(Random, UniformFillsTheUnitIntervalWithoutItsEnd) {
  for (const DType dtype : {DType::kBF16, DType::kF16, DType::kF32, DType::kF64}) {
    const std::vector<double> values = Draw(Distribution::kUniform, dtype).Values();
    EXPECT_EQ(ShareBelow(values, 0), 0);
    EXPECT_EQ(ShareBelow(values, 1), 1);
    for (const double x : {0.125, 0.5, 0.75}) EXPECT_NEAR(ShareBelow(values, x), x, 0.01);
  }
}

TEST(Random, NormalFollowsTheErrorFunction) {
  const std::vector<double> values = Draw(Distribution::kNormal, DType::kF32).Values();
  for (const double x : {-2.0, -0.5, 0.0, 1.0})
    EXPECT_NEAR(ShareBelow(values, x), std::erfc(-x / std::sqrt(2)) / 2, 0.01);
}

TEST(Random, NeitherLayoutNorWorkersChangeTheNumbers) {
  std::mt19937 random(1);
  for (const Distribution distribution : {Distribution::kUniform, Distribution::kNormal}) {
    EXPECT_TRUE(Near(Draw(distribution, DType::kF32, {3, &random}), Draw(distribution, DType::kF32)));
  }
}

TEST(Random, EachCallGoesOnFromTheLast) {
  uint64_t state = 0;
  const RandomAttributes attributes{Distribution::kUniform, DType::kF32, IntList::Of(Shape{100, 200})};
  const Words<RandomAttributes> words(attributes);
  const HostTensor half(TensorType::Of(DType::kF32, attributes.sizes.span()));
  Call call;
  call.kernel = &kRandom;
  call.outputs = {&half, 1};
  call.attribute_words = words;
  call.random_state = &state;
  std::vector<double> values;
  for (int i = 0; i < 2; ++i) {
    ASSERT_TRUE(RunKernel(call).ok());
    for (const double value : half.Values()) values.push_back(value);
  }
  EXPECT_EQ(values, Draw(Distribution::kUniform, DType::kF32).Values());
}

}  // namespace
}  // namespace preheat::testing
