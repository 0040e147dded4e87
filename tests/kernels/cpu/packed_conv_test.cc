#include "kernels/cpu/conv/packed_conv.h"

#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/conv/dot_conv.h"
#include "kernels/cpu/conv/winograd_conv.h"
#include "tests/kernels/cpu/random_convs.h"

namespace preheat::testing {
namespace {

class PackedConvTest : public ::testing::TestWithParam<FloatTile> {
 protected:
  template <typename PackAttributes>
  static void ExpectAsPortable(Dice& dice, Conv conv, const Kernel& pack, const PackAttributes& packing,
                               const Kernel& kernel) {
    const DType dtype = dice.Float();
    conv.attributes.activation = dice.Activation();
    std::vector<HostTensor> operands = {dice.Tensor(dtype, conv.x), dice.Tensor(dtype, conv.weight)};
    if (dice.OneIn(4)) operands[0] = dice.Spoiled(operands[0]);
    const Shape result = RunOne(kConv, operands, conv.attributes).sizes_vector();
    operands.push_back(dice.OneIn(3) ? HostTensor() : dice.Tensor(dtype, {conv.weight[0]}));
    operands.push_back(dice.Addend(dtype, result));
    const HostTensor alone = Run(dice, conv, operands, pack, packing, kernel, 1);
    EXPECT_TRUE(Near(alone, RunOne(kConv, operands, conv.attributes), ToleranceOf(dtype)));
    EXPECT_TRUE(Near(Run(dice, conv, operands, pack, packing, kernel, 3), alone));
  }

  template <typename PackAttributes>
  static HostTensor Run(const Dice& dice, const Conv& conv, const std::vector<HostTensor>& operands, const Kernel& pack,
                        const PackAttributes& packing, const Kernel& kernel, int workers) {
    PackedConvAttributes attributes{GetParam(), {}, conv.attributes};
    std::copy(conv.weight.begin(), conv.weight.end(), attributes.weight_sizes);
    if constexpr (std::is_same_v<PackAttributes, PackWinogradAttributes>) {
      Dice other(static_cast<int>(conv.x[1] * conv.x[2]) + workers);  // No result may depend on the blocks.
      return RunPacked(pack, packing, kernel, WinogradAttributes{attributes, RandomBlocks(other), packing.pieces},
                       operands, dice, workers);
    }
    return RunPacked(pack, packing, kernel, attributes, operands, dice, workers);
  }

