// Each fast int8 kernel against its portable one, and those against the float kernels in f64.
#include <gmock/gmock.h>

#include "kernels/cpu/conv/int8_depthwise.h"
#include "kernels/cpu/conv/int8_strip_conv.h"
#include "kernels/cpu/conv/int8_winograd_conv.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/elementwise/int8_elementwise.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_elementwise.h"
#include "kernels/portable/quantized_pool.h"
#include "tests/kernels/cpu/gemm_problem.h"
#include "tests/kernels/cpu/random_convs.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;

HostTensor Numbers(Dice& dice, const Shape& shape, DType dtype = DType::kI8, int64_t limit = 128) {
  std::vector<double> values(TensorType::Of(dtype, shape).ElementCount());
  for (double& value : values) value = static_cast<double>(dice.Between(-limit, limit - 1));
  return {dtype, shape, values};
}

HostTensor Filled(DType dtype, const Shape& shape, double value) {
  return {dtype, shape, std::vector<double>(TensorType::Of(dtype, shape).ElementCount(), value)};
}

HostTensor Centred(const HostTensor& numbers, int64_t zero_point = 0) {
  std::vector<double> values = numbers.Values();
  for (double& value : values) value -= static_cast<double>(zero_point);
  return {DType::kF64, numbers.sizes_vector(), values};
}

Requantization RandomRange(Dice& dice) {
  if (dice.OneIn(3)) return {dice.Between(-128, 127), -128, 127};
  if (const int64_t zero = dice.Between(-128, 20); dice.OneIn(2)) return {zero, zero, dice.OneIn(2) ? 127 : 90};
  return {dice.Between(-20, 20), dice.Between(-128, -30), dice.Between(30, 127)};
}

// Multipliers repeat along the last axis.
HostTensor Requantized(const HostTensor& sums, const std::vector<double>& multipliers, const Requantization& to) {
  std::vector<double> values = sums.Values();
  for (size_t i = 0; i < values.size(); ++i) {
    const float steps = static_cast<float>(values[i]) * static_cast<float>(multipliers[i % multipliers.size()]);
    values[i] = std::clamp(std::nearbyint(double{steps}) + static_cast<double>(to.zero_point),
                           static_cast<double>(to.min), static_cast<double>(to.max));
  }
  return {DType::kI8, sums.sizes_vector(), values};
}

struct Problem {
  Problem(Dice& dice, const Conv& given)
      : conv(given), attributes{given.attributes, dice.Between(-128, 127), RandomRange(dice)} {
    const HostTensor weight = Numbers(dice, conv.weight);
    const int64_t depth = weight.ElementCount() / conv.weight[0];
    const double typical = 0.005 / std::sqrt(depth + 1);  // Most results then lie within their range.
    operands = {Numbers(dice, conv.x), weight, Numbers(dice, {conv.weight[0]}, DType::kI32, 9000),
                HostTensor::Random(DType::kF32, {conv.weight[0]}, dice.engine, typical / 2, typical * 2)};
  }

  template <typename Tile>
  PackedInt8Attributes<Tile> For(const Tile& tile) const {
    PackedInt8Attributes<Tile> packed{tile, {}, attributes};
    std::copy(conv.weight.begin(), conv.weight.end(), packed.weight_sizes);
    return packed;
  }

  template <typename Tile>
  void ExpectAsPortable(Dice& dice, const Tile& tile, const Kernel& pack, const Kernel& kernel) const {
    const HostTensor expected = RunOne(kQuantizedConv, operands, attributes);
    const HostTensor packed = RunOne(pack, {operands[1], operands[2], operands[3]}, For(tile), {2, &dice.engine});
    EXPECT_TRUE(Near(RunOne(kernel, {operands[0], packed}, For(tile)), expected));
    EXPECT_TRUE(Near(RunOne(kernel, {operands[0], packed}, For(tile), {3, &dice.engine}), expected));
  }

  void ExpectGemms(Dice& dice) const {
    for (const GemmMicrokernel* row : RunnableGemms()) {
      if (row->key.layout.type != GemmType::kInt8 || row->core != CoreKind::kAny) continue;
      SCOPED_TRACE(row->name);
      ExpectAsPortable(dice, Int8Tile::Of(row->key), kPackInt8Conv, kInt8Conv);
    }
  }

