#include "kernels/portable/quantize.h"

#include <cmath>

#include "tests/support/positions.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;

TEST(Quantize, RoundsToEvenAndSaturates) {
  const HostTensor x = Floats({7}, {0.25, 0.75, -0.25, -1.25, 1000, -INFINITY, 3e38});
  EXPECT_TRUE(
      Near(RunOne(kQuantize, {x, Floats({}, {0.5}), Longs({}, {3})}, QuantizeAttributes{DType::kI8, -127, 100, 0}),
           {DType::kI8, {7}, {3, 5, 3, 1, 100, -127, 100}}));
  EXPECT_TRUE(Near(RunOne(kQuantize, {Floats({2}, {3e9, -3e9}), Floats({}, {1})},
                          QuantizeAttributes{DType::kI32, INT32_MIN, INT32_MAX, 0}),
                   {DType::kI32, {2}, {INT32_MAX, INT32_MIN}}));
}

TEST(Quantize, ParametersFollowAnAxisOrGroups) {
  std::mt19937 random(1);
  const HostTensor q = HostTensor::Random(DType::kU8, {3, 4, 140}, random, 0, 255);
  for (const int64_t group_size : {0, 70}) {
    const Shape shape = {4, group_size == 0 ? 1 : 2};
    const HostTensor scales = HostTensor::Random(DType::kBF16, shape, random, 0.1, 2);
    const HostTensor zeros = HostTensor::Random(DType::kI32, shape, random, 0, 255);
    const HostTensor reals = Tabulate(DType::kF32, {3, 4, 140}, [&](const Shape& p) {
      const Shape group = {p[1], group_size == 0 ? 0 : p[2] / group_size};
      return (At(q, p) - At(zeros, group)) * At(scales, group);
    });
    EXPECT_TRUE(Near(
        RunOne(kDequantize, {q, scales, zeros}, DequantizeAttributes{DType::kF32, group_size, 0, 0, 0}, {2, &random}),
        reals));
    EXPECT_TRUE(Near(
        RunOne(kQuantize, {reals, scales, zeros}, QuantizeAttributes{DType::kU8, 0, 255, group_size}, {2, &random}),
        q));
  }
}

TEST(Dequantize, UnpacksFieldsInEitherOrder) {
  std::mt19937 random(2);
  const HostTensor bytes(DType::kU8, {2, 2}, {0x1F, 0x80, 0xE4, 0x39});
  const auto unpacked = [&](int64_t bits, int64_t columns, int64_t high_first) {
    return RunOne(kDequantize, {bytes, Floats({}, {1})},
                  DequantizeAttributes{DType::kF32, 0, bits, columns, high_first}, {1, &random});
  };
  EXPECT_TRUE(Near(unpacked(4, 4, 0), Floats({2, 4}, {7, -7, -8, 0, -4, 6, 1, -5})));
  EXPECT_TRUE(Near(unpacked(4, 3, 1), Floats({2, 3}, {-7, 7, 0, 6, -4, -5})));
  EXPECT_TRUE(Near(unpacked(2, 5, 0), Floats({2, 5}, {1, 1, -1, -2, -2, -2, -1, 0, 1, -1})));
  EXPECT_TRUE(Near(unpacked(2, 5, 1), Floats({2, 5}, {-2, -1, 1, 1, 0, 1, 0, -1, -2, -2})));
}

TEST(Quantize, RefusesBadParameters) {
  const HostTensor q = Counting({2, 6}, DType::kU8);
  const HostTensor one = Floats({}, {1});
  for (const double scale : {0.0, -1.0}) {
    EXPECT_EQ(Refusal(TryRun(kQuantize, {Counting({2, 6}), Floats({2, 1}, {1, scale})},
                             QuantizeAttributes{DType::kU8, 0, 255, 0})),
              "1 of 2 scales are zero or negative");
  }
  EXPECT_EQ(Refusal(TryRun(kDequantize, {q, one}, DequantizeAttributes{DType::kF32, 4, 0, 0, 0})),
            "the group size 4 does not divide 6");
  EXPECT_THAT(Refusal(TryRun(kDequantize, {q, one}, DequantizeAttributes{DType::kF32, 0, 4, 13, 0})),
              HasSubstr("6 bytes"));
  EXPECT_THAT(Refusal(TryRun(kDequantize, {q, Counting({5})}, DequantizeAttributes{DType::kF32, 0, 0, 0, 0})),
              HasSubstr("broadcast"));
  EXPECT_THAT(Refusal(TryRun(kQuantize, {one, one}, QuantizeAttributes{DType::kI8, 0, 255, 0})),
              HasSubstr("not a range"));
}

TEST(ChooseQuantization, CoversEachRowAndZero) {
  std::mt19937 random(3);
  const HostTensor x = Floats({4, 2}, {-1, 4.1, 2, 5.1, -5.1, -1, 0, 0});
  for (const int64_t from_either_end : {0, 1}) {
    const auto chosen = TryRun(kChooseQuantization, {x},
                               ChooseQuantizationAttributes{1, -128, 127, 0.001, from_either_end}, {1, &random});
    ASSERT_TRUE(chosen.ok());
    EXPECT_TRUE(Near((*chosen)[0], Floats({4, 1}, {0.02, 0.02, 0.02, 0.001}), 1e-8));
    EXPECT_TRUE(Near((*chosen)[1], {DType::kI32, {4, 1}, {-78, -128, 127, from_either_end != 0 ? 127.0 : -128.0}}));
  }
}

// PyTorch's choose_qparams_per_token_asymmetric, quantize and dequantize leave no finite number in such a row either.
TEST(ChooseQuantization, TurnsOnlyARowThatIsNotFiniteIntoNan) {
  const HostTensor x = Floats({5, 2}, {NAN, 1, 1, INFINITY, -INFINITY, 1, 3e38, -3e38, -100, 155});
  const auto chosen = TryRun(kChooseQuantization, {x}, ChooseQuantizationAttributes{1, -128, 127, 0, 1});
  ASSERT_TRUE(chosen.ok());
  const HostTensor q = RunOne(kQuantize, {x, (*chosen)[0], (*chosen)[1]}, QuantizeAttributes{DType::kI8, -128, 127, 0});
  EXPECT_TRUE(Near(RunOne(kDequantize, {q, (*chosen)[0], (*chosen)[1]}, DequantizeAttributes{DType::kF32, 0, 0, 0, 0}),
                   Floats({5, 2}, {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, -100, 155})));
}

TEST(Dequantize, TakesAnyScale) {
  EXPECT_TRUE(Near(RunOne(kDequantize, {Counting({4}, DType::kI8), Floats({4}, {0, -1, INFINITY, NAN})},
                          DequantizeAttributes{DType::kF32, 0, 0, 0, 0}),
                   Floats({4}, {0, -2, INFINITY, NAN})));
}

}  // namespace
}  // namespace preheat::testing