  static void ExpectGeneral(Dice& dice, const Conv& conv) {
    ExpectAsPortable(dice, conv, kPackConv, PackConvAttributes::For(conv.attributes, GetParam().nr), kPackedConv);
  }
  static void ExpectDepthwise(Dice& dice, const Conv& conv) {
    ExpectAsPortable(dice, conv, kPackConv, DepthwisePacking(conv.attributes), kDepthwiseConv);
  }
  static void ExpectDot(Dice& dice, const Conv& conv) {
    ExpectAsPortable(dice, conv, kPackDotConv, PackConvAttributes::For(conv.attributes, 0), kDotConv);
  }
  static const Kernel& Winograd(int64_t size) { return size == 2 ? kWinogradConv2 : kWinogradConv4; }
};

// These tests also suit the microkernels that pack their left operand.
using GemmConvTest = PackedConvTest;

TEST_P(GemmConvTest, MatchesPortableOnRandomWindows) {
  for (int seed = 0; seed < 160; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t groups = dice.OneIn(3) ? dice.Between(2, 3) : 1;
    const int64_t channels = dice.Between(0, 11);
    ExpectGeneral(dice, RandomConv(dice, groups, channels, dice.Between(1, 36), seed % 2 == 1));
  }
}

TEST_P(GemmConvTest, ALongWindowOfFewChannelsMayLieBeforeAnIdleAxis) {
  Dice dice(1);
  for (int round = 0; round < 4; ++round) {
    ExpectGeneral(dice, {{2, 4, 9, 1, 5}, {6, 3, 7, 1, 5}, {{{2, 1, 1}, {1, 1, 1}, {1, 2, 0}, {1, 2, 0}}, 1, {}, 0}});
    ExpectGeneral(dice, {{1, 43, 1, 8}, {6, 40, 1, 8}, {{{1, 1}, {1, 1}, {1, 0}, {0, 0}}, 1, {}, 0}});
  }
}

TEST_P(GemmConvTest, MatchesPortableWhenPointwiseOrLarge) {
  Dice dice(1);
  for (int round = 0; round < 6; ++round) ExpectGeneral(dice, SquareConv({2, 5, 7, 24}, 42, 1, 0, 1 + round % 3));
  ExpectGeneral(dice, SquareConv({1, 19, 18, 40}, 100, 3, 1));
  ExpectGeneral(dice, SquareConv({1, 40, 41, 3}, 20, 5, 2));
}

TEST_P(PackedConvTest, DepthwiseMatchesPortable) {
  for (int seed = 0; seed < 160; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t groups = dice.Between(1, 35);
    ExpectDepthwise(dice, RandomConv(dice, groups, 1, dice.OneIn(4) ? dice.Between(2, 3) : 1, seed % 4 == 3));
  }
  Dice dice(1);
  ExpectDepthwise(dice, SquareConv({1, 9, 17, 610}, 610, 3, 1, 610));
  ExpectDepthwise(dice, SquareConv({1, 5, 300, 33}, 33, 5, 2, 33));
}

TEST_P(PackedConvTest, DepthwiseMatchesPortableOnLongAndDilatedWindows) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t channels = seed % 10 == 0 ? 300 : dice.Between(1, 35);
    const int64_t taps = dice.Between(3, 18);
    const int64_t dilation = dice.OneIn(2) ? 1 : dice.Between(2, 5);
    const Window window{{1, 1}, {1, dilation}, {1, dice.Between(0, taps * dilation)}, {0, (taps - 1) * dilation}};
    ExpectDepthwise(dice, {{1, 2, dice.Between(1, 60), channels}, {channels, 2, taps, 1}, {window, channels, {}, 0}});
  }
}

TEST_P(PackedConvTest, DotMatchesPortableWithFewFilters) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t groups = dice.OneIn(4) ? dice.Between(2, 3) : 1;
    const int64_t channels = dice.Between(0, dice.OneIn(2) ? 9 : 40);
    ExpectDot(dice, RandomConv(dice, groups, channels, dice.Between(1, dice.OneIn(3) ? 11 : 4), seed % 4 == 3));
  }
  Dice dice(1);
  ExpectDot(dice, SquareConv({2, 30, 41, 16}, 3, 3, 1));
}

TEST_P(PackedConvTest, DotMatchesPortableWithSmallGroups) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t channels = 2 << seed % 3;
    const int64_t filters = dice.OneIn(2) ? channels : dice.Between(1, 9);
    ExpectDot(dice, RandomConv(dice, dice.Between(2, 40 / channels), channels, filters, seed % 4 == 3));
  }
  Dice dice(1);
  ExpectDot(dice, SquareConv({1, 5, 7, 404}, 404, 3, 1, 101));
}

TEST_P(PackedConvTest, WinogradMatchesPortableOnWindowsInPieces) {
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t size = seed % 2 == 0 ? 2 : 4;
    WinogradPieces pieces;
    const Conv conv = RandomConvInPieces(dice, dice.Between(1, seed % 5 == 0 ? 18 : 5), size, pieces);
    const auto packing = PackWinogradAttributes::For(conv.attributes, GetParam().nr, size, pieces);
    ExpectAsPortable(dice, conv, kPackWinograd, packing, Winograd(size));
  }
}