  // Returns how many microkernels ran.
  int ExpectDepthwise(Dice& dice) const {
    const int64_t taps = operands[1].ElementCount() / conv.weight[0];
    int runs = 0;
    for (const Int8DepthwiseMicrokernel& row : Int8DepthwiseMicrokernels()) {
      if (!HostCpuFeatures().Has(row.needs) || taps > row.max_taps) continue;
      SCOPED_TRACE(row.name);
      ExpectAsPortable(dice, row.TileFor(taps), kPackInt8Depthwise, kInt8Depthwise);
      ++runs;
    }
    return runs;
  }

  Conv conv;
  QuantizedConvAttributes attributes;
  std::vector<HostTensor> operands;
};

Conv AnyConv(Dice& dice, bool transposed) {
  const int64_t groups = dice.OneIn(3) ? dice.Between(2, 3) : 1;
  const int64_t channels = dice.Between(0, 19);
  return RandomConv(dice, groups, channels, dice.Between(1, 36), transposed);
}

TEST(Int8Test, PortableConvEqualsTheFloatOne) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Problem problem(dice, AnyConv(dice, seed % 2 == 1));
    const std::vector<HostTensor>& given = problem.operands;
    const HostTensor sums =
        RunOne(kConv, {Centred(given[0], problem.attributes.input_zero_point), Centred(given[1]), Centred(given[2])},
               problem.conv.attributes);
    EXPECT_TRUE(Near(RunOne(kQuantizedConv, given, problem.attributes, {2, &dice.engine}),
                     Requantized(sums, given[3].Values(), problem.attributes.result)));
  }
}

TEST(Int8Test, ConvMatchesPortableOnRandomWindows) {
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Problem(dice, AnyConv(dice, seed % 2 == 1)).ExpectGemms(dice);
  }
}

TEST(Int8Test, ConvMatchesPortableWhenPointwiseOrLarge) {
  Dice dice(1);
  for (const Conv& conv : {SquareConv({2, 9, 7, 24}, 42, 1, 0), SquareConv({2, 5, 7, 27}, 42, 1, 0, 3),
                           SquareConv({1, 1, 1, 301}, 200, 1, 0), SquareConv({1, 7, 7, 240}, 70, 3, 1),
                           SquareConv({1, 40, 41, 3}, 20, 5, 2)}) {
    Problem(dice, conv).ExpectGemms(dice);
  }
}

// An image's conv, with any stride, dilation and padding.
Conv ImageConv(Dice& dice, int64_t groups, int64_t channels, int64_t filters, int64_t max_taps, int64_t max_size) {
  Conv conv{{dice.Between(1, 2)}, {groups * filters}};
  conv.attributes.groups = groups;
  Window& window = conv.attributes.window;
  const int64_t stride = dice.Between(1, 2);
  for (const int axis : {0, 1}) {
    const int64_t taps = dice.OneIn(2) ? 3 : dice.Between(1, max_taps);
    window.stride[axis] = dice.OneIn(8) ? 3 : stride;
    window.dilation[axis] = dice.OneIn(5) ? dice.Between(2, 3) : 1;
    window.pad_before[axis] = dice.Between(0, taps);
    window.pad_after[axis] = dice.Between(0, taps);
    const int64_t least = (taps - 1) * window.dilation[axis] + 1 - window.pad_before[axis] - window.pad_after[axis];
    conv.x.push_back(std::max<int64_t>(least, 1) + dice.Between(0, max_size));
    conv.weight.push_back(taps);
  }
  conv.x.push_back(groups * channels);
  conv.weight.push_back(channels);
  return conv;
}

// With whole multiples of eight channels, some microkernels read the image in place and skip its padding.
TEST(Int8Test, ConvMatchesPortableWithoutIm2col) {
  for (int seed = 0; seed < 80; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t groups = dice.OneIn(4) ? 2 : 1;
    const int64_t channels = 8 * dice.Between(1, 3);
    const int64_t filters = dice.Between(1, 36);
    Problem(dice, ImageConv(dice, groups, channels, filters, 5, 9)).ExpectGemms(dice);
  }
  Dice dice(1);
  Problem(dice, SquareConv({1, 41, 53, 64}, 3, 3, 1)).ExpectGemms(dice);  // Its input makes several batches.
}

