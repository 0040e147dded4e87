#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "normalize_constant_layout";

constexpr char kReadEverywhere[] = R"($w: f32[2,3,4,5] order[1,0,3,2] = random
  method(%x: f32[2,3,4,5], %go: bool[]) {
    %a = binary(%x, $w) op=add
    %y = cond(%go) {
      %b = loop(i64(2), %a) (%i: i64[], %carry: f32[2,3,4,5]) {
        %next = binary(%carry, $w) op=multiply
        yield(%next)
      }
      yield(%b)
    } {
      %c = binary(%a, $w) op=subtract
      yield(%c)
    }
    yield(%y) })";

TEST(NormalizeConstantLayout, ReadersInAllRegionsShareOneContiguousCopy) {
  const std::string after = Edited(Edited(kReadEverywhere, "$w)", "$dense)"), "random", "random\n $dense = copy($w)");
  EXPECT_TRUE(Rewrites({kPass}, kReadEverywhere, after));
}

TEST(NormalizeConstantLayout, LeavesContiguousAndChannelsLastConstants) {
  EXPECT_TRUE(Declines(kPass, Edited(kReadEverywhere, "[1,0,3,2]", "[0,1,2,3]")));
  EXPECT_TRUE(Declines(kPass, Edited(kReadEverywhere, "[1,0,3,2]", "[0,2,3,1]")));
}

constexpr char kTransposedState[] = R"($start: f32[2,3] order[1,0] = [1,4,2,5,3,6]
  @s: f32[2,3] order[1,0] = state($start)
  method(%x: f32[2,3], %s: @s) -> (f32[2,3]) {
    %next = binary(%s, %x) op=add
    yield(%s, %next) })";

TEST(NormalizeConstantLayout, AStateBecomesContiguousAndKeepsItsContents) {
  EXPECT_TRUE(Rewrites({kPass}, kTransposedState, Edited(kTransposedState, "order[1,0] = state", "= state")));
  PreparedGraph prepared(kTransposedState);
  const HostTensor x(DType::kF32, {2, 3}, std::vector<double>(6, 1));
  EXPECT_THAT(FirstResult(prepared.Run({x})).Values(), ::testing::ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(NormalizeConstantLayout, APlanWithoutCodeLaysStateOutAsTheLaterOnesDo) {
  const std::unique_ptr<Graph> graph = Parsed(kTransposedState);
  ASSERT_TRUE(Prepare(*graph, {}, {}, {}).ok());
  EXPECT_TRUE(graph->states.at(0).type.IsRowMajor());
}

}  // namespace
}  // namespace preheat::testing