TEST_P(PackedConvTest, WinogradInPiecesKeepsAHugeInputFromTheOutputsThatDoNotDependOnIt) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t size = seed % 3 == 0 ? 2 : 4;
    WinogradPieces pieces;
    const Conv conv = RandomConvInPieces(dice, dice.Between(1, 3), size, pieces);
    std::vector<HostTensor> operands = {
        dice.Tensor(DType::kF32, conv.x), HostTensor::Random(DType::kF32, conv.weight, dice.engine, 0.1, 1), {}, {}};
    const float huge[] = {INFINITY, NAN, -1e30F, 1e9F};
    operands[0].as<float>()[dice.Between(0, operands[0].ElementCount() - 1)] = huge[seed % 4];
    const auto packing = PackWinogradAttributes::For(conv.attributes, GetParam().nr, size, pieces);
    EXPECT_TRUE(Near(Run(dice, conv, operands, kPackWinograd, packing, Winograd(size), 2),
                     RunOne(kConv, operands, conv.attributes), ToleranceOf(DType::kF32)));
  }
}

TEST_P(PackedConvTest, WinogradRefusesPiecesThatDoNotSuitTheConv) {
  const auto suits = [](const Shape& sizes, const ConvAttributes& conv, int64_t size, WinogradPieces pieces) {
    const LocalTensor weight(TensorType::Of(DType::kF32, sizes), nullptr);
    return WinogradShape::Check(weight, PackWinogradAttributes::For(conv, 8, size, pieces), conv).ok();
  };
  const ConvAttributes plain{{{1, 1, 1}, {1, 1, 1}, {}, {}}, 1, {}, 0};
  EXPECT_TRUE(suits({4, 3, 3, 3, 4}, plain, 4, {3, 5}));
  for (const WinogradPieces pieces : {WinogradPieces{3, 7}, {3, 8}, {3, 0}, {3, -1}, {2, 1}, {4, 1}, {0, 1}})
    EXPECT_FALSE(suits({4, 3, 3, 3, 4}, plain, 4, pieces));
  EXPECT_FALSE(suits({4, 1000, 4}, plain, 4, {5, 1})) << "there are too many pieces";
  EXPECT_FALSE(suits({4, 6, 4}, {{{2}, {2}, {}, {}}, 1, {}, 0}, 4, {3, 1})) << "it is both strided and dilated";
  EXPECT_FALSE(suits({4, 5, 4}, {{{2}, {1}, {}, {}}, 1, {}, 1}, 2, {2, 1})) << "its phases differ in their taps";
  EXPECT_FALSE(suits({4, 3, 4}, {{{0}, {1}, {}, {}}, 1, {}, 0}, 4, {3, 1}));
  EXPECT_FALSE(suits({4, 3, 4}, {{{1}, {1}, {}, {}}, 3, {}, 0}, 4, {3, 1}));
}

TEST_P(PackedConvTest, WinogradMatchesPortable) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t size = seed % 2 == 0 ? 2 : 4;
    const Shape x = {dice.Between(1, 2), dice.Between(3, 22), dice.Between(3, 22), dice.Between(1, 20)};
    Conv conv = SquareConv(x, dice.Between(1, 70), 3, 0);
    for (int axis = 0; axis < 2; ++axis) {
      conv.attributes.window.pad_before[axis] = dice.Between(0, 3);
      conv.attributes.window.pad_after[axis] = dice.Between(0, 3);
    }
    ExpectAsPortable(dice, conv, kPackWinograd, PackWinogradAttributes{GetParam().nr, size, 0}, Winograd(size));
  }
}

TEST_P(PackedConvTest, WinogradMatchesPortableOnLargerAndStridedWindows) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Conv conv = RandomWinogradConv(dice, dice.Between(1, 9));
    const PackWinogradAttributes packing = WholeWindow(conv, GetParam().nr, 4);
    ExpectAsPortable(dice, conv, kPackWinograd, packing, kWinogradConv4);
  }
}

