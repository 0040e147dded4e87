#include <gmock/gmock.h>

#include <cmath>

#include "kernels/portable/log_cumsum_exp.h"
#include "kernels/portable/log_gamma.h"
#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

HostTensor Doubles(const std::vector<double>& values) {
  return {DType::kF64, {static_cast<int64_t>(values.size())}, values};
}

TEST(LogGamma, IsThatOfTheCLibrary) {
  std::vector<double> x = {0, -0.0, 1, 2, -3, -1e300, 1e-300, -1e-300, 12, 1e10, 1e305, INFINITY, -INFINITY, NAN};
  for (int i = -300; i < 300; ++i) x.push_back(i * 0.0731 + 0.01);
  std::vector<double> expected = x;
  for (double& value : expected) value = std::lgamma(value);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_TRUE(Near(FirstResult(RunWords(kLogGamma, {Doubles(x)}, {})), Doubles(expected), 1e-13));
}

TEST(LogCumsumExp, NeitherOverflowsNorLosesInfinities) {
  const HostTensor x = Doubles({-INFINITY, -INFINITY, -2000, 1000, 1000, 0, INFINITY, INFINITY, NAN, 1});
  const double sum = 1000 + std::log(2.0);
  EXPECT_TRUE(Near(RunOne(kLogCumsumExp, {x}, AxisAttributes{0}),
                   Doubles({-INFINITY, -INFINITY, -2000, 1000, sum, sum, INFINITY, INFINITY, NAN, NAN}), 1e-15));
}

}  // namespace
}  // namespace preheat::testing
