#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kPass[] = "fuse_dynamic_quantization";

// Defines %real, which is %x after dynamic quantization.
std::string Rounding(int first_axis, const std::string& range = "min=-128 max=127", const std::string& dtype = "i8") {
  return Format(R"(
    %scale, %zero = choose_quantization(%x) first_axis={} {} least_scale=1e-7
    %levels = quantize(%x, %scale, %zero) dtype={} {}
    %real = dequantize(%levels, %scale, %zero) dtype=f32)",
                first_axis, range, dtype, range);
}

constexpr char kConstants[] = R"(
  $bytes: i8[20,64] = random(-128,127)
  $small: i8[20,64] = random(-8,7)
  $pairs: u8[20,32] = random(0,255)
  $filters: i8[20,4,3,3] = random(-128,127)
  $channels: f32[20,1] = random(0.001,0.01)
  $filter_scales: f32[20,1,1,1] = random(0.001,0.01)
  $depths: f32[64] = random(0.001,0.01)
  $groups: bf16[20,2] = random(0.01,0.1)
  $zeros: i64[20,1] = random(0,0)
  $offsets: i64[20,1] = random(1,5)
  $unsigned: u8[20,64] = random(0,255)
  $unsigned_small: u8[20,64] = random(0,15)
  $quads: u8[20,16] = random(0,255)
  $group_offsets: f32[20,2] = random(-3,3)
  $filter_offsets: i32[20,1,1,1] = random(-30,30)
  $bias: f32[20] = random
)";

constexpr char kPerChannel[] = "dequantize($bytes, $channels) dtype=f32";

std::string MethodText(const std::string& x, const std::string& body) {
  return Format("{} method(%x: f32[{}]) {{}\nyield(%y)\n}", kConstants, x, body);
}

// `input` defines %real.
std::string Linear(const std::string& x, const std::string& input, const std::string& weights = kPerChannel) {
  return MethodText(x,
                    Format("{}\n%w = {}\n%t = permute(%w) axes=[1,0]\n%y = matmul(%real, %t, $bias)", input, weights));
}

std::string Replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

// The kernels that run after all passes, but for those that only move or measure. Also checks the results.
Names Kernels(const std::string& text, const std::vector<std::vector<Shape>>& shapes = {}) {
  EXPECT_TRUE(KeepsResults(text, {}, {shapes, {}, 1e-4}));
  const PreparedGraph prepared(text);
  Names kernels;
  for (const std::string& name : prepared.error().ok() ? prepared.Kernels() : Names()) {
    const bool moves =
        name == "size" || name == "permute" || name == "reshape" || name.find("copy") != std::string::npos;
    if (!moves) kernels.push_back(name);
  }
  return kernels;
}

// Whether the pass leaves the input to the float kernels, and keeps the results.
::testing::AssertionResult LeavesInput(const std::string& text) {
  const std::string printed = Printed(text, {kPass});
  if (printed.find("quantize_dynamically") != std::string::npos) return ::testing::AssertionFailure() << printed;
  return KeepsResults(text, OnlyPasses({kPass}), {{}, {}, 1e-4});
}

TEST(FuseDynamicQuantizationTest, KeepsEachFormOfWeightsAsIntegers) {
  const std::pair<const char*, const char*> forms[] = {
      {kPerChannel, "bits=8 group_size=64 scale=f32"},
      {"dequantize($bytes, f32(0.01)) dtype=f32", "bits=8 group_size=64 scale=f32"},
      {"dequantize($bytes, $channels, $zeros) dtype=f32", "bits=8 group_size=64 scale=f32"},
      {"dequantize($small, $channels) dtype=f32", "bits=4 group_size=64 scale=f32"},
      {"dequantize($small, $groups) dtype=f32 group_size=32", "bits=4 group_size=32 scale=bf16"},
      {"dequantize($pairs, $channels) dtype=f32 packed_bits=4 columns=64", "bits=4 group_size=64 scale=f32"},
      {"dequantize($pairs, $groups) dtype=f32 group_size=32 packed_bits=4 columns=64 high_first=1",
       "bits=4 group_size=32 scale=bf16"}};
  for (const auto& [weights, format] : forms) {
    SCOPED_TRACE(weights);
    const std::string text = Linear("<=9,64", Rounding(1), weights);
    EXPECT_THAT(Kernels(text, {{{1, 64}}, {{0, 64}}}), ElementsAre("quantize_dynamically", "dynamic_matmul"));
    EXPECT_THAT(Printed(text, {kPass}), HasSubstr(format));
  }
}