// The microkernels for x86 read the windows of long lines from a padded copy, which large images need in pieces.
TEST(Int8Test, ConvMatchesPortableOnLongLines) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t groups = dice.OneIn(4) ? 2 : 1;
    const int64_t channels = 4 * dice.Between(1, 3);
    Conv conv = ImageConv(dice, groups, channels, dice.Between(1, 36), 5, 9);
    conv.x[conv.x.size() - 2] += dice.Between(24, 60);
    Problem(dice, conv).ExpectGemms(dice);
  }
  Dice dice(1);
  Problem(dice, SquareConv({2, 9, 301, 64}, 5, 3, 1)).ExpectGemms(dice);
}

// Compares the microkernels whose layouts Winograd's method reads, and checks whether the conv takes that method.
void ExpectByWinograd(Dice& dice, const Problem& problem, bool is_preferred = true) {
  const HostTensor expected = RunOne(kQuantizedConv, problem.operands, problem.attributes);
  Call call;
  call.outputs = {&expected, 1};
  for (const GemmMicrokernel* row : RunnableGemms()) {
    const std::string_view name = row->name;
    if (name != "int8_avx2" && name != "int8_neon" && name != "int8_neon32") continue;
    EXPECT_EQ(PrefersInt8Winograd(call, row->key.layout, problem.operands[1], problem.conv.attributes), is_preferred)
        << ::testing::PrintToString(problem.conv.x);
    problem.ExpectAsPortable(dice, Int8Tile::Of(row->key), kPackInt8Conv, kInt8Conv);
  }
}

TEST(Int8Test, WinogradMatchesPortableWithAnyPaddingDilationAndGroups) {
  for (int seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t groups = dice.OneIn(4) ? 2 : 1;
    const Shape x = {dice.Between(1, 2), dice.Between(12, 15), dice.Between(12, 15), groups * 4 * dice.Between(6, 9)};
    Conv conv = SquareConv(x, groups * dice.Between(1, 20), 3, 0, groups);
    conv.attributes.window.dilation[seed % 2] = dice.Between(1, 2);
    for (const int axis : {0, 1}) {
      conv.attributes.window.pad_before[axis] = dice.Between(1, 4);
      conv.attributes.window.pad_after[axis] = dice.Between(0, 4);
    }
    ExpectByWinograd(dice, Problem(dice, conv));
  }
}

TEST(Int8Test, WinogradMatchesPortableAcrossBlocksChunksAndPieces) {
  Conv strided = SquareConv({1, 22, 23, 32}, 3, 5, 2);
  strided.attributes.window.stride[0] = strided.attributes.window.stride[1] = 2;
  const auto volume = [](const Shape& x, const Shape& weight) {
    return Conv{x, weight, {{{1, 1, 1}, {1, 1, 1}, {1, 1, 0}, {1, 1, 1}}, 1, {}, 0}};
  };
  Dice dice(1);
  for (const Conv& conv : {SquareConv({1, 9, 131, 16}, 5, 3, 1), SquareConv({1, 7, 7, 140}, 50, 3, 1),
                           SquareConv({1, 12, 11, 24}, 9, 5, 2), SquareConv({1, 12, 16, 48}, 16, 7, 3), strided,
                           volume({1, 3, 8, 9, 24}, {7, 2, 3, 3, 24}), volume({1, 8, 7, 3, 24}, {7, 3, 3, 2, 24})}) {
    ExpectByWinograd(dice, Problem(dice, conv));
  }
}

TEST(Int8Test, WinogradIsLeftOutWhereItWouldLose) {
  Dice dice(1);
  for (const Conv& conv : {SquareConv({1, 2, 2, 64}, 16, 3, 1), SquareConv({1, 16, 16, 4}, 16, 3, 1)})
    ExpectByWinograd(dice, Problem(dice, conv), /*is_preferred=*/false);
}

