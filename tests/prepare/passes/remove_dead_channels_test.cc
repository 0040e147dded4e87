#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;

constexpr char kPass[] = "remove_dead_channels";

// Also checks that the results stay the same.
std::string Pruned(const std::string& text, const Trials& trials = {}) {
  EXPECT_TRUE(KeepsResults(text, OnlyPasses({kPass}), trials));
  EXPECT_TRUE(KeepsResults(text, {}, trials));
  return Printed(text, {kPass});
}

// Filters 0, 2 and 3 of the first layer are zero.
constexpr char kSeparable[] = R"(
  $a: f32[5,1,2] = [0,0, 1,-2, 0,0, 0,0, 0.5,3]
  $b: f32[5] = [1,2,-3,4,5]
  $d: f32[5,3,1] = random
  $c: f32[3,1,5] = random
  method(%x: f32[1,<=6,2]) {
    %p = conv(%x, $a, $b) stride=[1] dilation=[1] groups=1
    %r = unary(%p) op=clamp beta=6
    %q = conv(%r, $d) stride=[1] dilation=[1] groups=5 activation=hardswish
    %y = conv(%q, $c) stride=[1] dilation=[1] groups=1
    yield(%y) })";

TEST(RemoveDeadChannels, FoldsConstantChannelsIntoTheNextBias) {
  EXPECT_THAT(Pruned(kSeparable, {{{{1, 3, 2}}}}), HasSubstr("groups=3"));
}

TEST(RemoveDeadChannels, APaddedConvTakesOnlyChannelsOfZeros) {
  EXPECT_THAT(Pruned(Edited(kSeparable, "groups=5", "pad_before=[1] groups=5")), HasSubstr("groups=4"));
}

TEST(RemoveDeadChannels, AnInfiniteInputStillGivesNan) {
  const HostTensor x(DType::kF32, {1, 4, 2}, {HUGE_VAL, 1, 2, 3, 4, 5, 6, 7});
  const Expected<HostTensors> results = PreparedGraph(kSeparable).Run({x});
  ASSERT_TRUE(results.ok());
  EXPECT_TRUE(std::isnan((*results)[0].Values().front()));
  EXPECT_TRUE(std::isfinite((*results)[0].Values().back()));
}

TEST(RemoveDeadChannels, LeavesChannelsThatSomethingElseReads) {
  EXPECT_TRUE(Declines(kPass, Edited(kSeparable, "yield(%y)", "yield(%y, %r)")));
  EXPECT_TRUE(Declines(kPass, Edited(kSeparable, "op=clamp beta=6", "op=sqrt")));
  EXPECT_TRUE(Declines(kPass, Edited(kSeparable, "-3,4,5]", "-3,inf,5]")));
}

TEST(RemoveDeadChannels, AResidualSumNeedsAChannelToBeDeadOnBothSides) {
  EXPECT_THAT(Pruned(R"(
    $a: f32[2,4] = [0,0,0,1, 0,0,0,2]
    $b: f32[2,4] = [0,0,3,0, 0,0,4,0]
    $s: f32[4] = random
    $c: f32[4,3] = random
    method(%x: f32[5,2]) {
      %p = matmul(%x, $a, $s)
      %q = matmul(%x, $b)
      %r = binary(%p, %q) op=add
      %t = binary($s, %r) op=multiply
      %y = matmul(%t, $c)
      yield(%y) })"),
              HasSubstr("f32[5,3] = binary"));
}

TEST(RemoveDeadChannels, Int8DropsUnreadChannelsAndWhatFeedsOnlyThem) {
  const std::string pruned = Pruned(R"(
    $a: i8[4,1,2] = [0,0, 9,-20, 30,7, -50,40]
    $b: i8[3,1,4] = [60,70,0,0, 5,0,0,-90, 0,0,80,0]
    $c: i8[2,1,3] = [50,-60,0, 70,80,0]
    $i: i32[4] = [900,5,-7,100]
    $j: i32[3] = [1,2,3]
    $k: i32[2] = [1,2]
    $l: f32[4] = random(0.03, 0.04)
    $m: f32[3] = random(0.01, 0.02)
    $n: f32[2] = random(0.01, 0.02)
    method(%x: f32[2,6,2]) {
      %q = quantize(%x, f32(0.03125), i32(0)) dtype=i8 min=-128 max=127
      %a = quantized_conv(%q, $a, $i, $l) stride=[1] dilation=[1] groups=1 zero_point=-9 min=-128 max=127
      %p = quantized_pool(%a) op=maximum size=[2] stride=[2] dilation=[1] input_zero_point=-9 multiplier=0.7 min=-128 max=127
      %b = quantized_conv(%p, $b, $j, $m) stride=[1] dilation=[1] groups=1 zero_point=3 min=-128 max=127
      %r = reshape(%b) sizes=[-1,1,3]
      %y = quantized_conv(%r, $c, $k, $n) stride=[1] dilation=[1] groups=1 input_zero_point=3 min=-128 max=127
      yield(%y) })");
  EXPECT_THAT(pruned, HasSubstr("i8[2,3,2] = quantized_pool"));
  EXPECT_THAT(pruned, HasSubstr("i8[6,1,2] = reshape"));
}

}  // namespace
}  // namespace preheat::testing
