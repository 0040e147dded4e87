#include <gmock/gmock.h>

#include "runtime/arena_size.h"
#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

PrepareOptions For(std::string_view target) { return PrepareOptions(**FindFirmwareTarget(target)); }

// Also checks that the results are those of the portable kernels.
Names Selected(std::string_view text, std::string_view target = "cortex-m4", const Trials& trials = {}) {
  EXPECT_TRUE(KeepsResults(text, For(target), trials));
  return PreparedGraph(text, For(target)).Kernels();
}

constexpr char kInt8Network[] = R"(
  $w: i8[8,3,3,3] = random(-127, 128)
  $d: i8[8,3,3,1] = random(-127, 128)
  method(%x: f32[1,3,32,32]) {
    %padded = pad(%x) before=[0,0,0,0] after=[0,0,1,1]
    %q = quantize(%padded, f32(0.03125), i32(-7)) dtype=i8 min=-128 max=127
    %a = dequantize(%q, f32(0.03125), i32(-7)) dtype=f32
    %image = permute(%a) axes=[0,2,3,1]
    %w = dequantize($w, f32(0.001953125)) dtype=f32
    %c = conv(%image, %w) stride=[2,2] dilation=[1,1] groups=1
    %cq = quantize(%c, f32(0.0625), i32(2)) dtype=i8 min=-128 max=127
    %b = dequantize(%cq, f32(0.0625), i32(2)) dtype=f32
    %d = dequantize($d, f32(0.001953125)) dtype=f32
    %e = conv(%b, %d) stride=[4,4] dilation=[1,1] groups=8
    %eq = quantize(%e, f32(0.03125), i32(4)) dtype=i8 min=-128 max=127
    %y = dequantize(%eq, f32(0.03125), i32(4)) dtype=f32
    yield(%y)
  })";

TEST(SelectCortexKernelsTest, PacksForTheCoreAndSaysSo) {
  EXPECT_THAT(Selected(kInt8Network),
              ElementsAre("cortex_quantize", "cortex_int8_conv_simd32", "cortex_int8_depthwise", "cortex_dequantize"));
  EXPECT_THAT(Selected(kInt8Network, "cortex-m3"),
              ElementsAre("cortex_quantize", "cortex_int8_conv_scalar", "cortex_int8_nine_taps", "cortex_dequantize"));
  EXPECT_THAT(Selected(kInt8Network, "cortex-m55"), ElementsAre("cortex_quantize", "cortex_int8_conv_helium",
                                                                "cortex_int8_depthwise_helium8", "cortex_dequantize"));
  EXPECT_EQ(PreparedGraph(kInt8Network, For("cortex-m7")).plan().tables().target()->str(), "cortex-m7");
  EXPECT_THAT(FindFirmwareTarget("cortex-m0").error().message(), HasSubstr("cortex-m3, cortex-m4"));
}

TEST(SelectCortexKernelsTest, MultipliersInFixedPointMustBeSmallAndMakeFewTies) {
  const std::string usual = Edited(kInt8Network, "0.001953125", "0.00193717");
  EXPECT_THAT(Selected(usual), ElementsAre("cortex_quantize", "cortex_int8_conv_paired", "cortex_int8_depthwise_simd32",
                                           "cortex_dequantize"));
  EXPECT_THAT(Selected(Edited(usual, "$w, f32(0.00193717)", "$w, f32(1.93717)")), Contains("cortex_int8_conv_simd32"));
}

TEST(SelectCortexKernelsTest, LargeWeightsOfALongFilterAreSummedInChunks) {
  constexpr char kText[] = R"(
    $w: i8[2,1,600] = random(120, 128)
    $b: i32[2] = [0,0]
    $m: f32[2] = [1.0371e-5,1.0371e-5]
    method(%x: i8[1,2,600]) {
      %y = quantized_conv(%x, $w, $b, $m) stride=[1] dilation=[1] groups=1 min=-128 max=127
      yield(%y)
    })";
  const Trials lowest{{}, {{HostTensor(DType::kI8, {1, 2, 600}, std::vector<double>(1200, -128))}}};
  EXPECT_THAT(Selected(kText, "cortex-m4", lowest), ElementsAre("cortex_int8_conv_paired"));
}

TEST(SelectCortexKernelsTest, TheInputsRoomCanBeLeftOff) {
  const PreparedGraph prepared(kInt8Network, For("cortex-m4"));
  const MethodCode code(prepared.code());
  const int64_t bytes = ArenaBytesWithoutInputs(code);
  EXPECT_EQ(bytes + 3 * 32 * 32 * 4, static_cast<int64_t>(code.arena_bytes));
  // The first conv's operands, and little more.
  EXPECT_GE(bytes, 3 * 32 * 32 + 16 * 16 * 8);
  EXPECT_LE(bytes, 3 * 32 * 32 + 16 * 16 * 8 + 1024);
}

