#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kResidual[] = "fuse_residual";
constexpr char kActivation[] = "fuse_activation";

constexpr char kBlock[] = R"($w: f32[3,1,3] = random
  method(%x: f32[<=2,4,3]) {
    %c = conv(%x, $w) stride=[1] dilation=[1] groups=1
    %late = unary(%x) op=abs
    %s = binary(%late, %c) op=add
    %y = unary(%s) op=clamp beta=6
    yield(%y) })";

TEST(FuseEpilogues, AConvTakesAResidualAndThenAnActivation) {
  EXPECT_TRUE(Rewrites({kResidual, kActivation}, kBlock, R"($w: f32[3,1,3] = random
    method(%x: f32[<=2,4,3]) {
      %late = unary(%x) op=abs
      %y = conv(%x, $w, _, %late) stride=[1] dilation=[1] groups=1 activation=clamp beta=6
      yield(%y) })",
                       {{{{1, 2, 3}}}}));
}

TEST(FuseResidual, TheLaterOfTwoProductsTakesTheOther) {
  EXPECT_TRUE(Rewrites({kResidual}, R"(method(%x: f32[3,3], %z: f32[3,3]) {
    %a = matmul(%x, %z)
    %b = matmul(%z, %x)
    %y = binary(%a, %b) op=add
    yield(%y) })",
                       R"(method(%x: f32[3,3], %z: f32[3,3]) {
    %a = matmul(%x, %z)
    %y = matmul(%z, %x, _, %a)
    yield(%y) })"));
}

TEST(FuseResidual, Declines) {
  EXPECT_TRUE(Declines(kResidual, Edited(kBlock, "yield(%y)", "yield(%y, %c)")));
  EXPECT_TRUE(Declines(kResidual, Edited(kBlock, "groups=1", "groups=1 activation=tanh")));
  EXPECT_TRUE(Declines(kResidual, Edited(kBlock, "$w)", "$w, _, %x)")));
  EXPECT_TRUE(Declines(kResidual, Edited(kBlock, "op=add", "op=subtract")));
  EXPECT_TRUE(Declines(kResidual, Edited(kBlock, "f32[3,1,3]", "f32[1,1,3]")));  // The sum is wider than the conv.
  // A call with one row would be broadcast to four.
  EXPECT_TRUE(Declines(kResidual, Edited(Edited(kBlock, "4,3]", "4,3], %z: f32[4,3]"), "unary(%x)", "unary(%z)")));
}

TEST(FuseResidual, DoesNotMoveAProductIntoALoop) {
  EXPECT_TRUE(Declines(kResidual, R"(method(%x: f32[3,3]) {
    %p = matmul(%x, %x)
    %y = loop(i64(4), %x) (%i: i64[], %c: f32[3,3]) {
      %next = binary(%c, %p) op=add
      yield(%next)
    }
    yield(%y) })"));
}

constexpr char kLinear[] = R"(method(%x: f32[4,4]) {
  %p = matmul(%x, %x)
  %r = reshape(%p) sizes=[2,8]
  %t = permute(%r) axes=[1,0]
  %y = unary(%t) op=gelu
  yield(%y) })";

TEST(FuseActivation, FusesThroughViews) {
  constexpr char kFused[] = R"(method(%x: f32[4,4]) {
    %p = matmul(%x, %x) activation=gelu
    %r = reshape(%p) sizes=[2,8]
    %y = permute(%r) axes=[1,0]
    yield(%y) })";
  EXPECT_TRUE(Rewrites({kActivation}, kLinear, kFused));
  EXPECT_TRUE(Rewrites({kActivation}, Edited(kLinear, "matmul(%x, %x)", "binary(%x, %x) op=multiply"),
                       Edited(kFused, "matmul(%x, %x)", "binary(%x, %x) op=multiply")));
}

TEST(FuseActivation, Declines) {
  EXPECT_TRUE(Declines(kActivation, Edited(kLinear, "yield(%y)", "yield(%y, %p)")));
  EXPECT_TRUE(Declines(kActivation, Edited(kLinear, "yield(%y)", "yield(%y, %r)")));
  EXPECT_TRUE(Declines(kActivation, Edited(kLinear, "matmul(%x, %x)", "matmul(%x, %x) activation=tanh")));
  EXPECT_TRUE(Declines(kActivation, Edited(kLinear, "gelu", "acos")));
  EXPECT_TRUE(Declines(kActivation, Edited(Edited(kLinear, "gelu", "clamp beta=6"), "f32", "i32")));
}

}  // namespace
}  // namespace preheat::testing