// Each bias cancels the sum of a filter at one pixel, so that the result there shows an error of a single unit.
TEST(Int8Test, WinogradIsExactForExtremeNumbers) {
  constexpr int64_t kChannels = 256;
  constexpr int64_t kFilters = 4;
  Dice dice(1);
  // The signs of the transforms' rows make the largest transformed numbers, and equal signs the largest sums.
  for (const std::string_view signs : {"++++++", "+--+++", "++--++", "+-+-+-", "++-+++"}) {
    Problem problem(dice, SquareConv({1, 6, 14, kChannels}, kFilters, 3, 0));
    const auto level = [&](int64_t y, int64_t x) { return signs[y % 6] == signs[x % 6] ? -128 : 127; };
    const auto weight = [](int64_t filter, int64_t tap) { return (filter % 2 ^ (filter / 2 & tap)) == 0 ? -128 : 127; };
    std::vector<double> x;
    for (int64_t pixel = 0; pixel < 84; ++pixel) x.insert(x.end(), kChannels, level(pixel / 14, pixel % 14));
    std::vector<double> weights;
    std::vector<double> biases(kFilters);
    for (int64_t i = 0; i < kFilters * 9; ++i) {
      weights.insert(weights.end(), kChannels, weight(i / 9, i % 9));
      biases[i / 9] -= static_cast<double>(kChannels * weight(i / 9, i % 9) * level(i % 9 / 3, i % 3));
    }
    problem.attributes.input_zero_point = 0;
    problem.attributes.result = {0, -128, 127};
    problem.operands = {{DType::kI8, problem.conv.x, x},
                        {DType::kI8, problem.conv.weight, weights},
                        {DType::kI32, {kFilters}, biases},
                        {}};
    for (const double multiplier : {1.0, 0x1p-20}) {
      problem.operands[3] = Filled(DType::kF32, {kFilters}, multiplier);
      ExpectByWinograd(dice, problem);
    }
  }
}

// Some microkernels scale small sums in a cheaper way, which must round as the usual one does, and be left out in time.
void MakeScalingHard(Dice& dice, Problem& problem) {
  const int64_t filters = problem.conv.weight[0];
  std::vector<double> biases = problem.operands[2].Values();
  std::vector<double> multipliers = problem.operands[3].Values();
  const int64_t terms = problem.operands[1].ElementCount() / filters;
  for (int64_t i = 0; i < filters; ++i) {
    // A power of two makes many ties, and a multiplier beside it many products that only round to a tie.
    if (dice.OneIn(2))
      multipliers[i] = std::exp2(std::floor(std::log2(multipliers[i]))) * (1 + 0x1p-23 * dice.Between(0, 1));
    if (dice.OneIn(40)) multipliers[i] = std::exp2(dice.Between(-6, 7));
    if (!dice.OneIn(20)) continue;
    const int64_t limit = int64_t{1} << (dice.OneIn(4) ? 30 : dice.Between(22, 23));
    const int64_t magnitude = limit - dice.Between(-1, 1) * dice.Between(0, terms << 15);
    biases[i] = static_cast<double>(dice.OneIn(2) ? magnitude : -magnitude);
    multipliers[i] = static_cast<double>(dice.Between(20, 120)) / static_cast<double>(limit);
  }
  problem.operands[2] = HostTensor(DType::kI32, {filters}, biases);
  problem.operands[3] = HostTensor(DType::kF32, {filters}, multipliers);
}

TEST(Int8Test, ScalingIsExactForTiesAndForLargeSums) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const bool is_depthwise = seed % 2 == 0;
    Problem problem(dice, is_depthwise ? SquareConv({1, 12, 12, 72}, 72, 3, 1, 72)
                                       : SquareConv({1, 9, 9, dice.Between(1, 20)}, 136, 1, 0));
    MakeScalingHard(dice, problem);
    is_depthwise ? static_cast<void>(problem.ExpectDepthwise(dice)) : problem.ExpectGemms(dice);
  }
}

