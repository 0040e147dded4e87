#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "sink_views";

std::string Method(const std::string& nodes) {
  return "method(%x: f32[1,6,4], %w: f32[4], %z: f32[6,1,4]) {\n %n = normalize(%x) first_axis=2 epsilon=0.5\n" +
         nodes + "\n yield(%y) }";
}

TEST(SinkViews, MovesAReshapeThatKeepsTheAxesPastAnyOperands) {
  const std::string before = Method("%v = reshape(%n) sizes=[6,1,4]\n %y = binary(%z, %v) op=subtract");
  EXPECT_TRUE(Rewrites({kPass}, before, Method(R"(%u = reshape(%z) sizes=[1,6,4]
    %s = binary(%u, %n) op=subtract
    %y = reshape(%s) sizes=[6,1,4])")));
}

TEST(SinkViews, MovesAPermutePastEachNodeOfAChain) {
  EXPECT_TRUE(Rewrites({kPass}, Method(R"(%v = permute(%n) axes=[1,0,2]
    %t = unary(%v) op=tanh
    %y = binary(%v, %t) op=multiply)"),
                       Method(R"(%t = unary(%n) op=tanh
    %p = binary(%n, %t) op=multiply
    %y = permute(%p) axes=[1,0,2])")));
}

TEST(SinkViews, MovesOtherReshapesOnlyPastScalarsAndOnlyForAnEpilogue) {
  const std::string before = Method("%v = reshape(%n) sizes=[2,3,4]\n %y = binary(%v, f32(2)) op=maximum");
  EXPECT_TRUE(Rewrites({kPass}, before, Method("%m = binary(%n, f32(2)) op=maximum\n %y = reshape(%m) sizes=[2,3,4]")));
  EXPECT_TRUE(Declines(kPass, Edited(before, "f32(2)", "%w")));
  EXPECT_TRUE(Declines(kPass, Edited(before, "yield(%y)", "yield(%y, %v)")));
}

TEST(SinkViews, LeavesViewsOfInputsAndViewsThatAreBroadcast) {
  EXPECT_TRUE(Declines(kPass, Method("%v = permute(%z) axes=[1,0,2]\n %y = binary(%v, %n) op=add")));
  EXPECT_TRUE(Declines(kPass, Method("%v = permute(%n) axes=[1,0,2]\n %y = binary(%v, %x) op=add")));
}

}  // namespace
}  // namespace preheat::testing
