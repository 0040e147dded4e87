#include "kernels/portable/diagonalize.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

std::vector<double> Magnitudes(const std::vector<double>& elements, bool is_symmetric) {
  std::mt19937 random(1);
  const HostTensor matrix(DType::kF64, {1, 3, 3}, elements);
  const DiagonalizeAttributes attributes{3, is_symmetric ? 1 : 0, 0, 0x1p-53};
  const std::vector<double> result = RunOne(kDiagonalize, {matrix}, attributes, {1, &random}).Values();
  for (const int off : {1, 2, 3, 5, 6, 7}) EXPECT_EQ(result[off], 0);
  return {std::abs(result[0]), std::abs(result[4]), std::abs(result[8])};
}

auto Near(double value) { return DoubleNear(value, 1e-14); }

TEST(Diagonalize, GivesTheEigenvaluesOfASecondDifference) {
  EXPECT_THAT(Magnitudes({2, -1, 0, -1, 2, -1, 0, -1, 2}, true),
              UnorderedElementsAre(Near(2 - std::sqrt(2.0)), Near(2), Near(2 + std::sqrt(2.0))));
}

TEST(Diagonalize, PassesAZeroOnTheDiagonal) {
  EXPECT_THAT(Magnitudes({3, 4, 0, 0, 0, 5, 0, 0, 12}, false), UnorderedElementsAre(Near(0), Near(5), Near(13)));
}

TEST(Diagonalize, RefusesWhatItCannotDecompose) {
  const HostTensor matrix(DType::kF64, {1, 2, 2}, {1, NAN, 0, 1});
  EXPECT_THAT(TryRun(kDiagonalize, {matrix}, DiagonalizeAttributes{2, 0, 0, 0x1p-53}).error().message(),
              HasSubstr("finite"));
  EXPECT_THAT(TryRun(kDiagonalize, {matrix}, DiagonalizeAttributes{3, 0, 0, 0x1p-53}).error().message(),
              HasSubstr("their block"));
}

}  // namespace
}  // namespace preheat::testing