TEST(Int8Test, ScalingIsExactWhereEveryProductIsLargest) {
  for (const int64_t k : {252, 256, 260, 508, 512, 516}) {
    for (const int64_t min : {-128, -99}) {
      SCOPED_TRACE(k);
      Dice dice(1);
      Problem problem(dice, SquareConv({1, 1, 5, k}, 16, 1, 0));
      problem.attributes.input_zero_point = 0;
      problem.attributes.result = {-99, min, 127};
      problem.operands = {Filled(DType::kI8, problem.conv.x, -128), Filled(DType::kI8, problem.conv.weight, -128),
                          Filled(DType::kI32, {16}, 0),
                          Filled(DType::kF32, {16}, 0x1p-7 * 1.7 / static_cast<double>(k))};
      problem.ExpectGemms(dice);
    }
  }
}

// Two products of -128 and -128 do not fit 16 bits, and here only the last channel has such weights.
TEST(Int8Test, DepthwiseIsExactForTheLowestWeights) {
  for (const int64_t side : {3, 5}) {
    for (const double lowest : {-127, -128}) {
      Dice dice(1);
      Problem problem(dice, SquareConv({1, 6, 6, 19}, 19, side, 0, 19));
      std::vector<double> weights(19 * side * side, -127);
      std::fill_n(weights.rbegin(), side * side, lowest);
      problem.attributes.input_zero_point = 0;
      problem.attributes.result = {0, -128, 127};
      problem.operands = {Filled(DType::kI8, problem.conv.x, -128),
                          HostTensor(DType::kI8, problem.conv.weight, weights), Filled(DType::kI32, {19}, 0),
                          Filled(DType::kF32, {19}, 0x1p-12)};
      EXPECT_GT(problem.ExpectDepthwise(dice), 0);
    }
  }
}

TEST(Int8Test, DepthwiseMatchesPortableOnImages) {
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t channels = dice.Between(1, 80);
    EXPECT_GT(Problem(dice, ImageConv(dice, channels, 1, 1, 5, 11)).ExpectDepthwise(dice), 0);
  }
  Dice dice(1);
  EXPECT_GT(Problem(dice, SquareConv({1, 9, 140, 13}, 13, 5, 2, 13)).ExpectDepthwise(dice), 0);
}

TEST(Int8Test, DepthwiseMatchesPortable) {
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t channels = dice.Between(1, 70);
    const Problem problem(dice, seed % 4 == 0 ? SquareConv({2, 19, 17, channels}, channels, 3, 1, channels)
                                              : RandomConv(dice, channels, 1, 1, false));
    EXPECT_GT(problem.ExpectDepthwise(dice), 0);
  }
}

TEST(Int8Test, DepthwiseWithLargeWindowsMatchesPortable) {
  for (const int64_t side : {6, 7, 11}) {
    SCOPED_TRACE(side);
    Dice dice(static_cast<int>(side));
    const int64_t channels = 4 * side - 3;
    const Problem problem(dice, SquareConv({1, 13, 15, channels}, channels, side, 1, channels));
    EXPECT_GT(problem.ExpectDepthwise(dice), 0);
  }
}

// A conv, a depthwise conv and a 1x1 conv with random windows, and what the portable kernel makes of them.
struct Chain {
  Chain(Dice& dice, bool has_last) {
    const int64_t inputs = dice.OneIn(2) ? 8 : 3;
    const int64_t channels = dice.Between(2, 21);
    const Problem first(dice, dice.OneIn(2) ? ImageConv(dice, 1, inputs, channels, 3, 14)
                                            : SquareConv({2, dice.Between(1, 15), 6, inputs}, channels, 1, 0));
    operands = {expected = first.operands[0]};
    const Int8Tile tile = Int8Tile::Of(BestGemm(HostCpuFeatures(), GemmType::kInt8)->key);
    attributes.first = Append(first, tile, kPackInt8Conv);

    Conv conv = ImageConv(dice, channels, 1, 1, 5, 0);
    for (const int axis : {0, 1}) {
      conv.attributes.window.pad_after[axis] += std::max<int64_t>(conv.x[1 + axis] - expected.sizes[1 + axis], 0);
    }
    const int64_t taps = conv.weight[1] * conv.weight[2];
    const auto depthwise =
        Append(Problem(dice, conv), BestInt8Depthwise(HostCpuFeatures(), taps)->TileFor(taps), kPackInt8Depthwise);
    attributes.depthwise_tile = depthwise.tile;
    std::copy_n(depthwise.weight_sizes + 1, 2, attributes.depthwise_taps);
    attributes.depthwise_window = conv.attributes.window;
    attributes.depthwise_input_zero_point = depthwise.quantized.input_zero_point;
    attributes.depthwise_result = depthwise.quantized.result;
    attributes.strip_lines = dice.Between(1, 5);
    if (!has_last) return;

    attributes.last_tile = tile;
    attributes.last_filters = dice.Between(1, 18);
    const Problem last(dice, SquareConv({1, 1, 1, channels}, attributes.last_filters, 1, 0));
    attributes.last_result = Append(last, tile, kPackInt8Conv).quantized.result;
  }

