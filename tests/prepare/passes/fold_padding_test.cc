#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "fold_padding";

constexpr char kPaddedConv[] = R"($w: f32[4,3,2] = random
  method(%x: f32[<=1,2,7]) {
    %p = pad(%x) before=[0,0,2] after=[0,0,1]
    %t = permute(%p) axes=[0,2,1]
    %y = conv(%t, $w) stride=[2] dilation=[1] pad_before=[1] groups=1
    yield(%y) })";

TEST(FoldPadding, FoldsThroughAPermute) {
  EXPECT_TRUE(Rewrites({kPass}, kPaddedConv, R"($w: f32[4,3,2] = random
    method(%x: f32[<=1,2,7]) {
      %t = permute(%x) axes=[0,2,1]
      %y = conv(%t, $w) stride=[2] dilation=[1] pad_before=[3] pad_after=[1] groups=1
      yield(%y) })",
                       {{{{1, 2, 1}}, {{1, 2, 4}}}}));
}

TEST(FoldPadding, FoldsThroughAReshapeThatAddsAnAxis) {
  constexpr char kText[] = R"($w: f32[4,3,1,2] = random
    method(%x: f32[1,6,2]) {
      %p = pad(%x) before=[0,2,0] after=[0,0,0]
      %r = reshape(%p) sizes=[1,8,1,2]
      %y = conv(%r, $w) stride=[1,1] dilation=[1,1] groups=1
      yield(%y) })";
  EXPECT_TRUE(Rewrites({kPass}, kText, R"($w: f32[4,3,1,2] = random
    method(%x: f32[1,6,2]) {
      %r = reshape(%x) sizes=[1,6,1,2]
      %y = conv(%r, $w) stride=[1,1] dilation=[1,1] pad_before=[2] groups=1
      yield(%y) })"));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "[1,8,1,2]", "[1,4,2,2]")));
}

TEST(FoldPadding, KeepsTheZerosThatAnInfiniteWeightWouldTurnIntoNan) {
  EXPECT_TRUE(Declines(kPass, Edited(kPaddedConv, "f32[4,3,2] = random", "f32[1,3,2] = [1,inf,1,1,1,1]")));
  EXPECT_TRUE(Declines(kPass, Edited(Edited(kPaddedConv, "2,7])", "2,7], %w: f32[4,3,2])"), "%t, $w", "%t, %w")));
  const std::string quantized = Edited(Edited(kPaddedConv, "f32[4,3,2]", "i8[4,3,2]"), "%y = conv(%t, $w)",
                                       "%w = dequantize($w, f32(0.5)) dtype=f32\n %y = conv(%t, %w)");
  EXPECT_EQ(Printed(quantized, {kPass}).find("pad("), std::string::npos);
  EXPECT_TRUE(Declines(kPass, Edited(quantized, "f32(0.5)", "f32(inf)")));
}

TEST(FoldPadding, Declines) {
  EXPECT_TRUE(Declines(kPass, Edited(kPaddedConv, "pad(%x)", "pad(%x, f32(1))")));
  EXPECT_TRUE(Declines(kPass, Edited(kPaddedConv, "pad(%x)", "pad(%x) mode=reflect")));
  EXPECT_TRUE(Declines(kPass, Edited(kPaddedConv, "before=[0,0,2]", "before=[0,0,-1]")));
  EXPECT_TRUE(Declines(kPass, Edited(kPaddedConv, "before=[0,0,2]", "before=[1,0,2]")));
  EXPECT_TRUE(Declines(kPass, Edited(kPaddedConv, "groups=1", "groups=1 transposed=1")));
}

}  // namespace
}  // namespace preheat::testing
