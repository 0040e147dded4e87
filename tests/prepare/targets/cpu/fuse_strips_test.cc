#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

constexpr char kPass[] = "fuse_strips";

constexpr char kBlock[] = R"($a: f32[70,1,1,5] = random
  $b: f32[70,3,3,1] = random
  $c: f32[5,1,1,70] = random(-0.1, 0.1)
  $bias: f32[70] = random
  method(%x: f32[<=2,<=12,<=61,5]) {
    %wide = conv(%x, $a, $bias) stride=[1,1] dilation=[1,1] groups=1 activation=clamp beta=6
    %deep = conv(%wide, $b) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=70 activation=hardswish
    %y = conv(%deep, $c, _, %x) stride=[1,1] dilation=[1,1] groups=1
    yield(%y) })";

PrepareOptions Fused() { return OnlyPasses({kPass, "fold_prepack", "reuse_in_place"}); }

TEST(FuseStrips, TheWideTensorsNeverExist) {
  const PreparedGraph graph(kBlock, Fused());
  EXPECT_THAT(graph.Kernels(), Contains("strip_conv"));
  EXPECT_LT(graph.code().arena_bytes(), 2 * 12 * 61 * 70 * sizeof(float) / 2);
  const Trials smaller{{{{1, 1, 1, 5}}, {{2, 7, 57, 5}}, {{0, 3, 3, 5}}}};
  for (const int threads : {1, 3})
    EXPECT_TRUE(KeepsResults(kBlock, Fused(), {smaller.shapes, {}, smaller.tolerance, threads}));
}

TEST(FuseStrips, AConvThatDoesNotNarrowStaysApart) {
  const std::string text = Edited(Edited(Edited(kBlock, "<=", ""), "[5,1,1,70]", "[70,1,1,70]"), ", _, %x", "");
  EXPECT_THAT(PreparedGraph(text, Fused()).Kernels(), ElementsAre("strip_conv", "conv"));
  EXPECT_TRUE(KeepsResults(text, Fused()));
}

TEST(FuseStrips, AnyWindowsKeepTheResults) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return static_cast<int>(1 + random() % most); };
  const auto window = [&] {
    return Format("stride=[{},{}] dilation=[{},{}] pad_before=[{},{}] pad_after=[{},{}]", up_to(2), up_to(2), up_to(2),
                  up_to(2), up_to(4) - 1, up_to(4) - 1, up_to(3) - 1, up_to(3) - 1);
  };
  for (int i = 0; i < 12; ++i) {
    const int inputs = up_to(4);
    const int channels = 90 + up_to(16);
    const std::string text = Format(R"($a: f32[{},{},{},{}] = random(-0.2, 0.2)
      $b: f32[{},{},{},1] = random(-0.5, 0.5)
      $c: f32[{},1,1,{}] = random(-0.1, 0.1)
      method(%x: f32[1,72,75,{}]) {
        %wide = conv(%x, $a) {} groups=1 activation=silu
        %deep = conv(%wide, $b) {} groups={}
        %y = conv(%deep, $c) stride=[1,1] dilation=[1,1] groups=1 activation=tanh
        yield(%y) })",
                                    channels, up_to(2), up_to(3), inputs, channels, up_to(5), up_to(5), up_to(3),
                                    channels, inputs, window(), window(), channels);
    ASSERT_THAT(PreparedGraph(text, Fused()).Kernels(), ElementsAre("strip_conv")) << text;
    EXPECT_TRUE(KeepsResults(text, Fused(), {{}, {}, Trials().tolerance, up_to(3)})) << text;
  }
}

TEST(FuseStrips, GoesWithSelectKernels) {
  PrepareOptions options;
  options.Disable("select_kernels");
  EXPECT_THAT(PreparedGraph(kBlock, options).Kernels(), Contains("conv").Times(3));
}

TEST(FuseStrips, Declines) {
  EXPECT_TRUE(Declines(kPass, Edited(kBlock, "<=2,", "1,")));  // It is small.
  EXPECT_TRUE(Declines(kPass, Edited(kBlock, "yield(%y)", "yield(%y, %wide)")));
  EXPECT_TRUE(Declines(kPass, Edited(kBlock, "$a, $bias)", "$a, _, $bias)")));
  EXPECT_TRUE(Declines(kPass, Edited(kBlock, "%wide, $b)", "%wide, $b, _, $bias)")));
  EXPECT_TRUE(Declines(kPass, Edited(kBlock, "f32", "f16")));
  EXPECT_TRUE(Declines(kPass, Edited(Edited(kBlock, "[70,3,3,1]", "[70,3,3,2]"), "groups=70", "groups=35")));
  EXPECT_TRUE(Declines(kPass, Edited(kBlock, "dilation=[1,1] pad_before=[1,1] pad_after=[1,1]",
                                     "dilation=[8,1] pad_before=[8,1] pad_after=[8,1]")));
}

}  // namespace
}  // namespace preheat::testing
