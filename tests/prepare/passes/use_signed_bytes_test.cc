#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;

constexpr char kPass[] = "use_signed_bytes";

TEST(UseSignedBytesTest, MovesLevelsAndZeroPointsDown) {
  EXPECT_TRUE(Rewrites({kPass}, R"(method(%x: f32[<=4,6]) {
    %q = quantize(%x, f32(0.03), i32(100)) dtype=u8 min=5 max=255
    %t = permute(%q) axes=[1,0]
    %y = dequantize(%t, f32(0.03)) dtype=f32
    yield(%y) })",
                       R"(method(%x: f32[<=4,6]) {
    %q = quantize(%x, f32(0.03), i32(-28)) dtype=i8 min=-123 max=127
    %t = permute(%q) axes=[1,0]
    %y = dequantize(%t, f32(0.03), i32(-128)) dtype=f32
    yield(%y) })"));
}

TEST(UseSignedBytesTest, LeavesBytesThatOnlyEnterOrLeave) {
  EXPECT_TRUE(Declines(kPass, R"(method(%q: u8[4,6]) {
    %x = dequantize(%q, f32(0.03), i32(100)) dtype=f32
    %y = unary(%x) op=exp
    %r = quantize(%y, f32(0.03), i32(100)) dtype=u8 max=255
    yield(%r) })"));
}

TEST(UseSignedBytesTest, GivesIntegerKernelsToAnInputAndWeightsOfU8) {
  const std::string text = R"(
    $w: u8[8,3,3,4] = random(0,255)
    method(%q: u8[1,6,5,4]) {
      %x = dequantize(%q, f32(0.5), i32(3)) dtype=f32
      %w = dequantize($w, f32(0.002), i32(128)) dtype=f32
      %c = conv(%x, %w) stride=[1,1] dilation=[1,1] groups=1 pad_before=[1,1]
      %r = quantize(%c, f32(0.03), i32(100)) dtype=u8 max=255
      %y = dequantize(%r, f32(0.03), i32(100)) dtype=f32
      yield(%y)
    })";
  EXPECT_THAT(PreparedGraph(text).Kernels(), Contains("int8_conv"));
  EXPECT_TRUE(KeepsResults(text, OnlyPasses({kPass})));
  EXPECT_TRUE(KeepsResults(text, {}, {{}, {}, 0.031}));  // An integer conv is within one step.
}

}  // namespace
}  // namespace preheat::testing
