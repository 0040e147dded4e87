#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr double kStep = 0.05;

// A method that rounds its input to %a, and gives the integers of the %y that `body` computes.
std::string Wrapped(const std::string& body, const std::string& input = "f32[2,6,5,4]",
                    const std::string& more_results = "") {
  return Format(R"(
    $w: i8[3,3,3,4] = random(-127, 128)
    $nchw: i8[4,1,3,3] = random(-127, 128)
    $matrix: i8[7,4] = random(-127, 128)
    $by_filter: f32[3,1,1,1] = random(0.001, 0.002)
    $by_plane: f32[4,1,1,1] = random(0.001, 0.002)
    $by_channel: f32[4] = random(0.001, 0.002)
    $by_row: f32[7,1] = random(0.002, 0.004)
    $bias: f32[3] = random
    $huge: f32[3] = [1e9,0,0]
    method(%x: {}) {
      %q = quantize(%x, f32(0.03), i32(-7)) dtype=i8 min=-128 max=127
      %a = dequantize(%q, f32(0.03), i32(-7)) dtype=f32
      {}
      %r = quantize(%y, f32({}), i32(9)) dtype=i8 min=-128 max=127
      yield(%r{})
    })",
                input, body, kStep, more_results);
}

// Returns the kernels that run after the input's quantize. It also checks that no number moves by more than one step,
// with the portable kernels and with the optimized ones.
Names Fused(const std::string& text, const Shape& shape = {2, 6, 5, 4}) {
  PreparedGraph plain(text, OnlyPasses({}));
  PreparedGraph fused(text, OnlyPasses({"fuse_quantization", "fold_constants", "alias_views"}));
  PreparedGraph fast(text);
  std::mt19937 random(1);
  const HostTensor x = HostTensor::Random(DType::kF32, shape, random, -4, 4);
  const HostTensor expected = FirstResult(plain.Run({x}));
  const std::vector<double> numbers = expected.Values();
  for (PreparedGraph* prepared : {&fused, &fast}) {
    const HostTensor actual = FirstResult(prepared->Run({x}));
    if (!actual.present()) return {};
    EXPECT_EQ(actual.sizes_vector(), expected.sizes_vector());
    EXPECT_THAT(actual.Values(), ::testing::Pointwise(::testing::DoubleNear(1), numbers));
  }
  Names kernels;
  for (const std::string& name : fused.Kernels()) {
    const Names ignored = {"size", "permute", "reshape", "slice", "unsqueeze", "copy"};
    if (std::count(ignored.begin(), ignored.end(), name) == 0) kernels.push_back(name);
  }
  if (!kernels.empty()) kernels.erase(kernels.begin());
  return kernels;
}

std::string Conv(const std::string& weight, const std::string& more = "", const std::string& result = "%y") {
  return Format(
      "%w = dequantize({}) dtype=f32\n{} = conv(%a, %w{}) stride=[1,1] dilation=[1,1] groups=1 pad_before=[1,1]\n",
      weight, result, more);
}

TEST(FuseQuantizationTest, FusesConvs) {
  EXPECT_THAT(Fused(Wrapped(Conv("$w, f32(0.002)"))), ElementsAre("quantized_conv"));
  EXPECT_THAT(Fused(Wrapped(Conv("$w, $by_filter", ", $bias", "%c") + R"(
    %p = permute(%c) axes=[0,3,1,2]
    %y = unary(%p) op=clamp alpha=-0.3 beta=1.2)")),
              ElementsAre("quantized_conv"));
  for (const std::string form : {"stride=[1,2]", "stride=[2,2] transposed=1"}) {
    EXPECT_THAT(Fused(Wrapped(R"(
      %w = dequantize($nchw, $by_plane) dtype=f32
      %v = permute(%w) axes=[0,2,3,1]
      %y = conv(%a, %v) dilation=[1,1] groups=4 )" +
                              form)),
                ElementsAre("quantized_conv"));
  }
}

