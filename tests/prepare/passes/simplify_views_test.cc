#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "simplify_views";

// Returns the text of a method with a single node.
std::string Single(const std::string& type, const std::string& node) {
  return "method(%x: " + type + ") {\n %y = " + node + "\n yield(%y) }";
}

TEST(SimplifyViews, MergesPermutesAndReshapes) {
  EXPECT_TRUE(Rewrites({kPass}, R"(method(%x: f32[2,3,4]) {
    %a = permute(%x) axes=[1,2,0]
    %b = permute(%a) axes=[0,2,1]
    %c = reshape(%b) sizes=[6,4]
    %d = unsqueeze(%c) axis=1
    %e = reshape(%d) sizes=[-1,2]
    yield(%e) })",
                       R"(method(%x: f32[2,3,4]) {
    %b = permute(%x) axes=[1,0,2]
    %e = reshape(%b) sizes=[12,2]
    yield(%e) })"));
}

TEST(SimplifyViews, DropsWhatChangesNothing) {
  for (const char* node :
       {"binary(%x, f32(1)) op=multiply", "binary(f32(1), %x) op=multiply", "binary(%x, f32(1)) op=divide",
        "binary(%x, f32(0)) op=subtract", "cast(%x) dtype=f32", "pad(%x) before=[0,0] after=[0,0]",
        "slice(%x) axis=1 stop=3 step=1", "broadcast(%x) sizes=[-1,3]", "reshape(%x) sizes=[2,-1]",
        "permute(%x) axes=[0,1]", "unary(%x) op=clamp alpha=-inf beta=inf"}) {
    EXPECT_TRUE(Rewrites({kPass}, Single("f32[2,3]", node), "method(%x: f32[2,3]) { yield(%x) }"));
  }
  EXPECT_TRUE(Rewrites({kPass}, Single("i32[3]", "binary(%x, i32(0)) op=add"), "method(%x: i32[3]) { yield(%x) }"));
  EXPECT_TRUE(Rewrites({kPass}, Single("bool[3]", "binary(bool(1), %x) op=and"), "method(%x: bool[3]) { yield(%x) }"));
}

TEST(SimplifyViews, KeepsWhatChangesSomething) {
  for (const char* node :
       {"binary(f32(1), %x) op=divide", "binary(%x, f32(0)) op=add", "binary(%x, f32(-0)) op=subtract",
        "binary(%x, f32(1)) op=multiply activation=tanh", "pad(%x) before=[0,1] after=[0,-1]",
        "slice(%x) axis=1 stop=2 step=1", "permute(%x) axes=[1,0]"}) {
    EXPECT_TRUE(Declines(kPass, Single("f32[3,3]", node)));
  }
  EXPECT_TRUE(Declines(kPass, "$one: f32[1,1] = [1]\n" + Single("f32[3]", "binary(%x, $one) op=multiply")));
}

TEST(SimplifyViews, DoesNotTakeBoundsForSizes) {
  for (const char* node :
       {"slice(%x) stop=4 step=1", "broadcast(%x) sizes=[4,1]", "reshape(%x) sizes=[4,1]", "select(%x) axis=1"}) {
    EXPECT_TRUE(Declines(kPass, Single("f32[<=4,1]", node)));
  }
}

TEST(SimplifyViews, KeepsTheCheckOfADeclaredSize) {
  EXPECT_TRUE(Declines(kPass, "method(%x: f32[<=4]) {\n %y: f32[4] = binary(%x, f32(1)) op=multiply\n yield(%y) }"));
}

TEST(SimplifyViews, MergesCastsOnlyAfterAnExactOne) {
  constexpr char kText[] = "method(%x: f32[9]) {\n %a = cast(%x) dtype=f64\n %b = cast(%a) dtype=f32\n yield(%b) }";
  EXPECT_TRUE(Rewrites({kPass}, kText, "method(%x: f32[9]) { yield(%x) }"));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "f64", "f16")));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "f64", "i64")));
}

TEST(SimplifyViews, MergesClampsThatOverlap) {
  constexpr char kText[] = R"(method(%x: f32[9]) {
    %a = unary(%x) op=clamp alpha=1 beta=inf
    %b = unary(%a) op=clamp alpha=-inf beta=2
    yield(%b) })";
  EXPECT_TRUE(Rewrites({kPass}, kText, Single("f32[9]", "unary(%x) op=clamp alpha=1 beta=2")));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "beta=2", "beta=0.5")));
}

TEST(SimplifyViews, MergesConcatsAlongOneAxis) {
  constexpr char kText[] = R"(method(%x: f32[2,2], %y: f32[4,2]) {
    %a = concat(%x, %x)
    %b = concat(%y, %a) axis=0
    yield(%b) })";
  EXPECT_TRUE(Rewrites({kPass}, kText, "method(%x: f32[2,2], %y: f32[4,2]) {\n %b = concat(%y, %x, %x)\n yield(%b) }"));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "axis=0", "axis=1")));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "yield(%b)", "yield(%a, %b)")));
}