TEST(SelectCortexKernelsTest, AMatMulBecomesAConvWhateverItsRows) {
  constexpr char kText[] = R"(
    $w: f32[7,5] = random
    $b: f32[5] = random
    method(%x: f32[<=3,<=6,7]) {
      %y = matmul(%x, $w, $b) activation=clamp beta=2
      yield(%y)
    })";
  EXPECT_THAT(Selected(kText, "cortex-m4", {{{{1, 1, 7}}, {{2, 5, 7}}, {{0, 5, 7}}}}), Contains("cortex_conv"));
}

TEST(SelectCortexKernelsTest, AResidualAndACostlyActivationFollowApart) {
  constexpr char kText[] = R"(
    $w: f32[4,3,3,1] = random
    method(%x: f32[2,5,5,4]) {
      %y = conv(%x, $w, _, %x) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=4 activation=sigmoid
      yield(%y)
    })";
  EXPECT_THAT(Selected(kText), ElementsAre("cortex_nine_taps", "cortex_binary", "cortex_exponential"));
  EXPECT_THAT(Selected(Edited(kText, "sigmoid", "gelu")), ElementsAre("cortex_nine_taps", "cortex_binary", "unary"));
  EXPECT_THAT(Selected(Edited(kText, "sigmoid", "hardswish")), ElementsAre("cortex_nine_taps", "cortex_binary"));
}

TEST(SelectCortexKernelsTest, APoolGetsAPlainWindowIfOneIsEqual) {
  const auto kernels = [](const std::string& pool, const std::string& type = "f32[2,6,8,3]") {
    return Selected(Format("method(%x: {}) {\n %y = pool(%x) {}\n yield(%y) }", type, pool), "cortex-m4",
                    {{{{2, 6, 8, 3}}}});
  };
  const std::string window = " size=[3,3] stride=[2,2] dilation=[1,1] pad_before=[1,0] pad_after=[1,0]";
  for (const std::string& pool :
       Names{"op=maximum ceil_mode=1" + window, "op=average ceil_mode=1" + window,
             "op=average count_padding=1" + window, "op=average count_padding=1 divisor=5" + window,
             "op=average size=[3,1] adaptive=1", "op=maximum size=[1,4] adaptive=1"}) {
    EXPECT_THAT(kernels(pool), ElementsAre("cortex_pool")) << pool;
  }
  EXPECT_THAT(kernels("op=maximum" + window, "f32[2,<=7,8,3]"), Contains("cortex_pool"));

  EXPECT_THAT(kernels("op=average size=[4,1] adaptive=1"), ElementsAre("pool"));
  EXPECT_THAT(kernels("op=average ceil_mode=1 count_padding=1" + window), ElementsAre("pool"));
  EXPECT_THAT(kernels("op=maximum ceil_mode=1" + window, "f32[2,<=7,8,3]"), Contains("pool"));
  EXPECT_THAT(kernels("op=average size=[1,1] adaptive=1", "f32[2,<=7,8,3]"), Contains("pool"));
  EXPECT_THAT(kernels("op=maximum" + window, "f64[2,6,8,3]"), ElementsAre("pool"));
}

TEST(SelectCortexKernelsTest, TheRestStaysPortable) {
  EXPECT_THAT(Selected("method(%a: f32[3,4], %b: f32[4,5]) {\n %y = matmul(%a, %b)\n yield(%y) }"),
              ElementsAre("matmul"));
  constexpr char kConv[] = R"(
    $w: f32[4,3,2] = random
    method(%x: f32[1,5,2]) {
      %y = conv(%x, $w) stride=[2] dilation=[1] groups=1 transposed=1
      yield(%y)
    })";
  EXPECT_THAT(Selected(kConv), ElementsAre("conv"));
  EXPECT_THAT(Selected(Edited(kConv, " transposed=1", "")), ElementsAre("cortex_conv"));
  EXPECT_THAT(Selected("method(%x: f64[3]) {\n %y = unary(%x) op=abs\n yield(%y) }"), ElementsAre("unary"));
}

TEST(SelectCortexKernelsTest, CopiesLinkNoConversions) {
  EXPECT_THAT(Selected("method(%x: i16[3,4]) {\n %y = permute(%x) axes=[1,0]\n yield(%y) }"),
              ElementsAre("cortex_copy"));
}

}  // namespace
}  // namespace preheat::testing