  template <typename Tile>
  PackedInt8Attributes<Tile> Append(const Problem& problem, const Tile& tile, const Kernel& pack) {
    const std::vector<HostTensor>& given = problem.operands;
    expected = RunOne(kQuantizedConv, {expected, given[1], given[2], given[3]}, problem.attributes);
    operands.push_back(RunOne(pack, {given[1], given[2], given[3]}, problem.For(tile)));
    return problem.For(tile);
  }

  Int8StripAttributes attributes{};
  std::vector<HostTensor> operands;
  HostTensor expected;
};

TEST(Int8Test, StripsMatchPortable) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Chain chain(dice, seed % 3 != 0);
    EXPECT_TRUE(Near(RunOne(kInt8StripConv, chain.operands, chain.attributes), chain.expected));
    EXPECT_TRUE(Near(RunOne(kInt8StripConv, chain.operands, chain.attributes, {3, &dice.engine}), chain.expected));
  }
}

TEST(Int8Test, StripsRefuseWhatAStageRefuses) {
  Dice dice(1);
  const Chain chain(dice, true);
  const auto error_after = [&](const auto& edit) {
    Int8StripAttributes attributes = chain.attributes;
    edit(attributes);
    const auto results = TryRun(kInt8StripConv, chain.operands, attributes);
    return results.ok() ? std::string() : results.error().message();
  };
  EXPECT_THAT(error_after([](auto& a) { a.strip_lines = 0; }), HasSubstr("a strip cannot have 0 lines"));
  EXPECT_THAT(error_after([](auto& a) { a.first.quantized.conv.transposed = 1; }), HasSubstr("transposed"));
  EXPECT_THAT(error_after([](auto& a) { a.first.tile.mr = 31; }), HasSubstr("no microkernel"));
  EXPECT_THAT(error_after([](auto& a) { a.last_tile.mr = 31; }), HasSubstr("no microkernel"));
  EXPECT_THAT(error_after([](auto& a) { a.last_filters = 800; }), HasSubstr("do not fit the input"));
  EXPECT_THAT(error_after([](auto& a) { a.depthwise_result.min = 200; }), HasSubstr("not a range"));
}

TEST(Int8Test, RefusesAForeignTileAWrongSizeAndBadNumbers) {
  Dice dice(1);
  Problem problem(dice, SquareConv({1, 4, 4, 8}, 8, 3, 1));
  const Int8ConvAttributes good = problem.For(Int8Tile::Of(BestGemm(HostCpuFeatures(), GemmType::kInt8)->key));
  std::vector<HostTensor> filters(problem.operands.begin() + 1, problem.operands.end());
  const HostTensor packed = RunOne(kPackInt8Conv, filters, good);
  const auto error_after = [&](const auto& edit) {
    Int8ConvAttributes attributes = good;
    edit(attributes);
    const auto results = TryRun(kInt8Conv, {problem.operands[0], packed}, attributes);
    return results.ok() ? std::string() : results.error().message();
  };
  EXPECT_THAT(error_after([](auto& a) { a.tile.mr = 31; }), HasSubstr("no microkernel"));
  EXPECT_THAT(error_after([](auto& a) { a.tile.is_unsigned ^= 1; }), HasSubstr("no microkernel"));
  EXPECT_THAT(error_after([](auto& a) { a.weight_sizes[0] = 800; }), HasSubstr("do not fit the input"));
  EXPECT_THAT(error_after([](auto& a) { a.quantized.input_zero_point = 128; }), HasSubstr("not an int8"));
  EXPECT_THAT(error_after([](auto& a) { a.quantized.result.min = 200; }), HasSubstr("not a range"));
  for (const double scale : {0.0, -1.0, HUGE_VAL, std::nan("")}) {
    problem.operands[3] = filters[2] = HostTensor(DType::kF32, {8}, std::vector<double>(8, scale));
    EXPECT_FALSE(TryRun(kPackInt8Conv, filters, good).ok());
    EXPECT_FALSE(TryRun(kQuantizedConv, problem.operands, problem.attributes).ok());
  }
}

