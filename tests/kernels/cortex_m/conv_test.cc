// The convs for Cortex-M against the portable ones.
#include <gmock/gmock.h>

#include "kernels/cortex_m/float_conv.h"
#include "kernels/cortex_m/int8_conv.h"
#include "kernels/cortex_m/pack.h"
#include "kernels/portable/quantized_conv.h"
#include "tests/kernels/cpu/random_convs.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;

cortex::ConvShape ShapeOf(const Conv& conv) {
  const Shape& weight = conv.weight;
  return {{conv.attributes.window, {weight[1], weight.size() == 4 ? weight[2] : 1}},
          conv.attributes.groups,
          weight.back(),
          weight[0]};
}

Conv PlanarConv(Dice& dice, bool depthwise) {
  const int64_t groups = depthwise ? dice.Between(1, 13) : dice.OneIn(3) ? dice.Between(2, 3) : 1;
  const int64_t channels = depthwise ? 1 : dice.Between(1, 11);
  const int64_t filters = depthwise ? 1 : dice.Between(1, 9);
  if (dice.OneIn(4)) {
    const Shape x = {dice.Between(1, 3), dice.Between(1, 3), dice.Between(1, 6), groups * channels};
    Conv pointwise = SquareConv(x, groups * filters, 1, 0, groups);
    pointwise.attributes.window.stride[1] = dice.Between(1, 2);
    return pointwise;
  }
  for (;;) {
    Conv conv = RandomConv(dice, groups, channels, filters, false);
    if (conv.x.size() <= 4) return conv;
  }
}

struct Int8Problem {
  Int8Problem(Dice& dice, const Conv& conv)
      : shape(ShapeOf(conv)),
        attributes{conv.attributes, dice.Between(-128, 127), {dice.Between(-128, 127), -128, 127}} {
    if (dice.OneIn(2)) attributes.result = {dice.Between(-20, 20), dice.Between(-128, -30), dice.Between(30, 127)};
    const auto numbers = [&](const Shape& sizes) {
      return HostTensor::Random(DType::kI8, sizes, dice.engine, -129, 128);
    };
    // Most results lie within their range, unless the multipliers are huge.
    const double typical = dice.OneIn(10) ? 100 : 0.005 / std::sqrt(shape.k());
    x = numbers(conv.x);
    filters = {numbers(conv.weight), HostTensor::Random(DType::kI32, {shape.filters}, dice.engine, -9000, 9000),
               HostTensor::Random(DType::kF32, {shape.filters}, dice.engine, typical / 2, typical * 2)};
  }

  CortexInt8ConvAttributes Attributes() const {
    return {shape, attributes.input_zero_point, attributes.result, long_sums, tile_rows};
  }

  // Takes multipliers that fit. A near tie could round the other way, but these seeds have none.
  void ExpectAsPortableInFixedPoint(Dice& dice, const Kernel& kernel, const CortexPackAttributes& packing) {
    filters[2] = HostTensor::Random(DType::kF32, {shape.filters}, dice.engine, 1e-4, 0.01 / std::sqrt(shape.k()));
    ExpectAsPortable(dice, kernel, packing);
  }

  void ExpectAsPortable(Dice& dice, const Kernel& kernel, const CortexPackAttributes& packing) const {
    const HostTensor expected = RunOne(kQuantizedConv, {x, filters[0], filters[1], filters[2]}, attributes);
    const HostTensor packed = RunOne(kCortexPack, filters, packing, {1, &dice.engine});
    EXPECT_TRUE(Near(RunOne(kernel, {x, packed}, Attributes()), expected));
    EXPECT_TRUE(Near(RunOne(kernel, {x, packed}, Attributes(), {1, &dice.engine}), expected));
  }

  cortex::ConvShape shape;
  QuantizedConvAttributes attributes;
  int64_t long_sums = 0;
  int64_t tile_rows = 0;
  HostTensor x;
  std::vector<HostTensor> filters;
};

