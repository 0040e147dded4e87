#include "runtime/tensor.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "runtime/status.h"

namespace preheat {
namespace {

using ::testing::ElementsAre;
using Numbers = std::vector<int64_t>;

TensorType Type(const Numbers& sizes, const std::vector<uint8_t>& dim_order = {}) {
  TensorType type = TensorType::Of(DType::kF32, sizes);
  std::copy(dim_order.begin(), dim_order.end(), type.dim_order);
  return type;
}

Numbers StridesOf(const TensorType& type) {
  Numbers strides(type.rank);
  type.GetStrides(strides.data());
  return strides;
}

TEST(TensorType, GivesPyTorchsStridesAndSize) {
  EXPECT_THAT(StridesOf(Type({2, 3, 4, 5})), ElementsAre(60, 20, 5, 1));
  EXPECT_THAT(StridesOf(Type({2, 3, 4, 5}, {0, 2, 3, 1})), ElementsAre(60, 1, 15, 3));
  EXPECT_THAT(StridesOf(Type({2, 0, 4})), ElementsAre(4, 4, 1));
  EXPECT_EQ(Type({2, 3, 4, 5}).ByteSize(), 480);
  EXPECT_EQ(Type({}).ByteSize(), 4);
  EXPECT_EQ(Type({2, 0, 4}).ByteSize(), 0);
}

TEST(TensorType, StridesSurviveTheWayThroughADimOrder) {
  for (const Numbers& sizes : {Numbers{2, 3, 4, 5}, {2, 1, 4, 1}, {1, 1, 1, 1}, {3, 0, 1, 2}, {0, 0, 2, 2}}) {
    std::vector<uint8_t> order = {0, 1, 2, 3};
    do {
      const Numbers strides = StridesOf(Type(sizes, order));
      TensorType found = Type(sizes);
      found.SetDimOrderFromStrides(strides.data());
      EXPECT_EQ(StridesOf(found), strides);
      if (sizes[1] == 3) {
        EXPECT_TRUE(std::equal(order.begin(), order.end(), found.dim_order));
      }
    } while (std::next_permutation(order.begin(), order.end()));
  }
}

TEST(TensorType, AxesOfSizeOneDoNotChangeTheLayout) {
  EXPECT_TRUE(Type({2, 1, 4, 5}, {0, 2, 3, 1}).IsRowMajor());
  EXPECT_TRUE(Type({2, 1, 4, 5}).IsChannelsLast());
  EXPECT_FALSE(Type({2, 3, 4, 5}, {0, 2, 3, 1}).IsRowMajor());
  EXPECT_FALSE(Type({2, 3, 4, 5}, {0, 3, 2, 1}).IsChannelsLast());

  TensorType type = Type({4, 1, 5});
  const Numbers meaningless_in_the_middle = {1, 999, 4};
  type.SetDimOrderFromStrides(meaningless_in_the_middle.data());
  EXPECT_THAT(std::vector<int>(type.dim_order, type.dim_order + 3), ElementsAre(2, 1, 0));
}

TEST(TensorType, RefusesWhatWouldOverflow) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  EXPECT_TRUE(Type({kHuge, 4}).IsValid());
  EXPECT_FALSE(Type({kHuge, kHuge}).IsValid());
  EXPECT_FALSE(Type({0, kHuge, kHuge}).IsValid());
  EXPECT_FALSE(Type({-1}).IsValid());
  EXPECT_FALSE(Type({2, 2}, {1, 1}).IsValid());
  EXPECT_FALSE(TensorType().IsValid());
}

TEST(Tensor, ExtentReachesTheLastElement) {
  const Numbers sizes = {2, 3};
  const auto extent = [&](const Numbers& strides) {
    return Tensor{nullptr, DType::kI16, 2, sizes.data(), strides.data()}.ExtentBytes();
  };
  EXPECT_EQ(extent({10, 2}), (10 + 4 + 1) * 2);
  EXPECT_EQ(extent({0, 0}), 2);
  EXPECT_EQ(extent({INT64_MAX, 1}), kTooLarge);
  EXPECT_EQ(extent({-1, 1}), kTooLarge);
}

TEST(Status, PutsNumbersIntoItsMessageAndCutsItToFit) {
  const Status status = Invalid("{} of {}, {", INT64_MIN, 0);
  char whole[64];
  status.Describe(whole, sizeof(whole));
  EXPECT_STREQ(whole, "-9223372036854775808 of 0, {");
  char cut[4];
  status.Describe(cut, sizeof(cut));
  EXPECT_STREQ(cut, "-92");
}

}  // namespace
}  // namespace preheat