TEST(FuseQuantizationTest, FusesAMatMulOfAnyNumberOfRows) {
  const std::string body = R"(
    %w = dequantize($matrix, $by_row) dtype=f32
    %t = permute(%w) axes=[1,0]
    %y = matmul(%a, %t))";
  EXPECT_THAT(Fused(Wrapped(body)), ElementsAre("quantized_conv"));
  for (const int64_t rows : {0, 1, 9}) {
    EXPECT_THAT(Fused(Wrapped(body, "f32[2,<=9,4]"), {2, rows, 4}), ElementsAre("quantized_conv"));
  }
}

TEST(FuseQuantizationTest, FusesArithmetic) {
  for (const std::string op : {"add", "subtract", "multiply"}) {
    EXPECT_THAT(Fused(Wrapped("%b = slice(%a) axis=1 start=2 stop=3 step=1\n%y = binary(%a, %b) op=" + op)),
                ElementsAre("quantized_binary"));
  }
}

TEST(FuseQuantizationTest, TabulatesFormulasOfOneTensor) {
  for (const std::string body : {"%y = unary(%a) op=gelu", "%y = unary(%a) op=clamp beta=6", R"(
         %s = binary(%a, f32(1.7)) op=multiply
         %g = unary(%s) op=sigmoid
         %y = binary(%a, %g) op=multiply)"}) {
    EXPECT_THAT(Fused(Wrapped(body)), ElementsAre("look_up"));
  }
}

TEST(FuseQuantizationTest, PoolsPadsAndJoinsIntegers) {
  for (const std::string body :
       {"%y = pool(%a) op=maximum size=[2,2] stride=[2,2] dilation=[1,1]",
        "%y = pool(%a) op=average size=[3,3] stride=[1,1] dilation=[1,1] pad_before=[1,1] count_padding=1",
        "%y = reduce(%a) op=mean axes=12", "%y = reduce(%a) op=mean axes=6 keep_axes=1"}) {
    EXPECT_THAT(Fused(Wrapped(body)), ElementsAre("quantized_pool"));
  }
  EXPECT_THAT(Fused(Wrapped("%y = pad(%a) before=[0,1,0,0] after=[0,0,2,0]")), ElementsAre("look_up", "pad"));
  EXPECT_THAT(Fused(Wrapped("%y = concat(%a, %a) axis=3")), ElementsAre("look_up", "look_up", "concat"));
}

TEST(FuseQuantizationTest, DropsARoundTrip) {
  EXPECT_THAT(Fused(R"(method(%x: f32[2,6,5,4]) {
    %q = quantize(%x, f32(0.03), i32(-7)) dtype=i8 min=-128 max=127
    %a = dequantize(%q, f32(0.03), i32(-7)) dtype=f32
    %y = reshape(%a) sizes=[12,20]
    %r = quantize(%y, f32(0.03), i32(-7)) dtype=i8 min=-128 max=127
    yield(%r)
  })"),
              IsEmpty());
}

TEST(FuseQuantizationTest, MovesAClampBetweenEqualEncodingsIntoItsSource) {
  const std::string body = Conv("$w, $by_filter", "", "%c") + R"(
    %n = quantize(%c, f32(0.05), i32(9)) dtype=i8 min=-128 max=127
    %d = dequantize(%n, f32(0.05), i32(9)) dtype=f32
    %p = permute(%d) axes=[0,3,1,2]
    %y = unary(%p) op=clamp beta=1)";
  EXPECT_THAT(Fused(Wrapped(body)), ElementsAre("quantized_conv"));
  EXPECT_THAT(Fused(Wrapped(body, "f32[2,6,5,4]", ", %n")), ElementsAre("quantized_conv", "look_up"));
}

