#include "tests/support/lowering.h"
#include "tests/support/positions.h"

namespace preheat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int kInt8 = 1;  // As a ScalarType.

std::string Named(const char* name) { return std::string("quantized_decomposed::") + name; }
HostTensor Int8(const Shape& shape, const std::vector<double>& values) { return {DType::kI8, shape, values}; }
HostTensor Doubles(const Shape& shape, const std::vector<double>& values) { return {DType::kF64, shape, values}; }

TEST(QuantizedOperators, ConvertPerTensorChannelAndToken) {
  const HostTensor x = Floats({2, 2}, {1, -2, 3, 4});
  const auto both_ways = [&](const std::string& form, std::vector<Given> arguments, const std::vector<double>& levels) {
    arguments.insert(arguments.end(), {-128, 127, kInt8});
    arguments.insert(arguments.begin(), x);
    EXPECT_TRUE(Gives(Named("quantize_") + form, arguments, {Int8({2, 2}, levels)}));
    arguments[0] = Int8({2, 2}, levels);
    EXPECT_TRUE(Gives(Named("dequantize_") + form, arguments, {x}));
  };
  both_ways("per_tensor.out", {0.5, 3}, {5, -1, 9, 11});
  both_ways("per_tensor.Tensor_out", {Doubles({1}, {0.5}), Longs({1}, {3})}, {5, -1, 9, 11});
  both_ways("per_channel.out", {Doubles({2}, {0.5, 2}), Longs({2}, {0, 1}), -1}, {2, 0, 6, 3});
  both_ways("per_token.out", {Doubles({2, 1}, {0.5, 1}), Longs({2, 1}, {0, 1})}, {2, -4, 4, 5});
}

TEST(QuantizedOperators, ChooseParameters) {
  const HostTensor x = Floats({2, 2}, {-1, 4.1, 0, 2.55});
  EXPECT_TRUE(
      Gives(Named("choose_qparams.Tensor_out"), {x, 0, 255, 1e-5, 0}, {Doubles({1}, {0.02}), Longs({1}, {50})}, 1e-8));
  EXPECT_TRUE(Gives(Named("choose_qparams_per_token_asymmetric.out"), {x, kInt8},
                    {Doubles({2, 1}, {0.02, 0.01}), Longs({2, 1}, {-78, -128})}, 1e-8));
}

TEST(QuantizedOperators, AddRequantizes) {
  EXPECT_TRUE(Gives(Named("add.out"),
                    {Int8({2}, {3, 100}), 0.5, 1, -128, 127, Int8({1}, {2}), 2.0, 0, -128, 127, 0.25, -10, -128, 127},
                    {Int8({2}, {10, 127})}));
}

TEST(QuantizedOperators, EmbeddingsDequantizeOnlyTheRowsAskedFor) {
  const HostTensor bytes(DType::kU8, {2, 2}, {0, 0, 0x9F, 0x1B});
  const HostTensor scales = Floats({2, 2}, {1, 1, 2, 0.5});
  const auto second_row = [&](const char* name, const HostTensor& zero_points, const std::vector<double>& row) {
    const HostTensor expected = Floats({1, static_cast<int64_t>(row.size())}, row);
    const auto lowered =
        TryLower(Named(name), {bytes, scales, zero_points, 0, 0, Longs({1}, {1})}, {TensorType::Of(expected)});
    ASSERT_TRUE(lowered.ok()) << Refusal(lowered);
    EXPECT_TRUE(Near(lowered->results[0], expected));
    EXPECT_EQ(lowered->kernels.back(), "dequantize");
  };
  second_row("embedding_byte.out", Floats({2, 2}, {0, 0, 150, 7}), {18, 10});
  second_row("embedding_4bit.out", {}, {2, 14, -3.5, 1.5});
  second_row("embedding_2bit.dtype_out", {}, {2, 2, -2, 0, 0.5, 0, -0.5, -1});
}

TEST(QuantizedOperators, MixedProductsScaleTheRowsOfTheWeights) {
  const std::vector<Given> arguments = {Floats({1, 2}, {1, 10}), Counting({2, 2}, DType::kI8), Floats({2}, {2, 0.5}),
                                        kNoArgument};
  EXPECT_THAT(LowerOne(Named("mixed_mm.out"), arguments, {Type(DType::kF32, {1, 2})}).Values(), ElementsAre(17, 24));
  EXPECT_THAT(LowerOne(Named("mixed_linear.out"), arguments, {Type(DType::kF32, {1, 2})}).Values(),
              ElementsAre(42, 21.5));
}

TEST(QuantizedOperators, DequantizeTakesAnyScale) {
  const HostTensor q = Counting({3}, DType::kI8);
  const std::vector<TensorType> row = {Type(DType::kF32, {3})};
  EXPECT_THAT(LowerOne(Named("dequantize_per_tensor.out"), {q, -0.5, 0, -128, 127, kInt8}, row).Values(),
              ElementsAre(-0.5, -1, -1.5));
  EXPECT_THAT(LowerOne(Named("dequantize_per_tensor.out"), {q, 0.0, 0, -128, 127, kInt8}, row).Values(),
              ElementsAre(0, 0, 0));
}

TEST(QuantizedOperators, RefuseBadScalesAndGroups) {
  const std::vector<TensorType> row = {Type(DType::kF32, {1, 3})};
  const HostTensor q = Counting({1, 3}, DType::kI8);
  EXPECT_THAT(Refusal(TryLower(Named("quantize_per_tensor.out"), {Counting({1, 3}), -0.5, 0, -128, 127, kInt8},
                               {Type(DType::kI8, {1, 3})})),
              HasSubstr("positive and finite, not -0.5"));
  EXPECT_THAT(
      Refusal(TryLower(Named("embedding_byte.out"), {q, Counting({1, 2}), kNoArgument, 0, 0, Longs({1}, {0})}, row)),
      HasSubstr("rows of 3 do not divide into 2 groups"));
}

}  // namespace
}  // namespace preheat::testing
