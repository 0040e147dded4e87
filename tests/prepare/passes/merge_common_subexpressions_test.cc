#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "merge_common_subexpressions";

constexpr char kTwins[] = R"(method(%x: f32[<=3]) {
  %a = unary(%x) op=elu alpha=1 beta=1
  %b = unary(%x) op=elu beta=1 alpha=1
  %c = unary(%a) op=abs
  %d = unary(%b) op=abs
  yield(%c, %d) })";

TEST(MergeCommonSubexpressions, MergesChains) {
  EXPECT_TRUE(Rewrites({kPass}, kTwins, R"(method(%x: f32[<=3]) {
    %a = unary(%x) op=elu alpha=1 beta=1
    %c = unary(%a) op=abs
    yield(%c, %c) })"));
}

TEST(MergeCommonSubexpressions, TellsAttributesAndDeclaredTypesApart) {
  EXPECT_TRUE(Declines(kPass, Edited(kTwins, "beta=1 alpha=1", "beta=1 alpha=2")));
  EXPECT_TRUE(Declines(kPass, Edited(kTwins, "%b =", "%b: f32[3] =")));
}

TEST(MergeCommonSubexpressions, LeavesRandomNumbers) {
  EXPECT_TRUE(Declines(kPass, "method() {\n %a = random() dtype=f32\n %b = random() dtype=f32\n yield(%a, %b) }"));
}

TEST(MergeCommonSubexpressions, ARegionSeesOnlyWhatEnclosesIt) {
  constexpr char kText[] = R"(method(%x: f32[3], %go: bool[]) {
    %before = unary(%x) op=abs
    %y = cond(%go) {
      %a = unary(%x) op=exp
      yield(%a)
    } {
      %b = unary(%x) op=exp
      yield(%b)
    }
    %after = unary(%x) op=exp
    yield(%before, %y, %after) })";
  EXPECT_TRUE(Declines(kPass, kText));
  EXPECT_TRUE(Rewrites({kPass}, Edited(kText, "abs", "exp"), R"(method(%x: f32[3], %go: bool[]) {
    %before = unary(%x) op=exp
    %y = cond(%go) { yield(%before) } { yield(%before) }
    yield(%before, %y, %before) })"));
}

}  // namespace
}  // namespace preheat::testing