TEST(FuseDynamicQuantizationTest, ComputesOnlyTheRowsThatASliceKeeps) {
  const auto sliced = [](const std::string& input, const std::string& weights, const std::string& slice) {
    const std::string whole = Replaced(Linear("1,<=9,64", input, weights), "%y = ", "%all = ");
    return Replaced(whole, "yield", "%y = slice(%all) " + slice + " step=1\nyield");
  };
  const std::string last_row = "axis=1 start=-1 stop=9";
  for (const std::string weights : {kPerChannel, "dequantize($unsigned, $channels, $offsets) dtype=f32"}) {
    for (const std::string& input : {Rounding(2), std::string("%real = unary(%x) op=tanh")}) {
      const std::string text = sliced(input, weights, last_row);
      EXPECT_THAT(Printed(text, {kPass}), ::testing::ContainsRegex(",1,20] = (dynamic|weight_only)_matmul"));
      EXPECT_TRUE(KeepsResults(text, {}, {{{{1, 1, 64}}, {{1, 5, 64}}}, {}, 1e-4}));
    }
  }
  // All rows decide the scale of the first, and the second slices columns.
  for (const std::string& text :
       {sliced(Rounding(0), kPerChannel, last_row), sliced(Rounding(2), kPerChannel, "axis=2 start=0 stop=1")}) {
    EXPECT_THAT(Printed(text, {kPass}), HasSubstr("9,20] = dynamic_matmul"));
  }
}

TEST(FuseDynamicQuantizationTest, KeepsWeightsWithZeroPointsAtTheirWidth) {
  const std::pair<const char*, const char*> forms[] = {
      {"dequantize($bytes, $channels, $offsets) dtype=f32", "bits=8 group_size=64"},
      {"dequantize($bytes, f32(0.01), i32(-20)) dtype=f32", "bits=8 group_size=64"},
      {"dequantize($unsigned, $channels) dtype=f32", "bits=8 group_size=64"},
      {"dequantize($small, $groups, $group_offsets) dtype=f32 group_size=32", "bits=4 group_size=32"},
      {"dequantize($small, $channels, $group_offsets) dtype=f32 group_size=32", "bits=4 group_size=32"},
      {"dequantize($unsigned_small, $groups, $offsets) dtype=f32 group_size=32", "bits=4 group_size=32"},
      {"dequantize($pairs, $groups, $group_offsets) dtype=f32 group_size=32 packed_bits=4 columns=64",
       "bits=4 group_size=32"},
      {"dequantize($quads, $channels, $offsets) dtype=f32 packed_bits=2 columns=64", "bits=4 group_size=64"}};
  for (const auto& [weights, format] : forms) {
    SCOPED_TRACE(weights);
    const std::string text = Linear("<=9,64", Rounding(1), weights);
    EXPECT_THAT(Kernels(text, {{{1, 64}}, {{0, 64}}}), Contains("dynamic_matmul"));
    EXPECT_THAT(Printed(text, {kPass}), HasSubstr(format));
    const std::string weight_only = Linear("2,3,64", "%real = unary(%x) op=negate", weights);
    EXPECT_TRUE(KeepsResults(weight_only, OnlyPasses({kPass}), {{}, {}, 1e-4}));
    EXPECT_THAT(Printed(weight_only, {kPass}), HasSubstr("weight_only_matmul"));
  }
}

constexpr char kFixedRounding[] = R"(
  %levels = quantize(%x, f32(0.03), i32(-7)) dtype=i8 min=-128 max=127
  %real = dequantize(%levels, f32(0.03), i32(-7)) dtype=f32)";

TEST(FuseDynamicQuantizationTest, TakesAnInputWithAFixedScale) {
  EXPECT_THAT(Kernels(Linear("2,3,64", kFixedRounding)), ElementsAre("int8_quantize", "dynamic_matmul"));
}