TEST(FuseQuantizationTest, LetsAConvTakeOverPaddingWithZeros) {
  for (const std::string value : {"0", "1"}) {
    const std::string text = Wrapped("%p = pad(%a, f32(" + value + R"()) before=[0,1,0,0] after=[0,0,2,0]
      %n = quantize(%p, f32(0.03), i32(-7)) dtype=i8 min=-128 max=127
      %d = dequantize(%n, f32(0.03), i32(-7)) dtype=f32
      %w = dequantize($w, $by_filter) dtype=f32
      %y = conv(%d, %w) stride=[1,1] dilation=[1,1] groups=1)");
    EXPECT_THAT(Fused(text), ElementsAre("pad", "quantized_conv"));
    EXPECT_EQ(PreparedGraph(text).Kernels().size(), value == "0" ? 2U : 3U);
  }
}

TEST(FuseQuantizationTest, QuantizesFloatsBeforePaddingThem) {
  EXPECT_THAT(Fused(R"(method(%x: f32[2,6,5,4]) {
    %p = pad(%x, f32(0.5)) before=[0,1,0,0] after=[0,0,2,0]
    %q = quantize(%p, f32(0.03), i32(-7)) dtype=i8 min=-128 max=127
    yield(%q)
  })"),
              ElementsAre("pad"));
}

// These results are largest for a short input, so only the file knows their bounds.
TEST(FuseQuantizationTest, KeepsDeclaredBounds) {
  const std::string sizes = "%n = size(%x)\n %rest = binary(i64(8), %n) op=subtract\n";
  EXPECT_THAT(Fused(Wrapped(sizes + "%y: f32[<=4] = slice(%a) stop=%rest step=1", "f32[<=6]"), {4}),
              ElementsAre("binary", "look_up"));
  const std::string padded = "%twice = binary(%rest, %rest) op=add\n %y: f32[<=15] = pad(%a) before=[0] after=[%twice]";
  EXPECT_THAT(Fused(Wrapped(sizes + padded, "f32[<=6]"), {1}), ::testing::Contains("pad"));
}

TEST(FuseQuantizationTest, AMeanMayBeOverNothing) {
  EXPECT_THAT(Fused(Wrapped("%y = reduce(%a) op=mean axes=6", "f32[<=2,6,5,4]"), {2, 0, 5, 4}),
              ElementsAre("quantized_pool"));
}

TEST(FuseQuantizationTest, DeclinesNearMisses) {
  for (const std::string& text : {
           Wrapped(Conv("$w, $by_channel")),                         // Scales along the axis that is summed.
           Wrapped(Conv("$w, f32(0.002), i32(3)")),                  // A weight with a zero point.
           Wrapped(Conv("$w, f32(0.002)", ", $huge")),               // A bias beyond 32 bits.
           Wrapped(Conv("$w, f32(0.002)", ", _, $bias")),            // A residual.
           Wrapped(Conv("$w, f32(0.002)"), "f32[2,6,5,4]", ", %y"),  // The floats are wanted too.
           Wrapped("%y = binary(%a, %x) op=add"),
           Wrapped("%y = concat(%a, %x) axis=0"),
           Wrapped("%y = reduce(%a) op=sum axes=6"),
       }) {
    EXPECT_TRUE(Declines("fuse_quantization", text));
  }
}

TEST(FuseQuantizationTest, LeavesInFloatAWeightWhoseScaleIsNotPositiveAndFinite) {
  for (const std::string scale : {"0", "-0.5", "inf", "nan"}) {
    EXPECT_TRUE(Declines("fuse_quantization", Wrapped(Conv("$w, f32(" + scale + ")")))) << scale;
    EXPECT_TRUE(
        KeepsResults(Wrapped(Conv("$w, f32(" + scale + ")")), OnlyPasses({"fuse_quantization", "fold_constants"})));
  }
}

TEST(FuseQuantizationTest, SelectsTheFastKernels) {
  const PreparedGraph prepared(Wrapped(Conv("$w, $by_filter", ", $bias")));
  ASSERT_TRUE(prepared.error().ok());
  EXPECT_THAT(prepared.Kernels(), ElementsAre("int8_quantize", "int8_conv"));
}

}  // namespace
}  // namespace preheat::testing
