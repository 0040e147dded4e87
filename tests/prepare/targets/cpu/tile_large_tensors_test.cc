#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kChain[] = R"(method(%x: f32[1,500,130,1]) {
  $u: f32[8,3,3,1] = random
  $v: f32[8,1,1,8] = random
  $w: f32[1,3,1,8] = random
  %a = conv(%x, $u) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=1
  %b = conv(%a, $v) stride=[1,1] dilation=[1,1] groups=1
  %y = conv(%b, $w) stride=[1,1] dilation=[1,1] pad_before=[1,0] pad_after=[1,0] groups=1
  yield(%y) })";

TEST(TileLargeTensors, HalvesTheArenaOfAChainOfLargeImages) {
  PrepareOptions untiled;
  untiled.Disable("tile_large_tensors");
  EXPECT_LT(2 * PreparedGraph(kChain).code().arena_bytes(), PreparedGraph(kChain, untiled).code().arena_bytes());
  EXPECT_TRUE(KeepsResults(kChain, {}, {{}, {}, 1e-4}));
}

TEST(TileLargeTensors, DeclinesSmallOrDynamicImagesAndTensorsThatAreNeededWhole) {
  EXPECT_TRUE(Declines("tile_large_tensors", Edited(kChain, "500", "200")));
  EXPECT_TRUE(Declines("tile_large_tensors", Edited(kChain, "500", "<=500")));
  EXPECT_TRUE(Declines("tile_large_tensors", Edited(kChain, "yield(%y)", "yield(%y, %a, %b)")));
}

}  // namespace
}  // namespace preheat::testing
