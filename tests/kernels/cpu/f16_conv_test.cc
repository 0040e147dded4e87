// The convs that compute in f16, against the portable conv in f64. On x86 their arithmetic is emulated.
#include <cfenv>

#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/conv/winograd_conv.h"
#include "kernels/cpu/elementwise/activation.h"
#include "kernels/cpu/gemm/pack_halves.h"
#include "tests/kernels/cpu/random_convs.h"

namespace preheat::testing {
namespace {

class F16ConvTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(SettleCpuFeatures().ok());
    if (BestGemm(HostCpuFeatures(), GemmType::kF16) == nullptr) GTEST_SKIP() << "this CPU has no f16 arithmetic";
    tile_ = FloatTile::Of(BestDirectGemm(HostCpuFeatures(), GemmType::kF16).key);
  }

  PackedConvAttributes Describe(const Conv& conv) const {
    PackedConvAttributes attributes{tile_, {}, conv.attributes};
    std::copy(conv.weight.begin(), conv.weight.end(), attributes.weight_sizes);
    return attributes;
  }

  static void AddActivation(Dice& dice, Conv& conv) {
    constexpr UnaryAttributes kChoices[] = {{},
                                            {UnaryOp::kClamp, -0.5, 1e9},
                                            {UnaryOp::kHardSwish, 0, 0},
                                            {UnaryOp::kLeakyRelu, 0.25, 0},
                                            {UnaryOp::kSilu, 0, 0}};
    conv.attributes.activation = kChoices[dice.Between(0, std::size(kChoices) - 1)];
  }

  // Expects the error to have at most this share of the mean square of the sums before the activation.
  template <typename PackAttributes, typename Attributes>
  static void ExpectNoiseBelow(double decibels, Dice& dice, const Conv& conv, const Kernel& pack,
                               const PackAttributes& packing, const Kernel& kernel, const Attributes& attributes) {
    std::vector<HostTensor> operands = {dice.Tensor(DType::kF16, conv.x), dice.Tensor(DType::kF16, conv.weight),
                                        dice.Tensor(DType::kF16, {conv.weight[0]})};
    const Shape result = RunOne(kConv, operands, conv.attributes).sizes_vector();
    operands.push_back(dice.OneIn(2) ? HostTensor()
                                     : dice.Tensor(DType::kF16, dice.OneIn(2) ? result : Shape{result.back()}));
    const HostTensor panels = RunOne(kPackHalves, {RunOne(pack, {operands[1], operands[2]}, packing)},
                                     PackHalvesAttributes{DType::kF16, 0, 0});
    const std::vector<HostTensor> packed = {
        operands[0].Scrambled(dice.engine, operands[0].rank - 1), panels, {}, operands[3]};
    std::feclearexcept(FE_OVERFLOW);
    const HostTensor alone = RunOne(kernel, packed, attributes);
    EXPECT_EQ(std::fetestexcept(FE_OVERFLOW), 0) << "a harmless overflow would make the call run again in f32";
    EXPECT_TRUE(Near(RunOne(kernel, packed, attributes, {3}), alone));

    for (HostTensor& operand : operands) {
      if (operand.present()) operand = HostTensor(DType::kF64, operand.sizes_vector(), operand.Values());
    }
    ConvAttributes linear = conv.attributes;
    linear.activation = {};
    const std::vector<double> sums = RunOne(kConv, operands, linear).Values();
    const std::vector<double> exact = RunOne(kConv, operands, conv.attributes).Values();
    const std::vector<double> actual = alone.Values();
    ASSERT_EQ(actual.size(), exact.size());
    double signal = 0;
    double noise = 0;
    for (size_t i = 0; i < exact.size(); ++i) {
      signal += sums[i] * sums[i];
      noise += (actual[i] - exact[i]) * (actual[i] - exact[i]);
    }
    EXPECT_LE(noise, signal * std::pow(10, decibels / 10));
  }

  void ExpectGeneral(double decibels, Dice& dice, const Conv& conv) const {
    ExpectNoiseBelow(decibels, dice, conv, kPackConv, PackConvAttributes::For(conv.attributes, tile_.nr), kF16Conv,
                     Describe(conv));
  }

  FloatTile tile_ = {};
};

TEST_F(F16ConvTest, MatchesOnRandomWindows) {
  for (int seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t groups = dice.OneIn(3) ? 2 : 1;
    const int64_t channels = dice.Between(0, 19);
    Conv conv = RandomConv(dice, groups, channels, dice.Between(1, 36), seed % 2 == 1);
    AddActivation(dice, conv);
    ExpectGeneral(-55, dice, conv);
  }
}

// Adding 4,608 terms one after another in f16 would leave noise of -40 dB.
TEST_F(F16ConvTest, ALongSumIsAddedInChunks) {
  Dice dice(1);
  ExpectGeneral(-52, dice, SquareConv({1, 4, 5, 512}, 20, 3, 0));
  ExpectGeneral(-52, dice, SquareConv({1, 1, 7, 4608}, 20, 1, 0));
}

TEST_F(F16ConvTest, DepthwiseMatches) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t groups = dice.Between(1, 43);
    Conv conv = RandomConv(dice, groups, 1, dice.OneIn(4) ? 2 : 1, seed % 4 == 3);
    AddActivation(dice, conv);
    ExpectNoiseBelow(-57, dice, conv, kPackConv, DepthwisePacking(conv.attributes), kF16DepthwiseConv, Describe(conv));
  }
}

