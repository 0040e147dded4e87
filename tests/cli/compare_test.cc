#include "cli/compare.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "tests/cli/values.h"

namespace preheat::cli {
namespace {

bool Agree(const Value& expected, const Value& actual, Precision precision = {}) {
  return !Difference(expected, actual, precision);
}

TEST(Difference, NamesTheWorstElement) {
  EXPECT_EQ(Difference(TensorOf<float>(PREHEAT_F32, {2, 3}, {1, 2, 3, 4, 5, 6}),
                       TensorOf<float>(PREHEAT_F32, {2, 3}, {1, 2.5, 3, 4, 5, 9}), {}),
            "2 of 6 numbers differ, most at [1,2]: expected 6, got 9");
}

TEST(Difference, FollowsTheScaleOfTheTensor) {
  for (const float scale : {1e-20F, 1.0F, 1e20F}) {
    const Value expected = Floats({scale, -scale, 0});
    EXPECT_TRUE(Agree(expected, Floats({scale * 1.00001F, -scale, scale * 1e-6F})));
    EXPECT_FALSE(Agree(expected, Floats({scale * 1.001F, -scale, 0})));
    EXPECT_FALSE(Agree(expected, Floats({scale, -scale, scale * 1e-3F})));
  }
}

TEST(Difference, AHugeElementExcusesNoOther) {
  EXPECT_FALSE(Agree(Floats({-3e38F, -3e38F, 1, 2}), Floats({-3e38F, -3e38F, 1, 3})));
}

TEST(Difference, FollowsTheCoarsestTypeOnTheWay) {
  Precision half;
  half.Include(PREHEAT_F16);
  half.Include(PREHEAT_F64);
  EXPECT_TRUE(Agree(Floats({1}), Floats({1.005F}), half));
  EXPECT_FALSE(Agree(Floats({1}), Floats({1.1F}), half));
  EXPECT_FALSE(Agree(TensorOf<double>(PREHEAT_F64, {}, {1}), TensorOf<double>(PREHEAT_F64, {}, {1 + 1e-7})));
}

TEST(Difference, NonFiniteNumbersMustMatch) {
  EXPECT_TRUE(Agree(Floats({NAN, INFINITY, 0.0F}), Floats({-NAN, INFINITY, -0.0F})));
  EXPECT_FALSE(Agree(Floats({1}), Floats({NAN})));
  EXPECT_FALSE(Agree(Floats({NAN}), Floats({1})));
  EXPECT_FALSE(Agree(Floats({INFINITY}), Floats({3e38F})));
  EXPECT_FALSE(Agree(Floats({INFINITY}), Floats({-INFINITY})));
}

TEST(Difference, IntegersAreExactEvenBeyondADouble) {
  constexpr int64_t kLarge = int64_t{1} << 60;
  EXPECT_FALSE(Agree(TensorOf<int64_t>(PREHEAT_I64, {}, {kLarge}), TensorOf<int64_t>(PREHEAT_I64, {}, {kLarge + 1})));
}

TEST(Difference, OnlyQuantizedBytesMayBeAStepApart) {
  Precision quantized;
  quantized.IncludeQuantization();
  const auto byte = [](preheat_dtype dtype, uint8_t element) { return TensorOf<uint8_t>(dtype, {}, {element}); };
  EXPECT_TRUE(Agree(byte(PREHEAT_I8, 3), byte(PREHEAT_I8, 4), quantized));
  EXPECT_FALSE(Agree(byte(PREHEAT_I8, 3), byte(PREHEAT_I8, 5), quantized));
  EXPECT_FALSE(Agree(byte(PREHEAT_I8, 3), byte(PREHEAT_I8, 4)));
  EXPECT_FALSE(Agree(byte(PREHEAT_BOOL, 0), byte(PREHEAT_BOOL, 1), quantized));
}

TEST(Difference, DequantizedFloatsMayBeAStepApart) {
  Precision quantized;
  quantized.IncludeQuantization();
  const Value expected = Floats({0, 0, 0, 0, 0.25F, 0.25F, 0.75F});
  EXPECT_TRUE(Agree(expected, Floats({0.25F, 0, 0, 0, 0.25F, 0.25F, 0.75F}), quantized));
  EXPECT_FALSE(Agree(expected, Floats({0.5F, 0, 0, 0, 0.25F, 0.25F, 0.75F}), quantized));
  EXPECT_FALSE(Agree(expected, Floats({0.25F, 0, 0, 0, 0.25F, 0.25F, 0.75F})));
  EXPECT_FALSE(Agree(Floats({0, 0.25F, 0.75F}), Floats({0.25F, 0.25F, 0.75F}), quantized)) << "no value recurs";
}

TEST(Difference, NamesTypesAndScalars) {
  EXPECT_EQ(Difference(Floats({1}), Floats({1, 2}), {}), "expected f32[1], got f32[2]");
  Value three, four;
  three.kind = four.kind = PREHEAT_INTEGER;
  three.integer = 3;
  four.integer = 4;
  EXPECT_EQ(Difference(std::vector{three, three}, std::vector{three, four}, {}), "output 1: expected 3, got 4");
}

}  // namespace
}  // namespace preheat::cli