TEST_P(PackedConvTest, WinogradWithAnyWindowKeepsAHugeInputFromTheOutputsThatDoNotDependOnIt) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Conv conv = RandomWinogradConv(dice, dice.Between(1, 4));
    std::vector<HostTensor> operands = {
        dice.Tensor(DType::kF32, conv.x), HostTensor::Random(DType::kF32, conv.weight, dice.engine, 0.1, 1), {}, {}};
    const float huge[] = {INFINITY, NAN, -1e30F, 1e9F};
    operands[0].as<float>()[dice.Between(0, operands[0].ElementCount() - 1)] = huge[seed % 4];
    const PackWinogradAttributes packing = WholeWindow(conv, GetParam().nr, 4);
    EXPECT_TRUE(Near(Run(dice, conv, operands, kPackWinograd, packing, kWinogradConv4, 2),
                     RunOne(kConv, operands, conv.attributes), ToleranceOf(DType::kF32)));
  }
}

TEST_P(PackedConvTest, WhetherAnInfiniteWeightMeetsThePaddingDoesNotDependOnTheWorkers) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t groups = 1 + seed % 2;
    const Conv conv = SquareConv({1, dice.Between(3, 6), dice.Between(9, 30), 48 * groups}, 48 * groups, 3, 1, groups);
    std::vector<HostTensor> operands = {
        HostTensor::Random(DType::kF32, conv.x, dice.engine, 0.1, 1), dice.Tensor(DType::kF32, conv.weight), {}, {}};
    operands[1].as<float>()[0] = operands[1].as<float>()[operands[1].ElementCount() - 1] = INFINITY;
    const PackConvAttributes packing = PackConvAttributes::For(conv.attributes, GetParam().nr);
    const HostTensor alone = Run(dice, conv, operands, kPackConv, packing, kPackedConv, 1);
    for (const int workers : {2, 3, 5})
      EXPECT_TRUE(Near(Run(dice, conv, operands, kPackConv, packing, kPackedConv, workers), alone));
  }
}

TEST_P(PackedConvTest, WinogradErrorIsSmallBesideTheLargestOutput) {
  Dice dice(1);
  const Conv conv = SquareConv({1, 8, 8, 256}, 32, 3, 1);
  const HostTensor x = HostTensor::Random(DType::kF32, conv.x, dice.engine, 0, 1);
  const HostTensor weight = dice.Tensor(DType::kF32, conv.weight);
  const std::vector<double> exact =
      RunOne(kConv, {{DType::kF64, conv.x, x.Values()}, {DType::kF64, conv.weight, weight.Values()}}, conv.attributes)
          .Values();
  const double largest = *std::max_element(exact.begin(), exact.end());
  const std::vector<double> actual = Run(dice, conv, {x, weight, {}, {}}, kPackWinograd,
                                         PackWinogradAttributes{GetParam().nr, 4, 0}, kWinogradConv4, 1)
                                         .Values();
  ASSERT_EQ(actual.size(), exact.size());
  for (size_t i = 0; i < exact.size(); ++i) ASSERT_NEAR(actual[i], exact[i], 1e-5 * largest);
}

TEST_P(PackedConvTest, WinogradConfinesAnInfinityToItsWindow) {
  const Conv conv = SquareConv({1, 3, 6, 1}, 1, 3, 0);
  std::vector<double> pixels(18, 1);
  pixels[6 + 2] = HUGE_VAL;
  const std::vector<HostTensor> operands = {
      {DType::kF32, conv.x, pixels}, {DType::kF32, conv.weight, {0.1, 0.7, 0.2, -0.3, 0, 0.9, 0.3, 0.6, 0.5}}, {}, {}};
  for (const int64_t size : {2, 4}) {
    EXPECT_TRUE(Near(
        Run(Dice(1), conv, operands, kPackWinograd, PackWinogradAttributes{GetParam().nr, size, 0}, Winograd(size), 1),
        HostTensor(DType::kF32, {1, 1, 4, 1}, {HUGE_VAL, NAN, -HUGE_VAL, 3}), 1e-6));
  }
}