TEST(CortexConvTest, Int8ProductsEqualPortable) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Int8Problem problem(dice, PlanarConv(dice, false));
    problem.long_sums = dice.OneIn(4) ? 1 : 0;
    problem.tile_rows = dice.Between(0, 6);
    const int64_t zero_point = problem.attributes.input_zero_point;
    problem.ExpectAsPortable(dice, kCortexInt8ConvSimd32, {cortex::kSimd32Panel, problem.shape.groups, zero_point});
    problem.ExpectAsPortable(dice, kCortexInt8ConvScalar, {cortex::kScalarPanel, problem.shape.groups, zero_point});
    problem.ExpectAsPortable(dice, kCortexInt8ConvHelium, {cortex::kHeliumPanel, problem.shape.groups, zero_point});
    problem.ExpectAsPortableInFixedPoint(
        dice, kCortexInt8ConvPaired,
        {cortex::kPairedPanel, problem.shape.groups, zero_point, cortex::PanelFormat::kPaired});
  }
}

TEST(CortexConvTest, Int8DepthwiseEqualsPortable) {
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Int8Problem problem(dice, PlanarConv(dice, true));
    problem.ExpectAsPortable(dice, kCortexInt8Depthwise, {cortex::kWidePanel, 1, 0});
    problem.ExpectAsPortable(dice, kCortexInt8DepthwiseHelium, {cortex::kWidePanel, 1, 0});
    problem.ExpectAsPortable(dice, kCortexInt8DepthwiseHelium8, {cortex::kEightLanePanel, 1, 0});
    const CortexPackAttributes nine_taps{cortex::kNineTapPanel, 1, problem.attributes.input_zero_point};
    if (problem.shape.k() <= 9) {
      problem.ExpectAsPortable(dice, kCortexInt8NineTaps, nine_taps);
    } else {
      const HostTensor packed = RunOne(kCortexPack, problem.filters, nine_taps);
      EXPECT_FALSE(TryRun(kCortexInt8NineTaps, {problem.x, packed}, problem.Attributes()).ok());
    }
    problem.ExpectAsPortableInFixedPoint(dice, kCortexInt8DepthwiseSimd32,
                                         {cortex::kWidePanel, 1, 0, cortex::PanelFormat::kFixedPoint});
  }
}

TEST(CortexConvTest, FixedPointKeepsAHugeBiasWithATinyMultiplier) {
  Dice dice(1);
  Int8Problem problem(dice, SquareConv({1, 6, 6, 8}, 2, 3, 1));
  problem.attributes.result = {0, -128, 127};
  problem.filters[1] = HostTensor(DType::kI32, {2}, {1e9, -9e8});
  problem.filters[2] = HostTensor(DType::kF32, {2}, {9.045e-8, 1.00611e-7});  // The biases give 90.45 and -90.55.
  problem.ExpectAsPortable(
      dice, kCortexInt8ConvPaired,
      {cortex::kPairedPanel, 1, problem.attributes.input_zero_point, cortex::PanelFormat::kPaired});
}

TEST(CortexConvTest, FloatConvsMatchPortable) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const bool depthwise = seed % 3 == 0;
    Conv conv = PlanarConv(dice, depthwise);
    conv.attributes.activation = dice.Activation();
    const HostTensor clean = dice.Tensor(DType::kF32, conv.x);
    const HostTensor x = dice.OneIn(4) ? dice.Spoiled(clean) : clean;
    const HostTensor weight = dice.Tensor(DType::kF32, conv.weight);
    const HostTensor bias = dice.OneIn(3) ? HostTensor() : dice.Tensor(DType::kF32, {conv.weight[0]});
    const bool nine_taps = depthwise && ShapeOf(conv).k() <= 9 && seed % 2 == 0;
    const CortexPackAttributes packing{nine_taps ? cortex::kNineTapPanel : cortex::kWidePanel,
                                       depthwise ? 1 : conv.attributes.groups, 0};
    const Kernel& kernel = nine_taps ? kCortexNineTaps : depthwise ? kCortexDepthwise : kCortexConv;
    const HostTensor packed = RunOne(kCortexPack, {weight, bias}, packing, {1, &dice.engine});
    const HostTensor actual =
        RunOne(kernel, {x, packed}, CortexConvAttributes{ShapeOf(conv), conv.attributes.activation},
               {1, dice.OneIn(2) ? &dice.engine : nullptr});
    EXPECT_TRUE(Near(actual, RunOne(kConv, {x, weight, bias}, conv.attributes), ToleranceOf(DType::kF32)));
  }
}