TEST_F(F16ConvTest, WinogradMatches) {
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Conv conv = RandomWinogradConv(dice, 8);
    const bool is_strided = conv.attributes.window.stride[0] == 2;
    if (is_strided) conv.x[3] = conv.weight[3] = dice.Between(1, 5);
    AddActivation(dice, conv);
    const WinogradAttributes attributes{Describe(conv), RandomBlocks(dice)};
    ExpectNoiseBelow(-45, dice, conv, kPackWinograd, PackWinogradAttributes{tile_.nr, 4, is_strided ? 1 : 0},
                     kF16WinogradConv4, attributes);
    if (conv.weight[1] != 3) continue;
    ExpectNoiseBelow(-55, dice, conv, kPackWinograd, PackWinogradAttributes{tile_.nr, 2, 0}, kF16WinogradConv2,
                     attributes);
  }
}

TEST_F(F16ConvTest, WinogradMatchesOnWindowsInPieces) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t size = seed % 2 == 0 ? 2 : 4;
    WinogradPieces pieces;
    Conv conv = RandomConvInPieces(dice, 8, size, pieces);
    for (size_t axis = 1; axis + 1 < conv.x.size(); ++axis) conv.x[axis] += 6;  // Noise is measured over whole tiles.
    const WinogradAttributes attributes{Describe(conv), RandomBlocks(dice), pieces};
    ExpectNoiseBelow(-45, dice, conv, kPackWinograd, attributes.Packing(size),
                     size == 2 ? kF16WinogradConv2 : kF16WinogradConv4, attributes);
  }
}

TEST_F(F16ConvTest, WinogradKeepsALargeInputFromTheOutputsThatDoNotDependOnIt) {
  Dice dice(1);
  const Conv conv = SquareConv({1, 6, 6, 8}, 5, 3, 0);
  const HostTensor x = dice.Tensor(DType::kF16, conv.x);
  const HostTensor weight = dice.Tensor(DType::kF16, conv.weight);
  x.as<Float16>()[(1 * 6 + 1) * 8] = Float16::From(900);
  const HostTensor panels =
      RunOne(kPackHalves, {RunOne(kPackWinograd, {weight}, PackWinogradAttributes{tile_.nr, 4, 0})},
             PackHalvesAttributes{DType::kF16, 0, 0});
  const std::vector<double> actual = RunOne(kF16WinogradConv4, {x, panels}, Describe(conv)).Values();
  const std::vector<double> exact = RunOne(kConv, {x, weight}, conv.attributes).Values();
  for (size_t i = exact.size() / 2; i < exact.size(); ++i) EXPECT_NEAR(actual[i], exact[i], 0.03);
}

TEST_F(F16ConvTest, TheActivationsAreAccurateForEveryFiniteHalfAndKeepNaN) {
  std::vector<double> all = {NAN};
  for (int bits = 0; bits < 1 << 16; ++bits) {
    if (const float value = Float16{static_cast<uint16_t>(bits)}.ToFloat(); std::isfinite(value)) all.push_back(value);
  }
  const Shape shape = {static_cast<int64_t>(all.size())};
  for (const UnaryOp op : {UnaryOp::kHardSwish, UnaryOp::kLeakyRelu, UnaryOp::kSigmoid, UnaryOp::kSilu, UnaryOp::kGelu,
                           UnaryOp::kGeluTanh, UnaryOp::kTanh}) {
    SCOPED_TRACE(static_cast<int>(op));
    const UnaryAttributes activation{op, 0.1, 0};
    const std::vector<double> exact = RunOne(kUnary, {HostTensor(DType::kF64, shape, all)}, activation).Values();
    const HostTensor halves(DType::kF16, shape, all);
    std::feclearexcept(FE_OVERFLOW);
    ApplyFusedActivation(activation,
                         MappedRows<Float16>{halves.as<Float16>(), 0, halves.as<Float16>(), 0, 1, shape[0]});
    EXPECT_EQ(std::fetestexcept(FE_OVERFLOW), 0);
    const std::vector<double> actual = halves.Values();
    EXPECT_TRUE(std::isnan(actual[0]));
    for (size_t i = 1; i < all.size(); ++i)
      ASSERT_NEAR(actual[i], exact[i], std::max(0.002 * std::fabs(exact[i]), 0.0004)) << "at " << all[i];
  }
}

TEST_F(F16ConvTest, RefusesOperandsThatItsEpilogueCannotTake) {
  Dice dice(1);
  const Conv conv = SquareConv({1, 3, 3, 4}, 4, 1, 0);
  const HostTensor x = dice.Tensor(DType::kF16, conv.x);
  const HostTensor wide =
      RunOne(kPackConv, {dice.Tensor(DType::kF16, conv.weight)}, PackConvAttributes::For(conv.attributes, tile_.nr));
  const HostTensor panels = RunOne(kPackHalves, {wide}, PackHalvesAttributes{DType::kF16, 0, 0});
  EXPECT_TRUE(TryRun(kF16Conv, {x, panels, {}, x}, Describe(conv)).ok());
  EXPECT_FALSE(TryRun(kF16Conv, {x, wide}, Describe(conv)).ok());
  EXPECT_FALSE(TryRun(kF16Conv, {dice.Tensor(DType::kF32, conv.x), panels}, Describe(conv)).ok());
  EXPECT_FALSE(TryRun(kF16Conv, {x, panels, dice.Tensor(DType::kF16, {4})}, Describe(conv)).ok());
  EXPECT_FALSE(TryRun(kF16Conv, {x, panels, {}, dice.Tensor(DType::kF16, {3, 1})}, Describe(conv)).ok());
}

}  // namespace
}  // namespace preheat::testing
