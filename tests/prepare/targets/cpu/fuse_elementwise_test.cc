#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kPass[] = "fuse_elementwise";

// Also checks that the passes keep the results.
Names KernelsOf(const std::string& text, const Trials& trials = {}) {
  EXPECT_TRUE(KeepsResults(text, {}, trials));
  return PreparedGraph(text).Kernels();
}

constexpr char kGate[] = R"(method(%x: u8[6,40], %y: f32[40], %z: f32[6,40]) {
  %f = cast(%x) dtype=f32
  %s = binary(%f, %y) op=subtract
  %m = binary(f32(0.25), %s) op=less
  %w = where(%m, %s, %z)
  %r = unary(%w) op=clamp beta=2
  yield(%r) })";

TEST(FuseElementwise, MakesOneFormulaOfCastsComparisonsAndSharedValues) {
  EXPECT_THAT(Printed(kGate, {kPass}), HasSubstr("vector_formula(%0, %1, %2) formula=[f32(x0) subtract(t0,x1) "
                                                 "less(0.25,t1) where(t2,t1,x2) clamp(t3,0,2)]"));
  EXPECT_THAT(KernelsOf(kGate), ElementsAre("vector_formula"));
  EXPECT_THAT(KernelsOf(Edited(kGate, "[6,40]", "[<=6,40]"), {{{{2, 40}, {40}, {2, 40}}, {{1, 40}, {40}, {5, 40}}}}),
              ElementsAre("vector_formula", "copy"));  // The copy only passes on the output's sizes.
}

TEST(FuseElementwise, StoresValuesThatOthersReadOrThatAreBroadcast) {
  EXPECT_THAT(KernelsOf(Edited(kGate, "yield(%r)", "yield(%r, %s)")), ElementsAre("vector_formula", "vector_formula"));
  EXPECT_THAT(KernelsOf(Edited(kGate, "%s = binary(%f, %y)", "%e = unary(%y) op=exp\n %s = binary(%f, %e)")),
              ElementsAre("vector_unary", "vector_formula"));
}

TEST(FuseElementwise, RoundsEachStepOfAHalfType) {
  constexpr char kText[] = R"(method(%x: bf16[70], %y: bf16[70]) {
    %p = binary(%x, %y) op=multiply
    %s = binary(%p, f32(100.3)) op=add
    %r = binary(%s, f32(100.3)) op=subtract
    yield(%r) })";
  EXPECT_THAT(KernelsOf(kText, {{}, {}, 0}), ElementsAre("vector_formula"));
}

TEST(FuseElementwise, SplitsAChainThatIsTooLong) {
  std::string text = "method(%v0: f32[9]) {\n";
  for (int i = 0; i < 40; ++i) text += Format("%v{} = binary(%v{}, f32(0.5)) op=add\n", i + 1, i);
  EXPECT_THAT(KernelsOf(text + "yield(%v40) }"), ElementsAre("vector_formula", "vector_formula"));
}

TEST(FuseElementwise, LeavesADivisionThatCouldFail) {
  constexpr char kText[] = R"(method(%x: i32[8], %y: i32[8]) {
    %s = binary(%x, i32(-9)) op=add
    %q = binary(%s, i32(7)) op=floor_divide
    yield(%q) })";
  EXPECT_THAT(KernelsOf(kText), ElementsAre("vector_formula"));
  EXPECT_THAT(PreparedGraph(Edited(kText, "i32(7)", "%y")).Kernels(), ElementsAre("vector_formula", "binary"));
}

constexpr char kLayer[] = R"(method(%x: f32[1,20,21,32], %y: f32[1,20,21,32]) {
  $w: f32[32,3,3,32] = random(-0.1, 0.1)
  $slopes: f32[32] = random
  %c = conv(%x, $w) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=1
  %p = binary(%c, $slopes) op=prelu
  %g = unary(%y) op=sigmoid
  %r = binary(%p, %g) op=multiply
  yield(%r) })";

std::string WithLayer(const std::string& node) {
  return Edited(kLayer, "conv(%x, $w) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=1", node);
}

TEST(FuseElementwise, JoinsTheEpilogueOfEachKindOfLayer) {
  const Trials trials{{}, {}, 1e-4};
  const std::string depthwise = Edited(Edited(kLayer, "32,3,3,32", "32,3,3,1"), "groups=1", "groups=32");
  const std::string pointwise = WithLayer("conv(%x, $w) stride=[1,1] dilation=[1,1] groups=1");
  EXPECT_THAT(KernelsOf(kLayer, trials), ElementsAre(HasSubstr("winograd_conv")));
  EXPECT_THAT(KernelsOf(depthwise), ElementsAre("depthwise_conv"));
  EXPECT_THAT(KernelsOf(Edited(pointwise, "32,3,3,32", "32,1,1,32")), ElementsAre("packed_conv"));
  EXPECT_THAT(KernelsOf(Edited(WithLayer("matmul(%x, $w)"), "32,3,3,32", "32,32")), ElementsAre("packed_matmul"));
  EXPECT_THAT(KernelsOf(WithLayer("normalize(%x) first_axis=3 epsilon=0.01")), ElementsAre("vector_normalize"));
}

TEST(FuseElementwise, KeepsAFormulaWhenAPlanMovesToAnotherCpu) {
  PreparedGraph here(kLayer);
  PreparedGraph moved(kLayer, PrepareOptions(ArmTargets()[0]));
  moved.MigrateTo(HostTarget().cpu);
  std::mt19937 random(1);
  const HostTensors inputs = {HostTensor::Random(DType::kF32, {1, 20, 21, 32}, random),
                              HostTensor::Random(DType::kF32, {1, 20, 21, 32}, random)};
  EXPECT_TRUE(Near(FirstResult(moved.Run(inputs)), FirstResult(here.Run(inputs)), 1e-4));
}

TEST(FuseElementwise, StaysOutOfAnEpilogueWhoseResultItWouldChange) {
  const Trials trials{{}, {}, 1e-4};
  for (const std::string& text :
       {Edited(kLayer, "%y: f32[1,", "%y: f32[2,"), Edited(kLayer, "yield(%r)", "yield(%r, %c)"),
        Edited(kLayer, "yield(%r)", "%d = cast(%r) dtype=f64\n yield(%d)")}) {
    EXPECT_THAT(KernelsOf(text, trials), Contains("vector_formula"));
  }
}

TEST(FuseElementwise, IsNotForFirmware) {
  EXPECT_THAT(PreparedGraph(kGate, PrepareOptions(FirmwareTargets()[0])).Kernels(), Not(Contains("vector_formula")));
}

}  // namespace
}  // namespace preheat::testing