TEST_P(PackedConvTest, WinogradKeepsAHugeInputOrWeightFromTheOutputsThatDoNotDependOnIt) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t size = seed % 2 == 0 ? 2 : 4;
    const bool spoils_weight = seed % 3 == 0;  // Without padding, since infinity times a padding zero is unspecified.
    const Conv conv = SquareConv({1, dice.Between(3, 14), dice.Between(3, 14), dice.Between(1, 40)},
                                 dice.Between(1, 40), 3, spoils_weight ? 0 : dice.Between(0, 2));
    std::vector<HostTensor> operands = {
        dice.Tensor(DType::kF32, conv.x), HostTensor::Random(DType::kF32, conv.weight, dice.engine, 0.1, 1), {}, {}};
    HostTensor& spoiled = operands[spoils_weight ? 1 : 0];
    const double huge[] = {HUGE_VAL, std::nan(""), -1e30, 1e9, -9999};
    spoiled.as<float>()[dice.Between(0, spoiled.ElementCount() - 1)] =
        static_cast<float>(huge[dice.Between(0, spoils_weight ? 2 : 4)]);
    EXPECT_TRUE(Near(
        Run(dice, conv, operands, kPackWinograd, PackWinogradAttributes{GetParam().nr, size, 0}, Winograd(size), 2),
        RunOne(kConv, operands, conv.attributes), ToleranceOf(DType::kF32)));
  }
}

TEST_P(PackedConvTest, MatchesPortableOnLongSums) {
  Dice dice(1);
  for (const Conv& conv : {SquareConv({1, 3, 4, 1000}, 3, 3, 1), SquareConv({1, 41, 42, 5}, 33, 41, 0),
                           SquareConv({1, 1, 9, 9001}, 5, 1, 0)}) {
    const std::vector<HostTensor> operands = {
        HostTensor::Random(DType::kF32, conv.x, dice.engine, -0.1, 0.1), dice.Tensor(DType::kF32, conv.weight),
        dice.Tensor(DType::kF32, {conv.weight[0]}), dice.Tensor(DType::kF32, {conv.weight[0]})};
    EXPECT_TRUE(Near(
        Run(dice, conv, operands, kPackConv, PackConvAttributes::For(conv.attributes, GetParam().nr), kPackedConv, 2),
        RunOne(kConv, operands, conv.attributes), ToleranceOf(DType::kF32)));
  }
}

TEST_P(PackedConvTest, EachKernelRefusesWhatItCannotRun) {
  Dice dice(1);
  const Conv conv = SquareConv({1, 6, 6, 4}, 4, 3, 1);
  const HostTensor x = dice.Tensor(DType::kF32, conv.x);
  const HostTensor weight = dice.Tensor(DType::kF32, conv.weight);
  const HostTensor plain = RunOne(kPackConv, {weight}, PackConvAttributes::For(conv.attributes, GetParam().nr));
  const HostTensor transformed = RunOne(kPackWinograd, {weight}, PackWinogradAttributes{GetParam().nr, 2, 0});
  PackedConvAttributes attributes{GetParam(), {4, 3, 3, 4}, conv.attributes};
  EXPECT_TRUE(TryRun(kPackedConv, {x, plain}, attributes).ok());
  EXPECT_TRUE(TryRun(kWinogradConv2, {x, transformed}, attributes).ok());
  EXPECT_FALSE(TryRun(kPackedConv, {x, transformed}, attributes).ok());
  EXPECT_FALSE(TryRun(kWinogradConv4, {x, transformed}, attributes).ok());
  EXPECT_FALSE(TryRun(kDepthwiseConv, {x, plain}, attributes).ok());
  EXPECT_FALSE(TryRun(kDotConv, {x, transformed}, attributes).ok());
  attributes.conv.window.stride[1] = 2;
  EXPECT_FALSE(TryRun(kWinogradConv2, {x, transformed}, attributes).ok());
  attributes.weight_sizes[1] = -3;
  EXPECT_FALSE(TryRun(kPackedConv, {x, plain}, attributes).ok());
}

INSTANTIATE_TEST_SUITE_P(EachTile, GemmConvTest, ::testing::ValuesIn(Tiles(/*only_direct=*/false)), TileName);
INSTANTIATE_TEST_SUITE_P(EachTile, PackedConvTest, ::testing::ValuesIn(Tiles()), TileName);

}  // namespace
}  // namespace preheat::testing
