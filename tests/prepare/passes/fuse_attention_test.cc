#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kPass[] = "fuse_attention";

constexpr char kHead[] =
    "method(%q: f32[2,3,5,4], %k: f32[2,3,6,4], %v: f32[2,3,6,2], %m: f32[5,6], %hide: bool[5,6]) {\n";

const std::string kPlain = std::string(kHead) + R"(
  %kt = permute(%k) axes=[0,1,3,2]
  %product = matmul(%q, %kt)
  %scaled = binary(%product, f32(2)) op=divide
  %scores = binary(%m, %scaled) op=add
  %p = softmax(%scores) axis=3
  %y = matmul(%p, %v)
  yield(%y) })";

const std::string kFused = std::string(kHead) + R"(
  %mask = reshape(%m) sizes=[1,1,5,6]
  %y = attention(%q, %k, %v, %mask) scale=0.5
  yield(%y) })";

// Checks that the text is fused and keeps its results, also with the optimized kernel, whatever graph comes of it.
void ExpectFused(const std::string& text, const Trials& trials = {}) {
  EXPECT_THAT(Printed(text, {kPass}), ::testing::AllOf(HasSubstr("attention("), Not(HasSubstr("softmax("))));
  EXPECT_TRUE(KeepsResults(text, OnlyPasses({kPass}), trials));
  EXPECT_TRUE(KeepsResults(text, {}, {trials.shapes, trials.inputs, std::max(trials.tolerance, 1e-4)}));
}

TEST(FuseAttention, ScaleOnTheScores) { EXPECT_TRUE(Rewrites({kPass}, kPlain, kFused)); }

TEST(FuseAttention, ScaleOnQueriesAndKeysAroundBatchedProducts) {
  EXPECT_TRUE(Rewrites({"simplify_views", kPass}, std::string(kHead) + R"(
    %qs = binary(%q, f32(2)) op=multiply
    %kt = permute(%k) axes=[0,1,3,2]
    %ks = binary(%kt, f32(0.25)) op=multiply
    %q3 = reshape(%qs) sizes=[6,5,4]
    %k3 = reshape(%ks) sizes=[6,4,6]
    %s3 = matmul(%q3, %k3)
    %s = reshape(%s3) sizes=[2,3,5,6]
    %scores = binary(%s, %m) op=add
    %p = softmax(%scores) axis=3
    %p3 = reshape(%p) sizes=[6,5,6]
    %v3 = reshape(%v) sizes=[6,6,2]
    %y3 = matmul(%p3, %v3)
    %y = reshape(%y3) sizes=[2,3,5,2]
    yield(%y) })",
                       kFused));
}

TEST(FuseAttention, AFilledScoreHidesEvenNaN) {
  const std::string text = Edited(kPlain, "binary(%m, %scaled) op=add", "where(%hide, f32(-1000), %scaled)");
  std::mt19937 random(1);
  const auto numbers = [&](const Shape& shape) { return HostTensor::Random(DType::kF32, shape, random); };
  const HostTensor k = numbers({2, 3, 6, 4});
  k.as<float>()[0] = NAN;
  std::vector<double> hide(30);
  for (size_t i = 0; i < hide.size(); ++i) hide[i] = i % 6 == 0 || i < 6 ? 1 : 0;
  ExpectFused(
      text,
      {{},
       {{numbers({2, 3, 5, 4}), k, numbers({2, 3, 6, 2}), numbers({5, 6}), HostTensor(DType::kBool, {5, 6}, hide)}}});
  ExpectFused(Edited(text, "f32(-1000), %scaled", "%scaled, f32(-inf)"));
}

TEST(FuseAttention, OtherRanksAndSharedOperands) {
  const auto with_batches = [](const char* q, const char* k, const char* v, const char* axes, const char* axis) {
    const std::string head =
        Format("method(%q: f32[{}5,4], %k: f32[{}6,4], %v: f32[{}6,2], %m: f32[5,6]) {\n", q, k, v);
    return Edited(Edited(Edited(kPlain, kHead, head), "[0,1,3,2]", axes), "axis=3", axis);
  };
  ExpectFused(with_batches("", "", "", "[1,0]", "axis=1"));
  ExpectFused(with_batches("3,", "3,", "3,", "[0,2,1]", "axis=2"));
  ExpectFused(with_batches("2,3,", "2,1,", "2,1,", "[0,1,3,2]", "axis=3"));
  ExpectFused(with_batches("1,3,", "2,1,", "3,", "[0,1,3,2]", "axis=3"));
  ExpectFused(with_batches("2,2,3,", "2,2,1,", "1,2,1,", "[0,1,2,4,3]", "axis=4"));
}

TEST(FuseAttention, MasksAtSeveralStepsAndShapes) {
  ExpectFused(R"($bias: f32[3,5,5] = random
    $windows: f32[1,2,1,5,5] = random
    method(%q: f32[4,3,5,4], %kt: f32[4,3,4,5], %m: f32[5]) {
      %s = matmul(%q, %kt, _, %m)
      %a = binary(%s, $bias) op=add
      %b = binary(%a, f32(0.25)) op=multiply
      %c = reshape(%b) sizes=[2,2,3,5,5]
      %d = binary(%c, $windows) op=add
      %e = reshape(%d) sizes=[4,3,5,5]
      %p = softmax(%e) axis=3
      %y = matmul(%p, %q)
      yield(%y) })");
}

