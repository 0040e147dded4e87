#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "separate_gathers";

std::string Method(const std::string& nodes) {
  return "method(%x: f32[<=3,6], %rows: i64[5,1], %left: i64[4], %right: i64[4], %w: f32[4]) {\n" + nodes +
         "\n yield(%y) }";
}

const std::string kBlend = Method(R"(%a = gather(%x, %rows, %left)
  %b = gather(%x, %rows, %right)
  %p = binary(%w, %b) op=multiply
  %y = binary(%a, %p) op=add)");

TEST(SeparateGathers, BlendsColumnsBeforeRowsAreRepeated) {
  EXPECT_TRUE(Rewrites({kPass}, kBlend, Method(R"(%a = gather(%x, %left) axis=1
    %r = select(%rows) axis=1
    %b = gather(%x, %right) axis=1
    %p = binary(%w, %b) op=multiply
    %s = binary(%a, %p) op=add
    %y = gather(%s, %r))"),
                       {{{{2, 6}, {5, 1}, {4}, {4}, {4}}}}));
}

TEST(SeparateGathers, KeepsArithmeticThatDependsOnTheRowAfterIt) {
  const auto with_weights = [](const std::string& text) { return Edited(text, "%w: f32[4]", "%w: f32[5,1]"); };
  EXPECT_TRUE(Rewrites({kPass}, with_weights(kBlend), with_weights(Method(R"(%c = gather(%x, %left) axis=1
    %r = select(%rows) axis=1
    %a = gather(%c, %r)
    %d = gather(%x, %right) axis=1
    %b = gather(%d, %r)
    %p = binary(%w, %b) op=multiply
    %y = binary(%a, %p) op=add)"))));
}

TEST(SeparateGathers, DeclinesPairsOfIndicesAndFewRows) {
  EXPECT_TRUE(Declines(kPass, Edited(kBlend, "i64[5,1]", "i64[5,4]")));
  EXPECT_TRUE(Declines(kPass, Edited(kBlend, "f32[<=3,6]", "f32[50,6]")));
}

}  // namespace
}  // namespace preheat::testing
