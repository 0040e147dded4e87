#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kPass[] = "recognize_quantization";

// `body` defines %w, and may define %real from %x.
std::string Linear(const std::string& body, const std::string& input = "%x") {
  return Format(R"(
    $bytes: i8[300,64] = random(-128,127)
    $nibbles: i8[300,2,32] = random(-8,7)
    $zeros: i8[300,2,1] = random(0,0)
    $zero_points: i8[300,2,1] = random(-3,3)
    $by_group: f32[300,2,1] = random(0.01,0.1)
    $by_row: f32[300,1] = random(0.001,0.01)
    method(%x: f32[<=5,64]) {
      {}
      %t = permute(%w) axes=[1,0]
      %y = matmul({}, %t)
      yield(%y)
    })",
                body, input);
}

constexpr char kGroups[] = R"(
  %q = cast($nibbles) dtype=f32
  %z = cast($zeros) dtype=f32
  %centered = binary(%q, %z) op=subtract
  %groups = binary(%centered, $by_group) op=multiply
  %w = reshape(%groups) sizes=[300,64])";

// This is how torchao's operators decompose.
constexpr char kRounding[] = R"(
  %least = reduce(%x) op=minimum axes=2 keep_axes=1
  %most = reduce(%x) op=maximum axes=2 keep_axes=1
  %low = binary(%least, f32(0)) op=minimum
  %high = binary(%most, f32(0)) op=maximum
  %span = binary(%high, %low) op=subtract
  %step = binary(%span, f32(255)) op=divide
  %scale = unary(%step) op=clamp alpha=1e-7 beta=inf
  %below = binary(%low, %scale) op=divide
  %whole = unary(%below) op=round
  %wanted = binary(f32(-128), %whole) op=subtract
  %held = unary(%wanted) op=clamp alpha=-128 beta=127
  %zero_byte = cast(%held) dtype=i8
  %zero = cast(%zero_byte) dtype=f32
  %inverse = unary(%scale) op=reciprocal
  %steps = binary(%x, %inverse) op=multiply
  %rounded = unary(%steps) op=round
  %moved = binary(%rounded, %zero) op=add
  %clamped = unary(%moved) op=clamp alpha=-128 beta=127
  %level_bytes = cast(%clamped) dtype=i8
  %levels = cast(%level_bytes) dtype=f32
  %back = binary(%levels, %zero) op=subtract
  %real = binary(%back, %scale) op=multiply)";

Names Kernels(const std::string& text) {
  EXPECT_TRUE(KeepsResults(text, {}, {{{{1, 64}}}, {}, 1e-4}));
  const PreparedGraph prepared(text);
  Names kernels = prepared.error().ok() ? prepared.Kernels() : Names();
  kernels.erase(std::remove(kernels.begin(), kernels.end(), "copy"), kernels.end());
  return kernels;
}

TEST(RecognizeQuantizationTest, KeepsCastWeightsAsIntegers) {
  const std::string scaled_last = Edited(Linear("%w = cast($bytes) dtype=f32"), "yield(%y)",
                                         "%scaled = binary(%y, f32(0.01)) op=multiply\nyield(%scaled)");
  EXPECT_THAT(Kernels(scaled_last), Contains("weight_only_matmul"));
  EXPECT_THAT(Kernels(Linear("%q = cast($bytes) dtype=f32\n%w = binary($by_row, %q) op=multiply")),
              ElementsAre("weight_only_matmul"));
  EXPECT_THAT(Kernels(Linear(kGroups)), ElementsAre("weight_only_matmul"));
  EXPECT_THAT(Printed(Linear(kGroups), {"fold_constants", kPass}), HasSubstr("group_size=32"));
  EXPECT_THAT(Kernels(Linear(Edited(kGroups, "$zeros", "$zero_points"))), Contains("weight_only_matmul"));
}

TEST(RecognizeQuantizationTest, LeavesOtherArithmeticOnCastWeights) {
  EXPECT_TRUE(Declines(kPass, Linear("%q = cast($bytes) dtype=f32\n%w = binary(%q, $by_row) op=add")));
  EXPECT_TRUE(Declines(kPass, Linear("%q = cast($bytes) dtype=f32\n%w = binary($by_row, %q) op=subtract")));
  EXPECT_TRUE(Declines(kPass, Linear("%u = cast($bytes) dtype=u8\n%w = cast(%u) dtype=f32")));
}

TEST(RecognizeQuantizationTest, FindsTheRoundingOfRows) {
  EXPECT_THAT(Kernels(Linear(std::string(kRounding) + kGroups, "%real")),
              ElementsAre("quantize_dynamically", "dynamic_matmul"));
  const std::pair<const char*, const char*> misses[] = {
      {"f32(255)", "f32(254)"},
      {"binary(%least, f32(0))", "binary(%least, f32(1))"},
      {"op=maximum axes=2", "op=sum axes=2"},
      {"(%moved) op=clamp alpha=-128", "(%moved) op=clamp alpha=-127"},
      {"unary(%steps) op=round", "unary(%steps) op=floor"},
      {"binary(%back, %scale)", "binary(%back, %step)"}};
  for (const auto& [from, to] : misses) {
    const std::string text = Linear(Edited(kRounding, from, to) + kGroups, "%real");
    EXPECT_THAT(Printed(text, {kPass}), Not(HasSubstr("choose_quantization"))) << to;
  }
}

TEST(RecognizeQuantizationTest, DequantizesOnlyTheRowsThatAreGathered) {
  const std::string text = R"(
    $table: i8[300,64] = random(-128,127)
    $scales: f32[300,1] = random(0.001,0.01)
    method(%ids: i64[2,3]) {
      %q = cast($table) dtype=f32
      %all = binary(%q, $scales) op=multiply
      %y = gather(%all, %ids)
      yield(%y)
    })";
  EXPECT_TRUE(KeepsResults(text));
  EXPECT_THAT(Printed(text, {kPass}), Not(HasSubstr("f32[300,64]")));
}

}  // namespace
}  // namespace preheat::testing