TEST(FuseAttention, ASoftmaxThatIsWidened) {
  const std::string text =
      Edited(Edited(kPlain, "f32[", "f16["), "%p = softmax(%scores) axis=3",
             "%wide = cast(%scores) dtype=f32\n %w = softmax(%wide) axis=3\n %p = cast(%w) dtype=f16");
  ExpectFused(text, {{}, {}, 3e-2});
}

constexpr char kDynamic[] = R"(method(%x: f32[<=2,7,4], %m: f32[<=7,7]) {
  %n = size(%x) axis=1
  %q = reshape(%x) sizes=[1,2,%n,4]
  %kt = permute(%q) axes=[0,1,3,2]
  %s = matmul(%q, %kt)
  %scores = binary(%s, %m) op=add
  %p = softmax(%scores) axis=3 zero_masked_rows=1
  %all = broadcast(%p) sizes=[1,2,%n,%n]
  %y = matmul(%all, %q)
  yield(%y) })";

TEST(FuseAttention, ADynamicLength) {
  ExpectFused(kDynamic, {{{{2, 3, 4}, {3, 3}}, {{2, 1, 4}, {1, 1}}, {{2, 5, 4}, {1, 5}}}});
  // This broadcast may repeat rows.
  EXPECT_TRUE(
      Declines(kPass, Edited(Edited(kDynamic, "[1,2,%n,%n]", "[1,2,%rows,%n]"), "%q =", "%rows = size(%m)\n %q =")));
}

constexpr char kRepeatedHeads[] = R"(method(%q: f32[1,6,5,4], %kv: f32[1,2,1,5,4]) {
  %wide = broadcast(%kv) sizes=[1,2,3,5,4]
  %k = reshape(%wide) sizes=[1,6,5,4]
  %y = attention(%q, %k, %k) scale=0.5
  yield(%y) })";

TEST(FuseAttention, RepeatedHeadsAreReadInPlace) {
  EXPECT_TRUE(Rewrites({kPass, "merge_common_subexpressions"}, kRepeatedHeads,
                       R"(method(%q: f32[1,6,5,4], %kv: f32[1,2,1,5,4]) {
    %k = reshape(%kv) sizes=[1,2,5,4]
    %y = attention(%q, %k, %k) scale=0.5
    yield(%y) })"));
  // Tiled heads are in another order, and both operands must be repeated.
  EXPECT_TRUE(
      Declines(kPass, Edited(Edited(kRepeatedHeads, "[1,2,1,5,4]", "[1,1,2,5,4]"), "[1,2,3,5,4]", "[1,3,2,5,4]")));
  EXPECT_TRUE(Declines(kPass, Edited(kRepeatedHeads, "%k, %k", "%k, %q")));
}

TEST(FuseAttention, DropsAMaskOfZeros) {
  constexpr char kText[] =
      "$m: f32[2] = [0,0]\n method(%q: f32[1,1,2,4]) {\n %y = attention(%q, %q, %q, $m) scale=1\n yield(%y) }";
  EXPECT_TRUE(Rewrites({kPass}, kText, Edited(kText, ", $m)", ")")));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "[0,0]", "[0,1]")));
}

TEST(FuseAttention, Declines) {
  for (const std::string& text :
       {Edited(kPlain, "yield(%y)", "yield(%y, %p)"), Edited(kPlain, "yield(%y)", "yield(%y, %product)"),
        Edited(kPlain, "axis=3", "axis=2"), Edited(kPlain, "axis=3", "axis=3 logarithm=1"),
        Edited(kPlain, "(%q, %kt)", "(%q, %kt) activation=tanh"),
        Edited(kPlain, "(%p, %v)", "(%p, %v) activation=tanh"),
        Edited(kPlain, "(%product, f32(2))", "(f32(2), %product)"), Edited(kPlain, "f32(2)", "%m"),
        Edited(kPlain, "f32(2)", "f32(0)"), Edited(kPlain, "op=add", "op=subtract"),
        Edited(kPlain, "binary(%m, %scaled) op=add", "where(%hide, f32(0), %scaled)")}) {
    EXPECT_TRUE(Declines(kPass, text));
  }
}

TEST(FuseAttention, ReadsACacheOfHalvesWithoutCastingIt) {
  constexpr char kBefore[] = R"(method(%q: f32[1,2,3,4], %k: bf16[1,6,2,4], %v: bf16[1,2,6,4]) {
    %wide = cast(%k) dtype=f32
    %keys = permute(%wide) axes=[0,2,1,3]
    %values = cast(%v) dtype=f32
    %y = attention(%q, %keys, %values) scale=0.5
    yield(%y) })";
  EXPECT_TRUE(Rewrites({"fuse_attention"}, kBefore, R"(method(%q: f32[1,2,3,4], %k: bf16[1,6,2,4], %v: bf16[1,2,6,4]) {
    %keys = permute(%k) axes=[0,2,1,3]
    %y = attention(%q, %keys, %v) scale=0.5
    yield(%y) })"));
  EXPECT_TRUE(KeepsResults(kBefore));
  EXPECT_TRUE(Declines("fuse_attention", Edited(kBefore, "%v: bf16", "%v: f16")));
  EXPECT_TRUE(Declines("fuse_attention", Edited(kBefore, "bf16", "f64")));
}

}  // namespace
}  // namespace preheat::testing