TEST(Int8Test, PoolEqualsTheFloatOne) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Conv conv = RandomConv(dice, 1, dice.Between(1, 70), 1, false);
    PoolAttributes pool{seed % 2 == 0 ? PoolOp::kMaximum : PoolOp::kAverage, {}, conv.attributes.window, 0, 1, 0, 0, 0};
    std::copy(conv.weight.begin() + 1, conv.weight.end() - 1, pool.size);
    pool.adaptive = dice.OneIn(4) ? 1 : 0;
    QuantizedPoolAttributes attributes{pool, dice.Between(-9, 9), 0.5, RandomRange(dice)};
    if (dice.OneIn(3)) attributes = {pool, 3, 1, {3, -128, 127}};
    const HostTensor x = Numbers(dice, conv.x);
    EXPECT_TRUE(Near(RunOne(kQuantizedPool, {x}, attributes, {2, &dice.engine}),
                     Requantized(RunOne(kPool, {Centred(x, attributes.input_zero_point)}, pool),
                                 {attributes.multiplier}, attributes.result)));
  }
}

TEST(Int8Test, AverageOfManyPixelsEqualsTheFloatOne) {
  Dice dice(1);
  const Shape shape = {1, 23, 29, 67};
  std::vector<double> values = Numbers(dice, shape).Values();
  for (size_t i = 0; i < values.size(); ++i) values[i] = i % 67 < 2 ? 127 : i % 67 < 4 ? -128 : values[i];
  const HostTensor x(DType::kI8, shape, values);
  PoolAttributes pool{PoolOp::kAverage, {1, 1}, {}, 0, 1, 0, 0, 0};
  pool.adaptive = 1;
  for (const double multiplier : {0.75, 16.0}) {
    const QuantizedPoolAttributes attributes{pool, 2, multiplier, {-1, -128, 127}};
    EXPECT_TRUE(Near(RunOne(kQuantizedPool, {x}, attributes),
                     Requantized(RunOne(kPool, {Centred(x, 2)}, pool), {multiplier}, attributes.result)));
  }
}

TEST(Int8Test, BinaryRoundsToANearestStep) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const auto op = static_cast<QuantizedBinaryOp>(seed % 3);
    const auto multiplier = [&] {
      if (op == QuantizedBinaryOp::kMultiply) return static_cast<double>(dice.Between(100, 1500)) / 9000;
      return static_cast<double>(dice.Between(100, 1500)) / (seed % 4 == 0 ? 188 : seed % 4 == 1 ? 99'000 : 1000);
    };
    const QuantizedBinaryAttributes binary{op,           dice.Between(-128, 127), multiplier(), dice.Between(-9, 9),
                                           multiplier(), RandomRange(dice)};
    const int64_t columns = dice.Between(1, 1300);
    const int64_t b_columns = dice.OneIn(3) ? 1 : columns;
    const HostTensor a = Numbers(dice, {3, columns});
    const HostTensor b = Numbers(dice, {3, b_columns});
    const std::vector<double> left = Centred(a, binary.a_zero_point).Values();
    const std::vector<double> right = Centred(b, binary.b_zero_point).Values();
    for (const Kernel* kernel : {&kQuantizedBinary, &kInt8Binary}) {
      const std::vector<double> results =
          RunOne(*kernel, {a, b}, binary, {2, seed % 2 == 0 ? &dice.engine : nullptr}).Values();
      ASSERT_EQ(results.size(), left.size());
      for (size_t i = 0; i < left.size(); ++i) {
        const double x = left[i] * binary.a_multiplier;
        const double y = right[b_columns == 1 ? i / columns : i] * binary.b_multiplier;
        const double steps = op == QuantizedBinaryOp::kAdd ? x + y : op == QuantizedBinaryOp::kSubtract ? x - y : x * y;
        const Requantization& to = binary.result;
        ASSERT_NEAR(results[i],
                    std::clamp(steps + static_cast<double>(to.zero_point), static_cast<double>(to.min),
                               static_cast<double>(to.max)),
                    0.501);
      }
    }
  }
}

