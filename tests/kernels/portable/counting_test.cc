#include "kernels/portable/counting.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Bincount, CountsOrSumsAndRefusesAnIndexOutOfRange) {
  std::mt19937 random(1);
  const HostTensor indices(DType::kI8, {4}, {2, 0, 2, 2});
  const HostTensor weights(DType::kF32, {4}, {0.5, 1, 2, -4});
  EXPECT_THAT(RunOne(kBincount, {indices}, BincountAttributes{4}, {1, &random}).Values(), ElementsAre(1, 0, 3, 0));
  EXPECT_THAT(RunOne(kBincount, {indices, weights}, BincountAttributes{3}, {1, &random}).Values(),
              ElementsAre(1, 0, -1.5));
  EXPECT_THAT(TryRun(kBincount, {indices}, BincountAttributes{2}).error().message(), HasSubstr("2 is in none"));
  EXPECT_FALSE(TryRun(kBincount, {HostTensor(DType::kI64, {1}, {-1})}, BincountAttributes{2}).ok());
  EXPECT_FALSE(TryRun(kBincount, {weights}, BincountAttributes{2}).ok());
}

TEST(RunEdges, ComparesWholeRowsAcrossItsBlocks) {
  std::vector<double> values;
  for (int row = 0; row < 200; ++row)
    values.insert(values.end(), {row < 64 ? 0.0 : -1.0, row == 129 ? NAN : row < 65 ? 1 : 2});
  std::mt19937 random(2);
  const auto runs = RunWords(kRunEdges, {HostTensor(DType::kF32, {200, 2}, values)}, {}, {1, &random});
  ASSERT_TRUE(runs.ok());
  EXPECT_THAT((*runs)[0].Values(), ElementsAre(0, 64, 65, 129, 130, 200));
}

TEST(RunEdges, FindsNoRunInNoRows) {
  EXPECT_THAT(FirstResult(RunWords(kRunEdges, {HostTensor(DType::kI32, {0, 1}, {})}, {})).Values(), ElementsAre(0));
}

}  // namespace
}  // namespace preheat::testing
