// The lowerings of neural network layers, on numbers small enough to work out by hand.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "tests/support/lowering.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

HostTensor F32(const Shape& shape, const std::vector<double>& values) { return {DType::kF32, shape, values}; }

std::string ErrorOf(std::string_view name, const std::vector<Given>& arguments) {
  return TryLower(name, arguments, {Type(DType::kF32, {1})}).error().message();
}

TEST(LayersTest, AddmmScalesBothTerms) {
  const HostTensor a = F32({2, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(Gives("aten::addmm.out", {F32({2}, {1, 2}), a, a, 1, 1}, {F32({2, 2}, {8, 12, 16, 24})}));
  EXPECT_TRUE(Gives("aten::addmm.out", {F32({2, 1}, {1, 2}), a, a, 1, 1}, {F32({2, 2}, {8, 11, 17, 24})}));
  EXPECT_TRUE(Gives("aten::addmm.out", {a, a, a, 0.5, Given::AtRunTime(2)}, {F32({2, 2}, {14.5, 21, 31.5, 46})}));
  EXPECT_TRUE(Gives("aten::addmm.out", {F32({}, {NAN}), a, a, 0, 1}, {F32({2, 2}, {7, 10, 15, 22})}));
}

TEST(LayersTest, APlainAddmmIsOneNode) {
  const HostTensor a = F32({2, 2}, {1, 2, 3, 4});
  const auto lowered = TryLower("aten::addmm.out", {F32({2}, {1, 2}), a, a, 1, 1}, {Type(DType::kF32, {2, 2})});
  ASSERT_TRUE(lowered.ok());
  EXPECT_THAT(lowered->kernels, ElementsAre("matmul"));
}

TEST(LayersTest, ProductsTakeVectors) {
  const HostTensor a = F32({2, 2}, {1, 2, 3, 4});
  const HostTensor v = F32({2}, {1, 10});
  EXPECT_TRUE(Gives("aten::linear.out", {v, a, v}, {F32({2}, {22, 53})}));
  EXPECT_TRUE(Gives("aten::addmv.out", {v, a, v, 1, 1}, {F32({2}, {22, 53})}));
  EXPECT_TRUE(Gives("aten::matmul.out", {v, a}, {F32({2}, {31, 42})}));
  EXPECT_TRUE(Gives("aten::dot.out", {v, v}, {F32({}, {101})}));
}

TEST(LayersTest, ComplexProductsGoByParts) {
  const auto complex = [](float real, float imaginary) {
    HostTensor number(Type(DType::kC64, {1, 1}));
    number.as<float>()[0] = real;
    number.as<float>()[1] = imaginary;
    return number;
  };
  const HostTensor y =
      LowerOne("aten::linear.out", {complex(1, 2), complex(3, 4), complex(100, 200)}, {Type(DType::kC64, {1, 1})});
  ASSERT_TRUE(y.present());
  EXPECT_EQ(y.as<float>()[0], 95);
  EXPECT_EQ(y.as<float>()[1], 210);
}

TEST(LayersTest, ConvolutionRepeatsOneItemLists) {
  const HostTensor x = F32({1, 2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  const auto arguments = [&](const Given& stride) -> std::vector<Given> {
    return {x, F32({1, 2, 1, 1}, {1, 10}), F32({1}, {100}), stride, Ints({1}), Ints({1}), false, Ints({0}), 1};
  };
  EXPECT_TRUE(Gives("aten::convolution.out", arguments(Ints({2})), {F32({1, 1, 2, 2}, {100, 100, 100, 184})}));
  EXPECT_THAT(ErrorOf("aten::convolution.out", arguments(Ints({1, 1, 1}))), HasSubstr("3 items for 2 spatial axes"));
}

TEST(LayersTest, TransposedConvolutionRegroupsItsWeight) {
  const HostTensor x = F32({1, 4, 1}, {1, 10, 100, 1000});
  const HostTensor weight = F32({4, 2, 1}, {1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_TRUE(Gives("aten::convolution.out",
                    {x, weight, kNoArgument, Ints({2}), Ints({0}), Ints({1}), true, Ints({1}), 2},
                    {F32({1, 4, 2}, {31, 0, 42, 0, 7500, 0, 8600, 0})}));
}

TEST(LayersTest, PoolsTakeUnbatchedInputs) {
  const HostTensor x = F32({1, 2, 4}, {1, 8, 3, 4, 5, 6, 7, 2});
  EXPECT_TRUE(Gives("aten::max_pool2d_with_indices.out", {x, Ints({2}), Ints({}), Ints({0}), Ints({1}), false},
                    {F32({1, 1, 2}, {8, 7}), {DType::kI64, {1, 1, 2}, {1, 6}}}));
  EXPECT_TRUE(
      Gives("aten::avg_pool2d.out", {x, Ints({2}), Ints({}), Ints({0}), false, true, 2}, {F32({1, 1, 2}, {10, 8})}));
  EXPECT_TRUE(Gives("aten::_adaptive_avg_pool3d.out", {F32({1, 2, 1, 2}, {1, 2, 3, 4}), Ints({1, 1, 2})},
                    {F32({1, 1, 1, 2}, {2, 3})}));
}

TEST(LayersTest, UpsampleTakesSizesOrScales) {
  const HostTensor x = F32({1, 1, 1, 2}, {0, 4});
  const HostTensor wider = F32({1, 1, 1, 4}, {0, 1, 3, 4});
  EXPECT_TRUE(Gives("aten::upsample_bilinear2d.vec_out", {x, kNoArgument, false, Given::List({1.0, 2.0})}, {wider}));
  EXPECT_TRUE(Gives("aten::upsample_bilinear2d.out", {x, Given::List({1, Given::AtRunTime(4)}), false}, {wider}));
  EXPECT_TRUE(
      Gives("aten::upsample_linear1d.out", {F32({1, 1, 2}, {0, 4}), Ints({3}), true}, {F32({1, 1, 3}, {0, 2, 4})}));
  EXPECT_TRUE(Gives("aten::upsample_trilinear3d.out", {F32({1, 1, 2, 1, 2}, {0, 2, 4, 6}), Ints({3, 1, 3}), true},
                    {F32({1, 1, 3, 1, 3}, {0, 1, 2, 2, 3, 4, 4, 5, 6})}));
}

TEST(LayersTest, NearestUpsampleOfALineFollowsItsScale) {
  EXPECT_TRUE(
      Gives("aten::upsample_nearest1d.out", {F32({1, 1, 3}, {1, 2, 3}), Ints({3}), 1.25}, {F32({1, 1, 3}, {1, 1, 2})}));
}

TEST(LayersTest, GridSamplerReadsAVolume) {
  const HostTensor x = F32({1, 1, 2, 2, 2}, {0, 1, 2, 3, 4, 5, 6, 7});
  EXPECT_TRUE(Gives("aten::grid_sampler_3d.out", {x, F32({1, 1, 1, 1, 3}, {1, -1, 0}), 0, 0, true},
                    {F32({1, 1, 1, 1, 1}, {3})}));
}

TEST(LayersTest, SoftmaxTakesRankZero) {
  EXPECT_TRUE(Gives("aten::_softmax.out", {F32({}, {5}), -1, false}, {F32({}, {1})}));
  EXPECT_TRUE(Gives("aten::_log_softmax.out", {F32({}, {5}), 0, false}, {F32({}, {0})}));
}

TEST(LayersTest, NormsGiveTheirStatistics) {
  const HostTensor x = F32({1, 2, 2}, {1, 5, 10, 18});
  const HostTensor weight = F32({2}, {2, 3});
  EXPECT_TRUE(Gives("aten::native_layer_norm.out", {x, Ints({2}), weight, kNoArgument, 0.0},
                    {F32({1, 2, 2}, {-2, 3, -2, 3}), F32({1, 2, 1}, {3, 14}), F32({1, 2, 1}, {0.5, 0.25})}));
  EXPECT_TRUE(Gives("aten::native_group_norm.out", {x, weight, weight, 1, 2, 2, 2, 0.0},
                    {F32({1, 2, 2}, {0, 4, 0, 6}), F32({1, 2}, {3, 14}), F32({1, 2}, {0.5, 0.25})}));
  EXPECT_TRUE(Gives("aten::rms_norm.out", {F32({2}, {1, 7}), Ints({2}), weight}, {F32({2}, {0.4, 4.2})}, 1e-6));
}

TEST(LayersTest, InferenceBatchNormIsAScaleAndAShift) {
  const std::vector<Given> arguments = {
      F32({1, 2, 1}, {5, 10}), F32({2}, {2, 8}), F32({2}, {1, 0}), F32({2}, {1, 2}), F32({2}, {3, 15}), 0.1, 1.0};
  const char* name = "aten::_native_batch_norm_legit_no_training.out";
  EXPECT_TRUE(Gives(name, arguments, {F32({1, 2, 1}, {5, 16}), F32({0}, {}), F32({0}, {})}));
  const auto lowered =
      TryLower(name, arguments, {Type(DType::kF32, {1, 2, 1}), Type(DType::kF32, {0}), Type(DType::kF32, {0})});
  ASSERT_TRUE(lowered.ok());
  EXPECT_THAT(lowered->kernels, Not(Contains("normalize")));
}

TEST(LayersTest, TrainingBatchNormUpdatesItsRunningStatistics) {
  const HostTensor one = F32({1}, {1});
  const auto lowered = TryLower("aten::_native_batch_norm_legit.out",
                                {F32({2, 1}, {1, 5}), kNoArgument, kNoArgument, one, one, true, 0.25, 0.0},
                                {Type(DType::kF32, {2, 1}), Type(DType::kF32, {1}), Type(DType::kF32, {1})});
  ASSERT_TRUE(lowered.ok()) << lowered.error().message();
  EXPECT_TRUE(Near(lowered->results[0], F32({2, 1}, {-1, 1})));
  EXPECT_TRUE(Near(lowered->results[3], F32({1}, {0.75 + 0.25 * 3})));
  EXPECT_TRUE(Near(lowered->results[4], F32({1}, {0.75 + 0.25 * 8})));
}

TEST(LayersTest, AttentionTakesABoolMaskAndTheDefaultScale) {
  const double half_log_3 = std::log(3.0) / 2;
  const HostTensor q = F32({2, 4}, {1, 1, 1, 1, 1, 1, 1, 1});
  const HostTensor k = F32({2, 4}, {0, 0, 0, 0, half_log_3, half_log_3, half_log_3, half_log_3});
  const HostTensor mask(DType::kBool, {2, 2}, {1, 1, 0, 0});
  EXPECT_TRUE(Gives("aten::scaled_dot_product_attention.out", {q, k, F32({2, 1}, {4, 8}), mask, 0.0, false},
                    {F32({2, 1}, {7, 0})}, 1e-6));
}

// With keys of zero, a query averages the values that it sees.
HostTensor Tokens(const std::vector<double>& values) {
  return F32({1, static_cast<int64_t>(values.size()), 1, 1}, values);
}

TEST(LayersTest, CachedAttentionReadsOnlyTheFilledPart) {
  const auto arguments = [](const Given& mask, bool causal) -> std::vector<Given> {
    return {Tokens({1, 1}), Tokens({0, 0, 0, 0}), Tokens({2, 4, 9, 21}), Given::AtRunTime(1), mask, 0.0, causal};
  };
  EXPECT_TRUE(Gives("llama::custom_sdpa.out", arguments(kNoArgument, true), {Tokens({3, 5})}, 1e-6));
  EXPECT_TRUE(Gives("llama::custom_sdpa.out", arguments(kNoArgument, false), {Tokens({5, 5})}, 1e-6));
  EXPECT_TRUE(Gives("llama::custom_sdpa.out", arguments(F32({2, 4}, {0, 0, 0, 0, -INFINITY, -INFINITY, 0, 0}), false),
                    {Tokens({9, 15})}, 1e-6));
}

TEST(LayersTest, FusedAttentionWritesBothCachesFirst) {
  const auto lowered = TryLower("llama::sdpa_with_kv_cache.out",
                                {Tokens({0}), Tokens({7}), Tokens({4}), Tokens({1, NAN, NAN}), Tokens({2, NAN, NAN}),
                                 Given::AtRunTime(1), 1, kNoArgument, 0.0, true},
                                {Type(DType::kF32, {1, 1, 1, 1})});
  ASSERT_TRUE(lowered.ok()) << lowered.error().message();
  EXPECT_TRUE(Near(lowered->results[0], Tokens({3})));
  EXPECT_TRUE(Near(lowered->results[1], Tokens({1, 7, NAN})));
  EXPECT_TRUE(Near(lowered->results[2], Tokens({2, 4, NAN})));
}

TEST(LayersTest, IndicesPlaceEachTokenInTheCache) {
  const auto lowered = TryLower("llama::update_cache_with_indices.out",
                                {Tokens({7, 8}), Tokens({1, 2, 3}), 0, HostTensor(DType::kI64, {1, 2}, {2, 0})},
                                {Type(DType::kF32, {1})});
  ASSERT_TRUE(lowered.ok()) << lowered.error().message();
  EXPECT_TRUE(Near(lowered->results[1], Tokens({8, 2, 7})));
}

TEST(LayersTest, QuantizedAttentionScalesEachRow) {
  const auto bytes = [](double first, double second) { return HostTensor(DType::kI8, {1, 2, 1, 1}, {first, second}); };
  const HostTensor zeros = bytes(0, 0);
  const HostTensor ones = Tokens({1, 1});
  EXPECT_TRUE(Gives("llama::custom_quantized_sdpa.out",
                    {zeros, zeros, bytes(5, 9), 0, kNoArgument, 0.0, true, kNoArgument, zeros, ones, zeros, ones,
                     bytes(1, -1), Tokens({0.5, 2}), false},
                    {Tokens({2, 11})}));
}

TEST(LayersTest, APositionOutsideTheCacheIsAnError) {
  const HostTensor cache = Tokens({0, 0, 0});
  for (const int position : {2, -1}) {
    const Given start = Given::AtRunTime(position);
    EXPECT_THAT(ErrorOf("llama::update_cache.out", {Tokens({1, 1}), cache, start}), HasSubstr("out of range"));
    const auto lowered =
        TryLower("llama::custom_sdpa.out", {Tokens({1, 1}), cache, cache, start, kNoArgument, 0.0, true},
                 {Type(DType::kF32, {1, 2, 1, 1})});
    EXPECT_THAT(lowered.error().message(), HasSubstr("out of range"));
  }
}

TEST(LayersTest, DeltaRuleTakesOneDecayForEachToken) {
  const HostTensor ones = F32({1, 1, 1, 2}, {1, 1});
  const HostTensor half = F32({1, 1, 1}, {0.5});
  EXPECT_TRUE(Gives("llama::gated_delta_rule.out", {ones, ones, Tokens({7}), half, half, F32({1, 1, 2, 1}, {2, 4})},
                    {Tokens({7}), F32({1, 1, 2, 1}, {3, 4})}));
}

TEST(LayersTest, HadamardTransformIsOrthogonal) {
  const char* name = "llama::fast_hadamard_transform.out";
  EXPECT_TRUE(
      Near(LowerOne(name, {F32({4}, {1, 2, 4, 8})}, {Type(DType::kF32, {4})}), F32({4}, {7.5, -2.5, -4.5, 1.5})));
  std::mt19937 random(1);
  const HostTensor x = HostTensor::Random(DType::kF64, {2, 28 * 64}, random);
  const auto energy = [](const std::vector<double>& v) {
    return std::inner_product(v.begin(), v.end(), v.begin(), 0.0);
  };
  EXPECT_NEAR(energy(LowerOne(name, {x}, {TensorType::Of(x)}).Values()), 28 * energy(x.Values()), 1e-8);
  EXPECT_THAT(ErrorOf(name, {F32({3}, {1, 2, 3})}), HasSubstr("length of 2^n"));
}

TEST(LayersTest, TilesComeInReadingOrder) {
  EXPECT_TRUE(Gives("preprocess::tile_crop.out", {F32({1, 2, 4}, {1, 2, 3, 4, 5, 6, 7, 8}), 2},
                    {F32({2, 1, 2, 2}, {1, 2, 5, 6, 3, 4, 7, 8})}));
}

}  // namespace
}  // namespace preheat::testing