// As when each pixel is multiplied by the weights of a squeeze-and-excitation block. The multipliers are powers of two,
// and no sum is a tie, so the rounding is the same.
TEST(Int8Test, BinaryMatchesPortableWithOneRowForAllPixels) {
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const auto op = static_cast<QuantizedBinaryOp>(seed % 3);
    const QuantizedBinaryAttributes binary{
        op, dice.Between(-9, 9), op == QuantizedBinaryOp::kMultiply ? 0x1p-7 : 1, dice.Between(-9, 9),
        1,  RandomRange(dice)};
    const int64_t channels = dice.Between(2, 90);
    const std::vector<HostTensor> operands = {Numbers(dice, {2, dice.Between(1, 300), channels}),
                                              Numbers(dice, {2, 1, channels})};
    EXPECT_TRUE(Near(RunOne(kInt8Binary, operands, binary, {2, seed % 2 == 0 ? &dice.engine : nullptr}),
                     RunOne(kQuantizedBinary, operands, binary)));
  }
}

TEST(Int8Test, LookUpIndexesByByte) {
  Dice dice(1);
  const HostTensor table = Numbers(dice, {256});
  const std::vector<double> entries = table.Values();
  for (int round = 0; round < 12; ++round) {
    const HostTensor x = Numbers(dice, {dice.Between(1, 90), dice.Between(1, 1100)});
    std::vector<double> expected = x.Values();
    for (double& value : expected) value = entries[static_cast<size_t>(value < 0 ? value + 256 : value)];
    for (const Kernel* kernel : {&kLookUp, &kInt8LookUp}) {
      EXPECT_TRUE(Near(FirstResult(RunWords(*kernel, {x, table}, {}, {2, round % 2 == 0 ? &dice.engine : nullptr})),
                       HostTensor(DType::kI8, x.sizes_vector(), expected)));
    }
  }
}

TEST(Int8Test, ConversionsMatchPortable) {
  constexpr DType kOthers[] = {DType::kU8, DType::kI16, DType::kU16};
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape shape = {dice.Between(1, 9), dice.Between(1, 100)};
    const Shape parameters = dice.OneIn(2) ? Shape{} : Shape{shape[0], 1};
    const HostTensor scale = HostTensor::Random(DType::kF32, parameters, dice.engine, 0.004, 0.02);
    const HostTensor zero = dice.OneIn(4) ? HostTensor() : Numbers(dice, parameters, DType::kI32, 200);
    const RunOptions options{2, seed % 2 == 0 ? &dice.engine : nullptr};
    const HostTensor x = dice.Spoiled(dice.Tensor(DType::kF32, shape));
    const Requantization range = RandomRange(dice);
    const DType other = kOthers[seed % 3];
    const QuantizeAttributes quantize = seed < 40
                                            ? QuantizeAttributes{DType::kI8, range.min, range.max, 0}
                                            : QuantizeAttributes{other, QuantizedMin(other), QuantizedMax(other), 0};
    const HostTensor q = RunOne(kQuantize, {x, scale, zero}, quantize);
    EXPECT_TRUE(Near(RunOne(kInt8Quantize, {x, scale, zero}, quantize, options), q));
    const DequantizeAttributes dequantize{DType::kF32, 0, 0, 0, 0};
    EXPECT_TRUE(Near(RunOne(kInt8Dequantize, {q, scale, zero}, dequantize, options),
                     RunOne(kDequantize, {q, scale, zero}, dequantize)));
  }
}

}  // namespace
}  // namespace preheat::testing
