#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "propagate_channels_last";

// `%y` comes from `%c`, which is the input with its channels first.
std::string ChannelsFirst(const std::string& nodes, const std::string& type = "f32[2,3,4,6]") {
  return "$k: f32[6,1,1] = random(1, 2)\n method(%x: " + type + ") {\n %c = permute(%x) axes=[0,3,1,2]\n" + nodes +
         "\n yield(%y) }";
}

::testing::AssertionResult Sinks(const std::string& before, const std::string& after) {
  return Rewrites({kPass}, ChannelsFirst(before),
                  "$k: f32[6,1,1] = random(1, 2)\n method(%x: f32[2,3,4,6]) {\n" + after + "\n yield(%y) }");
}

TEST(PropagateChannelsLast, PermutesCancelAcrossElementwiseNodes) {
  EXPECT_TRUE(Sinks(R"(%a = unary(%c) op=tanh
                       %b = binary(%a, %c) op=add
                       %d = binary($k, %b) op=multiply
                       %y = permute(%d) axes=[0,2,3,1])",
                    R"(%a = unary(%x) op=tanh
                       %b = binary(%a, %x) op=add
                       $u = unsqueeze($k)
                       $p = permute($u) axes=[0,2,3,1]
                       %y = binary($p, %b) op=multiply)"));
}

TEST(PropagateChannelsLast, SinksThroughNodesWithAxes) {
  const std::pair<const char*, const char*> cases[] = {
      {"concat(%c, %c) axis=1", "concat(%x, %x) axis=3"},
      {"slice(%c) axis=2 start=1 stop=3 step=1", "slice(%x) axis=1 start=1 stop=3 step=1"},
      {"softmax(%c) axis=1", "softmax(%x) axis=3"},
      {"pad(%c) before=[0,1,2,0] after=[0,0,0,3]", "pad(%x) before=[0,2,0,1] after=[0,0,3,0]"},
      {"reduce(%c) op=sum axes=4 keep_axes=1", "reduce(%x) op=sum axes=2 keep_axes=1"},
      {"quantize(%c, f32(0.1)) dtype=i8 min=-128 max=127", "quantize(%x, f32(0.1)) dtype=i8 min=-128 max=127"},
  };
  for (const auto& [before, after] : cases) {
    EXPECT_TRUE(Sinks(Format("%y = {}", before), Format("%s = {}\n %y = permute(%s) axes=[0,3,1,2]", after)));
  }
}

TEST(PropagateChannelsLast, SinksThroughNodesThatChangeTheRank) {
  EXPECT_TRUE(Sinks("%y = reduce(%c) op=mean axes=12", "%y = reduce(%x) op=mean axes=6"));
  EXPECT_TRUE(
      Sinks("%y = select(%c) axis=2 index=1", "%s = select(%x) axis=1 index=1\n %y = permute(%s) axes=[0,2,1]"));
  EXPECT_TRUE(
      Sinks("%y = reshape(%c) sizes=[2,6,12]", "%s = reshape(%x) sizes=[2,12,6]\n %y = permute(%s) axes=[0,2,1]"));
  EXPECT_TRUE(
      Sinks("%y = unsqueeze(%c) axis=4", "%s = reshape(%x) sizes=[2,3,4,1,6]\n %y = permute(%s) axes=[0,4,1,2,3]"));
}

TEST(PropagateChannelsLast, AChannelShuffleStaysChannelsLast) {
  EXPECT_TRUE(Sinks(R"(%a = reshape(%c) sizes=[2,2,3,3,4]
                       %b = permute(%a) axes=[0,2,1,3,4]
                       %d = reshape(%b) sizes=[2,6,3,4]
                       %y = permute(%d) axes=[0,2,3,1])",
                    R"(%a = reshape(%x) sizes=[2,3,4,2,3]
                       %b = permute(%a) axes=[0,1,2,4,3]
                       %y = reshape(%b) sizes=[2,3,4,6])"));
}

TEST(PropagateChannelsLast, KeepsResultsAtAnySize) {
  const std::string text = ChannelsFirst(R"(%h = size(%c) axis=2
                                            %w = size(%c) axis=3
                                            %area = binary(%h, %w) op=multiply
                                            %a = binary(%c, $k) op=divide
                                            %b = reshape(%a) sizes=[2,6,%area]
                                            %y = slice(%b) axis=2 stop=%w step=1)",
                                         "f32[<=2,3,4,6]");
  EXPECT_NE(Printed(text, {kPass}), Printed(text));
  EXPECT_TRUE(KeepsResults(text, OnlyPasses({kPass}), {{{{2, 1, 3, 6}}, {{2, 3, 1, 6}}, {{2, 3, 4, 1}}}}));
}

TEST(PropagateChannelsLast, Declines) {
  EXPECT_TRUE(Declines(kPass, ChannelsFirst("%y = reshape(%c) sizes=[2,72]")));
  EXPECT_TRUE(Declines(kPass, Edited(ChannelsFirst("%y = unary(%c) op=exp"), "[0,3,1,2]", "[0,2,1,3]")));
  EXPECT_TRUE(Declines(kPass, ChannelsFirst("%y = quantize(%c, f32(0.1)) dtype=i8 min=-128 max=127 group_size=4")));
  // The other operand is the larger.
  constexpr char kMixed[] = R"(method(%x: f32[1,2,3], %z: f32[4,3,2]) {
    %c = permute(%x) axes=[0,2,1]
    %y = binary(%c, %z) op=add
    yield(%y) })";
  EXPECT_TRUE(Declines(kPass, kMixed));
  EXPECT_TRUE(Declines(kPass, Edited(kMixed, "binary(%c, %z) op=add", "concat(%c, %z)")));
}

}  // namespace
}  // namespace preheat::testing
