#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kPass[] = "recognize_rotations";

constexpr char kHalves[] = R"(
  method(%x: f32[<=5,3,14], %angles: f32[1,14]) {
    %cos = unary(%angles) op=cos
    %sin = unary(%angles) op=sin
    %straight = binary(%x, %cos) op=multiply
    %first = slice(%x) axis=2 start=0 stop=7 step=1
    %second = slice(%x) axis=2 start=7 stop=1000 step=1
    %negated = unary(%second) op=negate
    %swapped = concat(%negated, %first) axis=2
    %crossed = binary(%sin, %swapped) op=multiply
    %y = binary(%straight, %crossed) op=add
    yield(%y)
  })";

constexpr char kPairs[] = R"(
  method(%x: f32[4,3,5,2], %cos: f32[4,1,5], %sin: f32[4,1,5]) {
    %a = select(%x) axis=3 index=0
    %kept = slice(%x) axis=3 start=1 stop=2 step=1
    %b = reshape(%kept) sizes=[4,3,5]
    %a_cos = binary(%a, %cos) op=multiply
    %b_sin = binary(%b, %sin) op=multiply
    %a_sin = binary(%a, %sin) op=multiply
    %b_cos = binary(%cos, %b) op=multiply
    %real = binary(%a_cos, %b_sin) op=subtract
    %imaginary = binary(%a_sin, %b_cos) op=add
    %left = unsqueeze(%real) axis=3
    %right = reshape(%imaginary) sizes=[4,3,5,1]
    %y = concat(%left, %right) axis=3
    yield(%y)
  })";

std::string Replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST(RecognizeRotationsTest, FindsHalves) {
  EXPECT_THAT(Printed(kHalves, {kPass}), AllOf(HasSubstr("rotate(%0, %2, %3)"), Not(HasSubstr("binary"))));
  EXPECT_TRUE(KeepsResults(kHalves, {}, {{{{1, 3, 14}, {1, 14}}, {{0, 3, 14}, {1, 14}}}}));
}

TEST(RecognizeRotationsTest, FindsPairs) {
  EXPECT_THAT(Printed(kPairs, {kPass}), AllOf(HasSubstr("rotate(%0, %1, %2) interleaved=1"), Not(HasSubstr("binary"))));
  EXPECT_TRUE(KeepsResults(kPairs));
}

TEST(RecognizeRotationsTest, DeclinesBroadcastsThatADynamicShapeRuleLetsPass) {
  // Unlike those of an input, these sizes are known but for the first.
  const std::string halves =
      Edited(Edited(kHalves, "%x: f32[<=5,3,14]", "%rows: f32[<=5,1,1], %row: f32[1,14]"), "%cos =", R"(%n = size(%rows)
    %x = broadcast(%row) sizes=[%n,1,14]
    %cos =)");
  EXPECT_THAT(Printed(halves, {kPass}), HasSubstr("rotate("));
  for (const char* table : {"%angles: f32[1,1]", "%angles: f32[3,14]"}) {
    const std::string text = Edited(halves, "%angles: f32[1,14]", table);
    EXPECT_TRUE(Declines(kPass, text));
    EXPECT_TRUE(KeepsResults(text));
  }
}

TEST(RecognizeRotationsTest, DeclinesNearMisses) {
  EXPECT_TRUE(Declines(kPass, Replaced(kHalves, "op=negate", "op=square")));
  EXPECT_TRUE(Declines(kPass, Replaced(kHalves, "(%negated, %first)", "(%first, %negated)")));
  EXPECT_TRUE(Declines(kPass, Replaced(kHalves, "start=0 stop=7", "start=1 stop=8")));
  EXPECT_TRUE(Declines(kPass, Replaced(kHalves, "%angles: f32[1,14]", "%angles: f32[3,1]")));
  EXPECT_TRUE(Declines(kPass, Replaced(kPairs, "index=0", "index=1")));
  EXPECT_TRUE(Declines(kPass, Replaced(kPairs, "(%cos, %b)", "(%sin, %b)")));
  EXPECT_TRUE(Declines(kPass, Replaced(kPairs, "(%a_cos, %b_sin)", "(%b_sin, %a_cos)")));
}

}  // namespace
}  // namespace preheat::testing
