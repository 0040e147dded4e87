#include "kernels/portable/fourier.h"

#include <cmath>

#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

// Powers of two, mixed radices, the largest radix, and lengths with a prime beyond it.
constexpr int64_t kLengths[] = {1, 2, 3, 8, 30, 62, 37, 74, 135, 211};

TEST(Fourier, AgreesWithTheDefinition) {
  std::mt19937 random(1);
  for (const int64_t n : kLengths) {
    for (const int64_t inverse : {0, 1}) {
      const HostTensor real = HostTensor::Random(DType::kF64, {n, 2}, random);
      const HostTensor imaginary = HostTensor::Random(DType::kF64, {n, 2}, random);
      const std::vector<double> x = real.Values();
      const std::vector<double> y = imaginary.Values();
      std::vector<double> expected[2] = {std::vector<double>(2 * n), std::vector<double>(2 * n)};
      for (int64_t to = 0; to < 2 * n; ++to) {
        for (int64_t from = to % 2; from < 2 * n; from += 2) {
          const double angle = (inverse != 0 ? 2 : -2) * std::acos(-1.0) * ((to / 2) * (from / 2) % n) / n;
          expected[0][to] += (x[from] * std::cos(angle) - y[from] * std::sin(angle)) / std::sqrt(n);
          expected[1][to] += (x[from] * std::sin(angle) + y[from] * std::cos(angle)) / std::sqrt(n);
        }
      }
      const FourierAttributes fourier{0, inverse, FourierForm::kFull, FourierScale::kRootOfLength, 0};
      const auto parts = TryRun(kFourier, {real, imaginary}, fourier, {2, &random});
      ASSERT_TRUE(parts.ok());
      for (const int i : {0, 1}) EXPECT_TRUE(Near((*parts)[i], {DType::kF64, {n, 2}, expected[i]}, 1e-13)) << n;
    }
  }
}

TEST(Fourier, HalfOfTheSpectrumRestoresARealSignal) {
  std::mt19937 random(2);
  for (const int64_t n : kLengths) {
    const HostTensor x = HostTensor::Random(DType::kF32, {100, n}, random);
    const auto half = TryRun(kFourier, {x}, FourierAttributes{1, 0, FourierForm::kToHalf, FourierScale::kOne, 0}, {2});
    ASSERT_TRUE(half.ok());
    EXPECT_EQ((*half)[0].size(1), n / 2 + 1);
    const FourierAttributes back{1, 1, FourierForm::kFromHalf, FourierScale::kLength, n};
    EXPECT_TRUE(Near(RunOne(kFourier, *half, back, {2, &random}), x, 1e-6)) << n;
  }
}

TEST(Fourier, RefusesWhatHasNoTransform) {
  const HostTensor x(DType::kF32, {2}, {1, 2});
  EXPECT_FALSE(TryRun(kFourier, {{DType::kF32, {0}, {}}}, FourierAttributes{}).ok());
  EXPECT_FALSE(TryRun(kFourier, {x, {DType::kF32, {1}, {1}}}, FourierAttributes{}).ok());
  EXPECT_FALSE(TryRun(kFourier, {x}, FourierAttributes{0, 1, FourierForm::kFromHalf, FourierScale::kOne, -4}).ok());
}

}  // namespace
}  // namespace preheat::testing
