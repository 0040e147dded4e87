#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;
using ::testing::Not;

// The scales are powers of two, so the product of floats is exact too.
constexpr char kScores[] = R"(
  method(%x: f32[2,3,9], %y: f32[1,7,9]) {
    %p = quantize(%x, f32(0.03125), i32(-7)) dtype=i8 min=-128 max=127
    %q = quantize(%y, f32(0.0625), i32(20)) dtype=i8 min=-128 max=127
    %a = dequantize(%p, f32(0.03125), i32(-7)) dtype=f32
    %b = dequantize(%q, f32(0.0625), i32(20)) dtype=f32
    %t = permute(%b) axes=[0,2,1]
    %m = matmul(%a, %t)
    %r = quantize(%m, f32(0.25), i32(5)) dtype=i8 min=-100 max=127
    yield(%r)
  })";

TEST(FuseInt8MatMul, MultipliesComputedMatricesAsIntegers) {
  const PrepareOptions options(**FindFirmwareTarget("cortex-m4"));
  EXPECT_THAT(PreparedGraph(kScores, options).Kernels(), Contains("quantized_matmul"));
  EXPECT_TRUE(KeepsResults(kScores, options));
  for (const std::string& text :
       {Edited(kScores, "yield(%r)", "yield(%r, %m)"), Edited(kScores, "(%a, %t)", "(%x, %t)")}) {
    EXPECT_THAT(PreparedGraph(text, options).Kernels(), Not(Contains("quantized_matmul")));
  }
}

}  // namespace
}  // namespace preheat::testing
