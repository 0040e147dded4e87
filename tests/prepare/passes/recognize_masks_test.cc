#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kPass[] = "recognize_masks";

// Attention of up to 9 queries over as many keys. `lines` compute %mask from the positions %row and %column.
std::string WithMask(const std::string& lines, const std::string& constants = "") {
  return constants + R"(
    method(%x: f32[<=2,2,9,4], %present: bool[<=2,1,1,9], %start: i64[]) {
    %n = size(%x) axis=2
    %positions = iota() stop=%n step=1
    %row = unsqueeze(%positions) axis=1
    %column = unsqueeze(%positions) axis=0
    )" + lines +
         R"(
    %y = attention(%x, %x, %x, %mask) scale=0.5
    yield(%y) })";
}

std::string Showing(const std::string& lines, const std::string& fill = "-inf") {
  return WithMask(lines + "\n%mask = where(%shown, f32(0), f32(" + fill + "))");
}

void ExpectNoMask(const std::string& text) {
  SCOPED_TRACE(text);
  EXPECT_THAT(Printed(text, {kPass}), Not(HasSubstr("9,9]")));
  const Trials trials{
      {{{2, 2, 5, 4}, {2, 1, 1, 5}, {}}, {{1, 2, 1, 4}, {1, 1, 1, 1}, {}}, {{1, 2, 0, 4}, {1, 1, 1, 0}, {}}}};
  EXPECT_TRUE(KeepsResults(text, OnlyPasses({kPass}), trials));
  EXPECT_TRUE(KeepsResults(text, {}, trials));
}

TEST(RecognizeMasks, TakesEveryComparisonOfPositions) {
  for (const char* operands : {"%row, %column", "%column, %row"}) {
    for (const char* op : {"less", "less_equal", "equal"})
      ExpectNoMask(Showing(Format("%shown = binary({}) op={}", operands, op)));
    for (const char* op : {"less", "less_equal", "not_equal"})
      ExpectNoMask(
          WithMask(Format("%hidden = binary({}) op={}\n%mask = where(%hidden, f32(-inf), f32(0))", operands, op)));
    for (const char* bound : {"%d, i64(2)", "i64(-3), %d", "%d, %start"})
      ExpectNoMask(Showing(Format("%d = binary({}) op=subtract\n%shown = binary({}) op=less", operands, bound)));
  }
}

TEST(RecognizeMasks, TakesWindowsChunksAndPackedSequences) {
  ExpectNoMask(Showing(R"(%d = binary(%row, %column) op=subtract
    %distance = unary(%d) op=abs
    %shown = binary(%distance, i64(2)) op=less_equal)"));
  ExpectNoMask(Showing(R"(%query = binary(%row, %start) op=add
    %late = binary(%query, %column) op=less
    %oldest = binary(%query, i64(3)) op=subtract
    %early = binary(%column, %oldest) op=less_equal
    %hidden = binary(%late, %early) op=or
    %shown = unary(%hidden) op=bitwise_not)"));
  ExpectNoMask(Showing(R"(%a = binary(%row, i64(4)) op=floor_divide
    %b = binary(%column, i64(4)) op=floor_divide
    %shown = binary(%a, %b) op=equal)"));
  ExpectNoMask(Showing(R"(%begins = cast(%present) dtype=i64
    %sequence = accumulate(%begins) axis=3
    %of_query = permute(%sequence) axes=[0,1,3,2]
    %shown = binary(%of_query, %sequence) op=equal)"));
}

// With padding on the left, the first queries see no key. A finite mask then gives them the mean of all values.
TEST(RecognizeMasks, LeavesOneElementForEachKeyOfPadding) {
  for (const char* fill : {"-inf", "-3.4028235e+38"}) {
    ExpectNoMask(Showing("%past = binary(%column, %row) op=less_equal\n%shown = binary(%past, %present) op=and", fill));
    ExpectNoMask(Showing("%query = permute(%present) axes=[0,1,3,2]\n%shown = binary(%query, %present) op=and", fill));
  }
}

TEST(RecognizeMasks, TakesRowsOfAConstant) {
  const std::string text = R"($table: f32[4,4] = [0,-inf,-inf,-inf, 0,0,-inf,-inf, -inf,0,0,-inf, -inf,-inf,-inf,-inf]
    method(%x: f32[1,2,3,4], %cache: f32[1,2,4,4], %positions: i64[3]) {
    %mask = gather($table, %positions)
    %y = attention(%x, %cache, %cache, %mask) scale=0.5
    yield(%y) })";
  std::mt19937 random(1);
  Trials trials;
  trials.inputs = {{HostTensor::Random(DType::kF32, {1, 2, 3, 4}, random),
                    HostTensor::Random(DType::kF32, {1, 2, 4, 4}, random), HostTensor(DType::kI64, {3}, {3, 2, 0})}};
  EXPECT_THAT(Printed(text, {kPass}), Not(HasSubstr("f32[3,4]")));
  EXPECT_TRUE(KeepsResults(text, OnlyPasses({kPass}), trials));
  EXPECT_TRUE(Declines(kPass, Edited(text, "[0,-inf,-inf,", "[0,-inf,0,")));
  EXPECT_TRUE(Declines(kPass, Edited(text, "[0,-inf,-inf,", "[0,-inf,-5,")));
}

TEST(RecognizeMasks, KeepsABiasThatIsAddedToTheMask) {
  const std::string text = WithMask(R"(%shown = binary(%column, %row) op=less
    %switch = where(%shown, f32(0), f32(-3e38))
    %mask = binary(%switch, $bias) op=add)",
                                    "$bias: f32[2,1,1] = [1,-2]");
  ExpectNoMask(text);
  EXPECT_TRUE(Declines(kPass, Edited(text, "[1,-2]", "[1,-3e38]")));
}

TEST(RecognizeMasks, Declines) {
  const std::string causal = "%shown = binary(%column, %row) op=less_equal";
  EXPECT_TRUE(Declines(kPass, Showing(causal, "-10000")));
  EXPECT_TRUE(Declines(kPass, Showing("%shown = binary(%column, %row) op=not_equal")));
  EXPECT_TRUE(
      Declines(kPass, Showing("%phase = binary(%column, i64(4)) op=remainder\n%shown = binary(%phase, %row) op=less")));
  EXPECT_TRUE(
      Declines(kPass, Showing("%past = binary(%column, %row) op=less\n%shown = binary(%past, %present) op=or")));
  EXPECT_TRUE(Declines(
      kPass, Showing("%d = binary(%row, %column) op=subtract\n%shown = binary(%d, i64(9000000000000000000)) op=less")));
}

TEST(RecognizeMasks, ALongSequenceNeedsLittleMoreMemoryThanItsOperands) {
  const PreparedGraph graph(Edited(Showing("%shown = binary(%column, %row) op=less_equal"), ",9", ",100000"));
  ASSERT_EQ(graph.error().message(), "");
  EXPECT_LT(graph.code().arena_bytes(), 3 * (2 * 2 * 100000 * 4 * sizeof(float)));
}

}  // namespace
}  // namespace preheat::testing
