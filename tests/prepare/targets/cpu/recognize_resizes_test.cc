#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kPass[] = "recognize_resizes";

// Bilinear doubling, with each blend written as a + (b - a) * t.
constexpr char kBilinear[] = R"(method(%x: f32[1,3,2,2]) {
  $up: i64[4,1] = [0,0,0,1]
  $down: i64[4,1] = [1,1,1,1]
  $left: i64[4] = [0,0,0,1]
  $right: i64[4] = [1,1,1,1]
  $ty: f32[4,1] = [0,0.25,0.75,0.25]
  $tx: f32[4] = [0,0.25,0.75,0.25]
  %a = gather(%x, $up, $left) axis=2
  %b = gather(%x, $up, $right) axis=2
  %c = gather(%x, $down, $left) axis=2
  %d = gather(%x, $down, $right) axis=2
  %ab = binary(%b, %a) op=subtract
  %tab = binary(%ab, $tx) op=multiply
  %top = binary(%a, %tab) op=add
  %cd = binary(%d, %c) op=subtract
  %tcd = binary(%cd, $tx) op=multiply
  %bottom = binary(%c, %tcd) op=add
  %rise = binary(%bottom, %top) op=subtract
  %part = binary($ty, %rise) op=multiply
  %y = binary(%top, %part) op=add
  yield(%y) })";

// Cubic resizing of 2 positions to 3 with aligned corners. Halfway between two, the weights are -3/32 and 19/32.
constexpr char kCubic[] = R"(method(%x: f32[1,3,2]) {
  $i0: i64[3] = [0,0,0]
  $i1: i64[3] = [0,0,1]
  $i2: i64[3] = [1,1,1]
  $outer: f32[3] = [0,-0.09375,0]
  $w1: f32[3] = [1,0.59375,1]
  $w2: f32[3] = [0,0.59375,0]
  %g0 = gather(%x, $i0) axis=2
  %g1 = gather(%x, $i1) axis=2
  %g2 = gather(%x, $i2) axis=2
  %t0 = binary(%g0, $outer) op=multiply
  %t1 = binary(%g1, $w1) op=multiply
  %t2 = binary(%g2, $w2) op=multiply
  %t3 = binary(%g2, $outer) op=multiply
  %s1 = binary(%t0, %t1) op=add
  %s2 = binary(%s1, %t2) op=add
  %y = binary(%s2, %t3) op=add
  yield(%y) })";

void ExpectResize(const std::string& text, const std::string& attributes) {
  EXPECT_THAT(Printed(text, {kPass}), AllOf(HasSubstr(attributes), Not(HasSubstr("gather"))));
  EXPECT_TRUE(KeepsResults(text, OnlyPasses({kPass})));
}

TEST(RecognizeResizes, MatchesTheTapsWhateverTheFormula) {
  ExpectResize(kBilinear, "mode=linear height=4 width=4");
  ExpectResize(kCubic, "mode=cubic height=1 width=3 align_corners=1");
}

TEST(RecognizeResizes, FindsAScaleInTheFormulaOfTheIndices) {
  const std::string text = Edited(Edited(kBilinear, "$left: i64[4] = [0,0,0,1]", R"($middles: f32[4] = [0.5,1.5,2.5,3.5]
    $scaled = binary($middles, f32(0.45)) op=multiply
    $at = binary($scaled, f32(0.5)) op=subtract
    $left = cast($at) dtype=i64)"),
                                  "$tx: f32[4] = [0,0.25,0.75,0.25]", "$tx: f32[4] = [0,0.175,0.625,0.075]");
  ExpectResize(text, "width_scale=2.222");
}

TEST(RecognizeResizes, DeclinesOtherWeightsIndicesAndImages) {
  for (const std::string& text :
       {Edited(kBilinear, "$tx: f32[4] = [0,0.25,", "$tx: f32[4] = [0,0.2501,"),
        Edited(kBilinear, "$left: i64[4] = [0,0,0,1]", "$left: i64[4] = [0,0,1,1]"),
        Edited(kBilinear, "binary(%cd, $tx)", "binary(%cd, $ty)"),
        Edited(Edited(kBilinear, "%x: f32[1,3,2,2]", "%x: f32[1,3,2,2], %z: f32[1,3,2,2]"), "%d = gather(%x",
               "%d = gather(%z"),
        Edited(kBilinear, "f32[1,3,2,2]", "f32[<=1,3,2,2]"), Edited(kCubic, "[1,0.59375,1]", "[1,0.5,1]")}) {
    EXPECT_TRUE(Declines(kPass, text));
  }
}

}  // namespace
}  // namespace preheat::testing
