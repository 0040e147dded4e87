#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "fold_batch_norm";

constexpr char kConstants[] = R"(
  $w: f32[3,1,2] = random
  $m: f32[2,6] = random
  $bias: f32[3] = random
  $scale: f32[3] = [2,-3,0.5]
  $shift: f32[3] = random
)";

const std::string kConvNorm = std::string(kConstants) + R"(method(%x: f32[<=2,3,2]) {
  %c = conv(%x, $w, $bias) stride=[1] dilation=[1] groups=1
  %s = binary(%c, $scale) op=multiply
  %y = binary($shift, %s) op=add
  yield(%y) })";

TEST(FoldBatchNorm, FoldsIntoAConv) {
  EXPECT_TRUE(Rewrites({kPass}, kConvNorm, std::string(kConstants) + R"(method(%x: f32[<=2,3,2]) {
    $filters = reshape($scale) sizes=[3,1,1]
    $w2 = binary($w, $filters) op=multiply
    $scaled = binary($bias, $scale) op=multiply
    $bias2 = binary($scaled, $shift) op=add
    %y = conv(%x, $w2, $bias2) stride=[1] dilation=[1] groups=1
    yield(%y) })",
                       {{{{1, 2, 2}}}}));
}

TEST(FoldBatchNorm, FoldsIntoAMatMulThroughAReshape) {
  constexpr char kHead[] = "$m: f32[2,6] = random\n $shift: f32[2,1] = random\n method(%x: f32[4,2]) {\n";
  EXPECT_TRUE(Rewrites({kPass}, std::string(kHead) + R"(
    %p = matmul(%x, $m)
    %r = reshape(%p) sizes=[4,2,3]
    %y = binary(%r, $shift) op=subtract
    yield(%y) })",
                       std::string(kHead) + R"(
    $spread = broadcast($shift) sizes=[1,2,3]
    $flat = reshape($spread) sizes=[6]
    $bias = unary($flat) op=negate
    %p = matmul(%x, $m, $bias)
    %y = reshape(%p) sizes=[4,2,3]
    yield(%y) })"));
}

TEST(FoldBatchNorm, FoldsIntoANormalize) {
  EXPECT_TRUE(Rewrites({kPass}, std::string(kConstants) + R"(method(%x: f32[4,3]) {
    %n = normalize(%x) first_axis=1 epsilon=0.001
    %s = binary($scale, %n) op=multiply
    %y = binary(%s, $shift) op=add
    yield(%y) })",
                       std::string(kConstants) + R"(method(%x: f32[4,3]) {
    %y = normalize(%x, $scale, $shift) first_axis=1 epsilon=0.001
    yield(%y) })"));
}

TEST(FoldBatchNorm, KeepsResultsOfGroupedAndTransposedConvs) {
  for (const char* kind : {"groups=3", "groups=3 transposed=1"}) {
    const std::string text =
        Edited(Edited(Edited(kConvNorm, "groups=1", kind), "2,3,2]", "2,3,6]"), "multiply", "divide");
    EXPECT_EQ(Printed(text, {kPass}).find("binary(%"), std::string::npos);
    EXPECT_TRUE(KeepsResults(text, OnlyPasses({kPass})));
  }
}

TEST(FoldBatchNorm, Declines) {
  EXPECT_TRUE(Declines(kPass, Edited(kConvNorm, "yield(%y)", "yield(%y, %c)")));
  EXPECT_TRUE(Declines(kPass, Edited(kConvNorm, "groups=1", "groups=1 activation=tanh")));
  EXPECT_TRUE(Declines(kPass, Edited(kConvNorm, "$w, $bias)", "$w, $bias, $shift)")));
  EXPECT_TRUE(Declines(kPass, Edited(kConvNorm, "$scale: f32[3]", "$scale: f32[3,1]")));
  EXPECT_TRUE(Declines(kPass, Edited(kConvNorm, "[2,-3,0.5]", "[2,inf,0.5]")));
  EXPECT_TRUE(Declines(kPass, Edited(kConvNorm, "[2,-3,0.5]", "[2,3e38,0.5]")));
  EXPECT_TRUE(Declines(kPass, Edited(kConvNorm, "(%c, $scale) op=multiply", "($scale, %c) op=divide")));
  EXPECT_TRUE(Declines(kPass, Edited(kConvNorm, "f32", "f16")));
  EXPECT_TRUE(Declines(kPass, Edited(Edited(kConvNorm, "2,3,2]", "2,3,2], %w: f32[3,1,2]"), "%x, $w", "%x, %w")));
}

TEST(FoldBatchNorm, KeepsOneCopyOfALargeSharedWeight) {
  constexpr char kText[] = R"($w: f32[520,520] = random
    method(%x: f32[1,520]) {
      %a = matmul(%x, $w)
      %s = binary(%a, f32(2)) op=multiply
      %b = matmul(%s, $w)
      %y = binary(%b, f32(3)) op=multiply
      yield(%y) })";
  EXPECT_TRUE(Declines(kPass, kText));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "multiply", "add")));
  EXPECT_EQ(Printed(Edited(kText, "f32(3)", "f32(2)"), {kPass}).find("binary(%"), std::string::npos);
}

TEST(FoldBatchNorm, DoesNotSpreadANumberOverAnImage) {
  EXPECT_TRUE(Declines(kPass, R"(method(%x: f32[2,256,256]) {
    %n = normalize(%x) first_axis=1 epsilon=0.001
    %y = binary(%n, f32(2)) op=multiply
    yield(%y) })"));
}

}  // namespace
}  // namespace preheat::testing