TEST(FuseDynamicQuantizationTest, FusesAConvWhoseWeightsHaveZeroPoints) {
  for (const std::string& input : {Rounding(1), std::string(kFixedRounding)}) {
    EXPECT_THAT(Kernels(MethodText("2,4,6,7", input + R"(
      %pixels = permute(%real) axes=[0,2,3,1]
      %w = dequantize($filters, $filter_scales, $filter_offsets) dtype=f32
      %t = permute(%w) axes=[0,2,3,1]
      %c = conv(%pixels, %t, $bias) stride=[1,2] dilation=[2,1] pad_before=[1,1] groups=1
      %y = unary(%c) op=clamp beta=1)")),
                Contains("dynamic_conv"));
  }
}

TEST(FuseDynamicQuantizationTest, DequantizesOtherWeightsAheadOfTime) {
  const Names kernels = Kernels(R"(
    $w: i8[64,3,3,32] = random(-128,127)
    method(%x: f32[1,5,5,64]) {
      %w = dequantize($w, f32(0.001), i32(3)) dtype=f32
      %y = conv(%x, %w) stride=[1,1] dilation=[1,1] groups=2
      yield(%y)
    })");
  EXPECT_THAT(kernels, ElementsAre(Not(HasSubstr("dequantize"))));
}

TEST(FuseDynamicQuantizationTest, TakesOneScaleForAllAndUnsignedLevels) {
  EXPECT_THAT(Kernels(Linear("2,3,64", Rounding(0))), ElementsAre("quantize_dynamically", "dynamic_matmul"));
  EXPECT_THAT(Kernels(Linear("3,64", Rounding(1, "min=0 max=255", "u8"))),
              ElementsAre("quantize_dynamically", "dynamic_matmul"));
}

TEST(FuseDynamicQuantizationTest, LooksThroughViewsThatKeepRowsWhole) {
  const std::string rounding = Replaced(Rounding(2), "%real", "%whole");
  EXPECT_THAT(Kernels(Linear("2,3,64", rounding + "\n%real = reshape(%whole) sizes=[6,64]")),
              Contains("dynamic_matmul"));
  EXPECT_TRUE(LeavesInput(Linear("2,3,64", rounding + "\n%real = permute(%whole) axes=[1,0,2]")));
  EXPECT_TRUE(LeavesInput(Linear("3,2,32", rounding + "\n%real = reshape(%whole) sizes=[3,64]")));
}

TEST(FuseDynamicQuantizationTest, QuantizesOnceAndKeepsResidualAndActivationFused) {
  EXPECT_THAT(Kernels(MethodText("5,64", Rounding(1) + R"(
    %w = dequantize($bytes, $channels) dtype=f32
    %wt = permute(%w) axes=[1,0]
    %first = matmul(%real, %wt, $bias)
    %active = unary(%first) op=clamp beta=1
    %v = dequantize($small, $channels) dtype=f32
    %vt = permute(%v) axes=[1,0]
    %second = matmul(%real, %vt)
    %y = binary(%second, %active) op=add)")),
              ElementsAre("quantize_dynamically", "dynamic_matmul", "dynamic_matmul"));
}

TEST(FuseDynamicQuantizationTest, FusesAConvWithAScaleForEachImage) {
  const auto conv = [](int first_axis) {
    return MethodText("2,4,6,7", Rounding(first_axis) + R"(
      %pixels = permute(%real) axes=[0,2,3,1]
      %w = dequantize($filters, $filter_scales) dtype=f32
      %t = permute(%w) axes=[0,2,3,1]
      %y = conv(%pixels, %t, $bias) stride=[1,2] dilation=[1,1] pad_before=[1,1] groups=1)");
  };
  EXPECT_THAT(Kernels(conv(0)), ElementsAre("quantize_dynamically", "dynamic_conv"));
  EXPECT_THAT(Kernels(conv(1)), ElementsAre("quantize_dynamically", "dynamic_conv"));
  EXPECT_TRUE(LeavesInput(conv(2)));
}

TEST(FuseDynamicQuantizationTest, DeclinesNearMisses) {
  const std::string rounding = Rounding(1);
  EXPECT_TRUE(LeavesInput(Linear("3,64", rounding, "dequantize($bytes, $depths) dtype=f32")));
  EXPECT_TRUE(LeavesInput(Linear("3,64", Rounding(2))));
  EXPECT_TRUE(LeavesInput(Linear("3,64", Rounding(1, "min=-1000 max=1000", "i16"))));
  EXPECT_TRUE(LeavesInput(Linear("3,64", Replaced(rounding, "dtype=i8 min=-128", "dtype=i8 min=-100"))));
  EXPECT_TRUE(LeavesInput(Linear("3,64", Replaced(rounding, "(%levels, %scale, %zero)", "(%levels, %scale)"))));
  EXPECT_TRUE(LeavesInput(Linear(
      "3,64", Replaced(rounding, "%levels = quantize(%x", "%other = unary(%x) op=negate\n%levels = quantize(%other"))));
}

TEST(FuseDynamicQuantizationTest, DeclinesPackedWeightsWhoseDepthIsShuffled) {
  EXPECT_TRUE(LeavesInput("$row: u8[1,32] = random(0,255)" + MethodText("3,64", Rounding(1) + R"(
    %w = dequantize($row, f32(0.1)) dtype=f32 packed_bits=4 columns=64
    %cut = reshape(%w) sizes=[1,8,8]
    %shuffled = permute(%cut) axes=[0,2,1]
    %joined = reshape(%shuffled) sizes=[1,64]
    %t = permute(%joined) axes=[1,0]
    %y = matmul(%real, %t))")));
}

TEST(FuseDynamicQuantizationTest, KeepsLargeWeightsAsIntegersForAFloatInput) {
  const std::string text = R"(
    $w: i8[300,64] = random(-128,127)
    $scales: f32[300,1] = random(0.001,0.01)
    method(%x: f32[<=9,64]) {
      %w = dequantize($w, $scales) dtype=f32
      %t = permute(%w) axes=[1,0]
      %y = matmul(%x, %t)
      yield(%y)
    })";
  EXPECT_THAT(Kernels(text, {{{1, 64}}}), ElementsAre("weight_only_matmul"));
}

TEST(FuseDynamicQuantizationTest, OnlyARowThatIsNotFiniteGivesNaN) {
  PreparedGraph prepared(Linear("2,64", Rounding(1)));
  std::vector<double> values(128, 1);
  values[40] = HUGE_VAL;
  const std::vector<double> results = FirstResult(prepared.Run({HostTensor(DType::kF32, {2, 64}, values)})).Values();
  ASSERT_FALSE(results.empty());
  for (size_t i = 0; i < results.size(); ++i) EXPECT_EQ(std::isnan(results[i]), i < results.size() / 2);
}

}  // namespace
}  // namespace preheat::testing
