#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "remove_dead_code";

TEST(RemoveDeadCode, ErasesChainsThatNothingReads) {
  EXPECT_TRUE(Rewrites({kPass}, R"(method(%x: f32[3]) {
    %a = unary(%x) op=exp
    %b = unary(%a) op=exp
    %y = unary(%x) op=abs
    yield(%y) })",
                       "method(%x: f32[3]) {\n %y = unary(%x) op=abs\n yield(%y) }"));
}

TEST(RemoveDeadCode, DropsACondResult) {
  EXPECT_TRUE(Rewrites({kPass}, R"(method(%x: f32[3], %go: bool[]) {
    %outer = unary(%x) op=exp
    %unused, %y = cond(%go) {
      %a = unary(%outer) op=exp
      yield(%a, %x)
    } {
      %b = unary(%x) op=abs
      yield(%b, %b)
    }
    yield(%y) })",
                       R"(method(%x: f32[3], %go: bool[]) {
    %y = cond(%go) {
      yield(%x)
    } {
      %b = unary(%x) op=abs
      yield(%b)
    }
    yield(%y) })"));
}

constexpr char kTwoCarries[] = R"(method(%x: f32[3]) {
  %start = unary(%x) op=abs
  %unused, %y = loop(i64(3), %start, %x) (%i: i64[], %sum: f32[3], %c: f32[3]) {
    %next_sum = binary(%sum, %c) op=add
    %next = unary(%c) op=sin
    yield(%next_sum, %next)
  }
  yield(%y) })";

TEST(RemoveDeadCode, DropsACarryThatOnlyFeedsItself) {
  EXPECT_TRUE(Rewrites({kPass}, kTwoCarries, R"(method(%x: f32[3]) {
    %y = loop(i64(3), %x) (%i: i64[], %c: f32[3]) {
      %next = unary(%c) op=sin
      yield(%next)
    }
    yield(%y) })"));
}

TEST(RemoveDeadCode, ErasesAWholeLoop) {
  EXPECT_TRUE(Rewrites({kPass}, Edited(kTwoCarries, "yield(%y)", "yield(%x)"), "method(%x: f32[3]) { yield(%x) }"));
}

TEST(RemoveDeadCode, KeepsACarryThatAnotherReadsAndAWriteToState) {
  EXPECT_TRUE(Declines(kPass, Edited(kTwoCarries, "unary(%c)", "unary(%sum)")));
  EXPECT_TRUE(
      Declines(kPass, "@s: f32[2] = state()\n method(%x: f32[2], %s: @s) {\n %y = unary(%x) op=exp\n yield(%y) }"));
}

}  // namespace
}  // namespace preheat::testing
