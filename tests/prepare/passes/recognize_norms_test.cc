#include <cmath>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "recognize_norms";

std::string Formula(const std::string& nodes) { return "method(%x: f32[<=3,4]) {\n" + nodes + "\n yield(%y) }"; }

const Trials kOddRows = {{{{1, 1}}, {{2, 3}}},
                         {{HostTensor(DType::kF32, {3, 2}, {-INFINITY, -INFINITY, -INFINITY, 1, NAN, -INFINITY})}}};

constexpr char kRms[] = R"(%square = binary(%x, %x) op=multiply
  %mean = reduce(%square) op=mean axes=2 keep_axes=1
  %sum = binary(%mean, f32(0.125)) op=add
  %factor = unary(%sum) op=rsqrt
  %y = binary(%factor, %x) op=multiply)";

constexpr char kLayerNorm[] = R"(%mean = reduce(%x) op=mean axes=2 keep_axes=1
  %d = binary(%x, %mean) op=subtract
  %square = unary(%d) op=square
  %variance = reduce(%square) op=mean axes=2 keep_axes=1
  %sum = binary(%variance, f32(0.125)) op=add
  %root = unary(%sum) op=sqrt
  %y = binary(%d, %root) op=divide)";

const std::string kWithVariance = Edited(Edited(kLayerNorm, "%square = unary(%d) op=square", ""),
                                         "reduce(%square) op=mean", "reduce(%x) op=variance");

TEST(RecognizeNorms, RmsNorm) {
  EXPECT_TRUE(
      Rewrites({kPass}, Formula(kRms), Formula("%y = normalize(%x) first_axis=1 epsilon=0.125 rms=1"), kOddRows));
}

TEST(RecognizeNorms, LayerNorm) {
  const std::string norm = Formula("%y = normalize(%x) first_axis=1 epsilon=0.125");
  EXPECT_TRUE(Rewrites({kPass}, Formula(kLayerNorm), norm, kOddRows));
  EXPECT_TRUE(Rewrites({kPass}, Formula(kWithVariance), norm, kOddRows));
}

TEST(RecognizeNorms, OverALeadingAxis) {
  EXPECT_TRUE(Rewrites({kPass}, Formula(Edited(kLayerNorm, "axes=2", "axes=1")), Formula(R"(%t = permute(%x) axes=[1,0]
    %n = normalize(%t) first_axis=1 epsilon=0.125
    %y = permute(%n) axes=[1,0])")));
}

TEST(RecognizeNorms, DeclinesOtherFormulas) {
  for (const std::string& nodes : {Edited(kRms, "op=mean", "op=sum"),
                                   Edited(kRms, "(%factor, %x)", "(%factor, %square)"), Edited(kRms, "rsqrt", "sqrt"),
                                   Edited(kRms, "0.125", "-0.125"), Edited(kLayerNorm, "(%d, %root)", "(%x, %root)"),
                                   Edited(kWithVariance, "op=variance", "op=variance correction=1"),
                                   Edited(kWithVariance, "op=variance axes=2", "op=variance axes=1")}) {
    EXPECT_TRUE(Declines(kPass, Formula(nodes)));
  }
  EXPECT_TRUE(Declines(kPass, Edited(Formula(kRms), "f32", "f16")));
}

constexpr char kSafeSoftmax[] = R"(%p = softmax(%x) axis=1
  %masked = binary(%x, f32(-inf)) op=equal
  %seen = unary(%masked) op=bitwise_not
  %any = reduce(%seen) op=maximum axes=2 keep_axes=1
  %none = unary(%any) op=bitwise_not
  %y = where(%none, f32(0), %p))";

TEST(RecognizeNorms, SafeSoftmax) {
  EXPECT_TRUE(
      Rewrites({kPass}, Formula(kSafeSoftmax), Formula("%y = softmax(%x) axis=1 zero_masked_rows=1"), kOddRows));
  for (const std::string& nodes : {Edited(kSafeSoftmax, "axes=2", "axes=1"), Edited(kSafeSoftmax, "f32(0)", "f32(1)"),
                                   Edited(kSafeSoftmax, "-inf", "inf"), Edited(kSafeSoftmax, "maximum", "minimum")}) {
    EXPECT_TRUE(Declines(kPass, Formula(nodes)));
  }
}

}  // namespace
}  // namespace preheat::testing
