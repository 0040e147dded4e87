// Sums of many equal terms, whose rounding errors all lean one way, in every portable and Cortex-M kernel that sums.
#include <gmock/gmock.h>

#include <cmath>

#include "kernels/cortex_m/float_conv.h"
#include "kernels/cortex_m/pack.h"
#include "kernels/cortex_m/pool.h"
#include "kernels/cortex_m/softmax.h"
#include "kernels/portable/accumulate.h"
#include "kernels/portable/attention.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/reduce.h"
#include "kernels/portable/softmax.h"
#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

constexpr double kTerm = 0.6F;
constexpr double kTolerance = 2e-6;  // PyTorch's best matmul is off by 9e-6 over 262,144 such terms.
constexpr Window kDense = {{1}, {1}, {}, {}};

HostTensor Filled(const Shape& shape, float value = kTerm) {
  HostTensor tensor(TensorType::Of(DType::kF32, shape));
  std::fill_n(tensor.as<float>(), tensor.ElementCount(), value);
  return tensor;
}

double Last(const HostTensor& tensor) { return tensor.as<float>()[tensor.ElementCount() - 1]; }

#define EXPECT_ACCURATE(result, expected) EXPECT_NEAR(Last(result) / (expected), 1, kTolerance)

class LongSum : public ::testing::TestWithParam<int64_t> {
 protected:
  const int64_t n = GetParam();
  const double terms = static_cast<double>(n);
  const double dot = kTerm * kTerm * terms;
};
INSTANTIATE_TEST_SUITE_P(Terms, LongSum, ::testing::Values(262144 + 5, 4 << 20));

TEST_P(LongSum, OfProducts) {
  EXPECT_ACCURATE(RunOne(kMatMul, {Filled({1, n}), Filled({n, 1})}, MatMulAttributes{}), dot);
  const ConvAttributes conv{kDense, 1, {}, 0};
  EXPECT_ACCURATE(RunOne(kConv, {Filled({1, 1, n}), Filled({1, 1, n})}, conv), dot);
  EXPECT_ACCURATE(RunOne(kConv, {Filled({1, n, 1}), Filled({1, n, 1})}, conv), dot);  // Depthwise.
  EXPECT_ACCURATE(RunOne(kConv, {Filled({1, n, 1}), Filled({2, n, 1})}, conv), dot);
}

TEST_P(LongSum, OfElements) {
  const HostTensor x = Filled({1, n, 1});
  EXPECT_ACCURATE(RunOne(kReduce, {x}, ReduceAttributes{ReduceOp::kMean, 2, 0, 0}), kTerm);
  EXPECT_ACCURATE(RunOne(kAccumulate, {x}, AccumulateAttributes{1, 0}), kTerm * terms);
  EXPECT_ACCURATE(RunOne(kPool, {x}, PoolAttributes{PoolOp::kAverage, {n}, kDense, 0, 0, 0, 0, 0}), kTerm);
  EXPECT_ACCURATE(RunOne(kNormalize, {x}, NormalizeAttributes{1, 0, 1}), 1);
}

TEST_P(LongSum, OfExponentials) {
  const HostTensor x = Filled({n}, -0.5F);
  *x.as<float>() = 0;
  for (const Kernel* kernel : {&kSoftmax, &kCortexSoftmax}) {
    EXPECT_ACCURATE(RunOne(*kernel, {x}, SoftmaxAttributes{}), 1 / (terms - 1 + std::exp(0.5))) << kernel->name;
  }
}

TEST_P(LongSum, InAttention) {
  const HostTensor values = Filled({1, 1, n, 1});
  EXPECT_ACCURATE(RunOne(kAttention, {Filled({1, 1, 1, 1}), values, values}, AttentionAttributes{1, 0, 0, 0}), kTerm);

  // The first key's score is 1, and the second's is 0.
  const HostTensor keys = Filled({1, 1, 2, n});
  std::fill_n(keys.as<float>() + n, n, 0.0F);
  const HostTensor two_values(DType::kF32, {1, 1, 2, 1}, {0, 1});
  EXPECT_ACCURATE(RunOne(kAttention, {Filled({1, 1, 1, n}), keys, two_values}, AttentionAttributes{1 / dot, 0, 0, 0}),
                  1 / (1 + std::exp(1.0)));
}

// The convs and pools for Cortex-M take at most 2^20 terms, and leave longer sums to the portable kernels.
TEST(LongSumOnCortexM, OfConvsAndPools) {
  for (const int64_t n : {5000, 262144 + 5, 1 << 20}) {
    const double dot = kTerm * kTerm * static_cast<double>(n);
    const auto convolve = [&](const Kernel& kernel, int64_t taps, int64_t channels, int64_t groups) {
      const HostTensor weight = Filled({5, taps, channels});
      const HostTensor packed =
          RunOne(kCortexPack, {weight, Filled({5}, 100)}, CortexPackAttributes{cortex::kWidePanel, 1, 0});
      return RunOne(kernel, {Filled({1, taps + 1, channels * groups}), packed},
                    CortexConvAttributes{{{kDense, {taps, 1}}, groups, channels, 5}, {}});
    };
    EXPECT_ACCURATE(convolve(kCortexConv, 1, n, 1), dot + 100);
    EXPECT_ACCURATE(convolve(kCortexDepthwise, n, 1, 5), dot + 100);
    EXPECT_ACCURATE(
        RunOne(kCortexPool, {Filled({1, n, 1})}, CortexPoolAttributes{{kDense, {n, 1}}, PoolOp::kAverage, 0}), kTerm);
  }
}

TEST(LongSumWithInfinity, StaysInfinite) {
  const HostTensor row = Filled({1, 5000});
  row.as<float>()[100] = INFINITY;
  EXPECT_EQ(Last(RunOne(kMatMul, {row, Filled({5000, 1})}, MatMulAttributes{})), INFINITY);
}

}  // namespace
}  // namespace preheat::testing
