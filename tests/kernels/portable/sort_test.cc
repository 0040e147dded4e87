#include "kernels/portable/sort.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

using ::testing::ElementsAre;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

template <typename Attributes>
std::vector<double> Indices(const Kernel& kernel, const std::vector<double>& values, const Attributes& attributes) {
  const auto results = TryRun(kernel, {{DType::kF32, {static_cast<int64_t>(values.size())}, values}}, attributes);
  return results.ok() ? (*results)[1].Values() : std::vector<double>();
}

TEST(Sort, AgreesWithAStableSort) {
  std::mt19937 random(1);
  constexpr int64_t kRows = 150;
  constexpr int64_t kColumns = 120;
  for (const auto& [dtype, count] : {std::pair{DType::kI8, kRows}, {DType::kF16, 5}, {DType::kF64, 100}}) {
    const HostTensor x = HostTensor::Random(dtype, {kRows, kColumns}, random, -20, 20);
    const std::vector<double> all = x.Values();
    std::vector<double> values(count * kColumns);
    std::vector<double> indices(count * kColumns);
    for (int64_t column = 0; column < kColumns; ++column) {
      std::vector<int> rows(kRows);
      std::iota(rows.begin(), rows.end(), 0);
      const auto at = [&](int row) { return all[row * kColumns + column]; };
      std::stable_sort(rows.begin(), rows.end(), [&](int a, int b) { return at(a) > at(b); });
      for (int64_t i = 0; i < count; ++i) {
        values[i * kColumns + column] = at(rows[i]);
        indices[i * kColumns + column] = rows[i];
      }
    }
    const auto results = TryRun(kSort, {x}, SortAttributes{0, 1, count}, {2, &random});
    ASSERT_TRUE(results.ok());
    EXPECT_TRUE(Near((*results)[0], {dtype, {count, kColumns}, values}));
    EXPECT_TRUE(Near((*results)[1], {DType::kI64, {count, kColumns}, indices}));
  }
}

TEST(Sort, NanIsLargestAndZerosAreEqual) {
  EXPECT_THAT(Indices(kSort, {-kNan, 0, kInf, -0.0, -kInf}, SortAttributes{0, 0, -1}), ElementsAre(4, 1, 3, 2, 0));
  EXPECT_THAT(Indices(kSort, {-kNan, 0, kInf, -0.0, -kInf}, SortAttributes{0, 1, -1}), ElementsAre(0, 2, 1, 3, 4));
}

TEST(Sort, CannotTakeMoreThanThereAre) {
  EXPECT_FALSE(TryRun(kSort, {{DType::kF32, {2}, {1, 2}}}, SortAttributes{0, 0, 3}).ok());
}

TEST(Extremum, TheFirstOfEqualsWinsAndSoDoesNan) {
  EXPECT_THAT(Indices(kExtremum, {1, 3, 3, 1}, ExtremumAttributes{0, 1, 0}), ElementsAre(1));
  EXPECT_THAT(Indices(kExtremum, {3, 1, 3, 1}, ExtremumAttributes{0, 0, 0}), ElementsAre(1));
  EXPECT_THAT(Indices(kExtremum, {-kInf, kNan, kNan}, ExtremumAttributes{0, 0, 0}), ElementsAre(1));
  EXPECT_FALSE(TryRun(kExtremum, {{DType::kF32, {0}, {}}}, ExtremumAttributes{0, 0, 0}).ok());
}

TEST(Extremum, TheLastOfEqualsWinsWhileRunning) {
  EXPECT_THAT(Indices(kExtremum, {2, 3, 2, 1, kNan, 0, kNan}, ExtremumAttributes{0, 0, 1}),
              ElementsAre(0, 0, 2, 3, 4, 4, 6));
}

TEST(Search, PlacesValuesBeforeOrAfterTheirEquals) {
  std::mt19937 random(2);
  const HostTensor values(DType::kF32, {2, 3}, {-1, 2, kNan, 2, 5, 9});
  const auto search = [&](const HostTensor& sorted, int64_t right) {
    return RunOne(kSearch, {sorted, values}, SearchAttributes{right}, {1, &random}).Values();
  };
  EXPECT_THAT(search({DType::kF32, {4}, {0, 2, 2, 5}}, 0), ElementsAre(0, 1, 4, 1, 3, 4));
  EXPECT_THAT(search({DType::kF32, {4}, {0, 2, 2, 5}}, 1), ElementsAre(0, 3, 4, 3, 4, 4));
  EXPECT_THAT(search({DType::kF32, {2, 2}, {0, 3, 6, 10}}, 0), ElementsAre(0, 1, 2, 0, 0, 1));
  EXPECT_THAT(search({DType::kF32, {0}, {}}, 0), ElementsAre(0, 0, 0, 0, 0, 0));
}

}  // namespace
}  // namespace preheat::testing
