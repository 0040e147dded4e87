// The cases of the group `backends` cover what ExecuTorch 1.6 writes. These tests add earlier releases and edge cases,
// with results that are worked out by hand.
#include <gmock/gmock.h>

#include "tests/support/lowering.h"

namespace preheat::testing {
namespace {

constexpr int kHalf = 1 << 30;  // As a multiplier with a shift of s, this is the ratio 2^(s - 1).

HostTensor I8(const Shape& shape, const std::vector<double>& values) { return {DType::kI8, shape, values}; }
HostTensor Row(const std::vector<double>& values) { return I8({static_cast<int64_t>(values.size())}, values); }

::testing::AssertionResult GivesStatic(std::string_view name, const std::vector<Given>& arguments,
                                       const HostTensor& expected) {
  return Near(LowerOne(name, arguments, {TensorType::Of(expected)}), expected);
}

// Each computes (x - 1) / 2 + (y + 2) * 2 + 3.
TEST(CortexMOperators, AddInTheFormOfEachRelease) {
  const char* add = "cortex_m::quantized_add.out";
  const HostTensor x = Row({5, -7, 127});
  const HostTensor y = Row({0, -3, 100});
  EXPECT_TRUE(Gives(add, {x, 1, kHalf, 0, y, -2, kHalf, -2, 3, kHalf, -1}, {Row({9, -3, 127})}));
  EXPECT_TRUE(Gives(add, {x, 1, kHalf, -2, y, -2, kHalf, 0, 3, kHalf, -17}, {Row({9, -3, 127})}));
  EXPECT_TRUE(Gives(add, {x, 1, kHalf, -2, y, -2, kHalf, 0, 3, kHalf, -17, 3, 100}, {Row({9, 3, 100})}));
}

TEST(CortexMOperators, ANegativeMultiplierSubtracts) {
  EXPECT_TRUE(Gives("cortex_m::quantized_add.out",
                    {Row({5, -7}), 0, kHalf, 0, Row({2, 4}), 0, -kHalf, 0, 0, kHalf, -18, -128, 127}, {Row({3, -11})}));
}

TEST(CortexMOperators, ADivisionByZeroGivesTheZeroPoint) {
  const auto wide = [](const std::vector<double>& values) { return HostTensor(DType::kI16, {3}, values); };
  EXPECT_TRUE(Gives("cortex_m::quantized_div.out", {wide({901, 7, 30001}), 1, wide({5, 2, 3}), 2, -4, 2.0},
                    {wide({596, -4, 32767})}));
}

TEST(CortexMOperators, TheKernelSumIncludesTheBiasAndTheInputsOffset) {
  const char* linear = "cortex_m::quantized_linear.out";
  const HostTensor weight = I8({2, 2}, {1, 2, -3, 4});
  const HostTensor bias(DType::kI32, {2}, {5, -9});
  const HostTensor sums(DType::kI32, {1, 2}, {3 * 3 + 5, 3 * 1 - 9});
  const HostTensor x = Row({10, -2});
  EXPECT_TRUE(
      GivesStatic(linear, {x, weight, bias, kNoArgument, 3, 0, 1, Ints({kHalf}), Ints({0}), 127, -20}, Row({11, -20})));
  EXPECT_TRUE(GivesStatic(linear, {x, weight, kNoArgument, sums, 3, 0, 1, Ints({kHalf}), Ints({0}), 127, -128},
                          Row({11, -21})));
}

TEST(CortexMOperators, AnAveragePoolMayLackItsCeilMode) {
  const char* pool = "cortex_m::quantized_avg_pool2d.out";
  const HostTensor x = I8({1, 1, 1, 3}, {2, 6, 9});
  const Given size = Ints({1, 2});
  EXPECT_TRUE(Gives(pool, {x, size, size, Ints({0, 0}), 1, kHalf, 0}, {I8({1, 1, 1, 1}, {4})}));
  EXPECT_TRUE(Gives(pool, {x, size, size, Ints({0, 0}), true, 1, kHalf, 0}, {I8({1, 1, 1, 2}, {4, 9})}));
}

TEST(CortexMOperators, TheDeclaredShapeTellsTheOrderOfPaddings) {
  const HostTensor x = I8({1, 1, 1, 2}, {1, 2});
  const std::vector<Given> arguments = {x, Ints({0, 0, 1, 0}), Ints({0, 0, 0, 0}), 7};
  EXPECT_TRUE(GivesStatic("cortex_m::pad.out", arguments, I8({1, 1, 1, 3}, {7, 1, 2})));
  EXPECT_TRUE(GivesStatic("cortex_m::pad.out", arguments, I8({1, 1, 2, 2}, {7, 7, 1, 2})));
}

TEST(CortexMOperators, TheMaximumBroadcasts) {
  EXPECT_TRUE(Gives("cortex_m::maximum.out", {I8({2, 1}, {-5, 9}), Row({0, -128})}, {I8({2, 2}, {0, -5, 9, 9})}));
}

}  // namespace
}  // namespace preheat::testing