TEST(SimplifyViews, DropsABroadcastThatTheOtherOperandImplies) {
  constexpr char kText[] = R"(method(%x: f32[<=4], %z: f32[<=4]) {
    %n = size(%x)
    %twos = broadcast(f32(2)) sizes=[%n]
    %y = binary(%x, %twos) op=add
    yield(%y) })";
  EXPECT_TRUE(Rewrites({kPass}, kText,
                       "method(%x: f32[<=4], %z: f32[<=4]) {\n %y = binary(%x, f32(2)) op=add\n yield(%y) }",
                       {{{{1}, {3}}}}));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "size(%x)", "size(%z)")));
}

TEST(SimplifyViews, AMatMulSharesWeightsThatWereRepeated) {
  constexpr char kText[] = R"($w: f32[4,5] = random
    method(%x: f32[<=3,2,4], %z: f32[<=3]) {
      %n = size(%x)
      %each = broadcast($w) sizes=[%n,4,5]
      %y = matmul(%x, %each)
      yield(%y) })";
  EXPECT_TRUE(Rewrites({kPass}, kText, R"($w: f32[4,5] = random
    method(%x: f32[<=3,2,4], %z: f32[<=3]) {
      %y = matmul(%x, $w)
      yield(%y) })",
                       {{{{2, 1, 4}, {1}}}}));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "size(%x)", "size(%z)")));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "f32[4,5]", "f32[4,1]")));
}

TEST(SimplifyViews, ComputesBeforeItBroadcasts) {
  EXPECT_TRUE(Rewrites({kPass}, R"(method(%x: bool[3]) {
    %a = broadcast(%x) sizes=[4,3]
    %b = where(%a, f32(0), f32(-inf))
    yield(%b) })",
                       R"(method(%x: bool[3]) {
    %a = where(%x, f32(0), f32(-inf))
    %b = broadcast(%a) sizes=[4,3]
    yield(%b) })"));
}

constexpr char kFlattenedLinear[] = R"($w: f32[4,6] = random
  method(%x: f32[<=2,5,4]) {
    %b = size(%x)
    %n = size(%x) axis=1
    %in = reshape(%x) sizes=[%b,%n,4]
    %rows = binary(%b, %n) op=multiply
    %flat = reshape(%in) sizes=[%rows,4]
    %product = matmul(%flat, $w)
    %y = reshape(%product) sizes=[%b,%n,6]
    yield(%y) })";

TEST(SimplifyViews, TakesTheReshapesAroundAMatMulAway) {
  EXPECT_TRUE(Rewrites({kPass}, kFlattenedLinear, R"($w: f32[4,6] = random
    method(%x: f32[<=2,5,4]) {
      %b = size(%x)
      %n = size(%x) axis=1
      %in = reshape(%x) sizes=[%b,%n,4]
      %y = matmul(%in, $w)
      yield(%y) })",
                       {{{{1, 3, 4}}, {{2, 0, 4}}}}));
}

TEST(SimplifyViews, LeavesAReshapeAfterALongChainOfMatMuls) {
  const auto chain = [](int length) {
    std::string text = "$w: f32[4,4] = random\nmethod(%p0: f32[6,4]) {\n";
    for (int i = 0; i < length; ++i) text += Format("%p{} = matmul(%p{}, $w)\n", i + 1, i);
    return text + Format("%y = reshape(%p{}) sizes=[2,3,4]\n", length) + "yield(%y) }";
  };
  EXPECT_FALSE(Declines("simplify_views", chain(15)));
  EXPECT_TRUE(Declines("simplify_views", chain(16)));
}

TEST(SimplifyViews, SplitsTheBatchOfAMatMul) {
  constexpr char kText[] = R"(method(%x: f32[2,3,4,5], %z: f32[6,5,4]) {
    %a = reshape(%x) sizes=[6,4,5]
    %p = matmul(%a, %z)
    %y = reshape(%p) sizes=[2,3,4,4]
    yield(%y) })";
  EXPECT_TRUE(Rewrites({kPass}, kText, R"(method(%x: f32[2,3,4,5], %z: f32[6,5,4]) {
    %b = reshape(%z) sizes=[2,3,5,4]
    %y = matmul(%x, %b)
    yield(%y) })"));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "[2,3,4,4]", "[2,6,2,4]")));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "[2,3,4,4]", "[2,3,8,2]")));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "[6,5,4]", "[1,5,4]")));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "yield(%y)", "yield(%y, %p)")));
}

TEST(SimplifyViews, ReadsSizesWhereTheyArise) {
  EXPECT_TRUE(Rewrites({kPass}, R"($w: f32[4,6] = random
    method(%x: f32[<=5,4]) {
      %p = matmul(%x, $w)
      %rows = size(%p)
      %columns = size(%p) axis=1
      %y = reshape(%p) sizes=[%columns,%rows]
      yield(%y) })",
                       R"($w: f32[4,6] = random
    method(%x: f32[<=5,4]) {
      %p = matmul(%x, $w)
      %rows = size(%x)
      %y = reshape(%p) sizes=[6,%rows]
      yield(%y) })",
                       {{{{2, 4}}}}));
}

TEST(SimplifyViews, KeepsAReshapeThatChecksTheElementCount) {
  EXPECT_TRUE(Declines(kPass, R"(method(%x: f32[<=8], %z: f32[<=8]) {
    %n = size(%z)
    %a = reshape(%x) sizes=[%n]
    %b = reshape(%a) sizes=[-1,2]
    yield(%b) })"));
}

}  // namespace
}  // namespace preheat::testing