TEST(CortexConvTest, PadsWeightsOnlyToAPanel) {
  Dice dice(1);
  const Int8Problem problem(dice, SquareConv({1, 4, 4, 3}, 7, 3, 1));
  // Four panels, each of two filters with 27 weights padded to 28, a bias and a multiplier.
  EXPECT_EQ(RunOne(kCortexPack, problem.filters, CortexPackAttributes{cortex::kSimd32Panel, 1, 0}).ExtentBytes(),
            4 * 2 * (28 + 4 + 4));
}

TEST(CortexConvTest, RefusesWhatWouldBeUnsafe) {
  Dice dice(1);
  Int8Problem problem(dice, SquareConv({1, 4, 4, 8}, 8, 3, 1));
  const CortexPackAttributes packing{cortex::kSimd32Panel, 1, 0};
  const HostTensor packed = RunOne(kCortexPack, problem.filters, packing);
  const auto error_after = [&](const auto& edit, const Kernel& kernel = kCortexInt8ConvSimd32) {
    CortexInt8ConvAttributes attributes = problem.Attributes();
    edit(attributes);
    return TryRun(kernel, {problem.x, packed}, attributes).error().message();
  };
  EXPECT_EQ(error_after([](auto&) {}), "");
  EXPECT_THAT(error_after([](auto&) {}, kCortexInt8Depthwise), HasSubstr("not a conv"));
  EXPECT_THAT(error_after([](auto& a) { a.shape.filters = 800; }), HasSubstr("packed weights"));
  EXPECT_THAT(error_after([](auto& a) { a.shape.channels = 9; }), HasSubstr("8 channels"));
  EXPECT_THAT(error_after([](auto& a) { a.shape.groups = 0; }), HasSubstr("not a conv"));
  EXPECT_THAT(error_after([](auto& a) { a.shape.taps[0] = a.shape.taps[1] = -3; }), HasSubstr("invalid"));
  EXPECT_THAT(error_after([](auto& a) { a.shape.taps[0] = 7; }), HasSubstr("too small for a window of 7"));
  EXPECT_THAT(error_after([](auto& a) { a.shape.window.stride[1] = int64_t{1} << 32; }), HasSubstr("32 bits"));
  EXPECT_THAT(error_after([](auto& a) { a.shape.window.pad_before[0] = int64_t{1} << 31; }), HasSubstr("32 bits"));
  EXPECT_THAT(error_after([](auto& a) { a.input_zero_point = 128; }), HasSubstr("not an int8"));
  EXPECT_THAT(error_after([](auto& a) { a.result.min = 200; }), HasSubstr("not a range"));
  EXPECT_THAT(error_after([](auto& a) { a.tile_rows = 17; }), HasSubstr("17 rows"));

  EXPECT_FALSE(
      TryRun(kCortexPack, problem.filters, CortexPackAttributes{{4, 1}, 1, 0, cortex::PanelFormat::kPaired}).ok());
  EXPECT_FALSE(TryRun(kCortexPack, problem.filters, CortexPackAttributes{{0, 4}, 1, 0}).ok());
  EXPECT_FALSE(TryRun(kCortexPack, problem.filters, CortexPackAttributes{cortex::kSimd32Panel, 3, 0}).ok());
  problem.filters[2] = HostTensor(DType::kF32, {8}, std::vector<double>(8, std::nan("")));
  EXPECT_FALSE(TryRun(kCortexPack, problem.filters, packing).ok());
}

}  // namespace
}  // namespace preheat::testing
