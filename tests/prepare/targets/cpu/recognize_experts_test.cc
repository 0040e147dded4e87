#include <gmock/gmock.h>

#include "prepare/targets/target.h"
#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kPass[] = "recognize_experts";

constexpr char kOnTheLeft[] = R"($experts: f32[5,32,40] = random
  method(%x: f32[<=200,40,1], %ids: i64[<=200]) {
    %chosen = gather($experts, %ids) allow_negative=1
    %y = matmul(%chosen, %x)
    yield(%y) })";

// Each token multiplies by its three experts side by side, as einsum does it.
constexpr char kSideBySide[] = R"($experts: f32[5,20,40] = random
  method(%x: f32[6,1,40], %ids: i32[6,3]) {
    %chosen = gather($experts, %ids)
    %turned = permute(%chosen) axes=[0,3,1,2]
    %joined = reshape(%turned) sizes=[6,40,60]
    %y = matmul(%x, %joined)
    yield(%y) })";

std::string Quantized(const std::string& lines) {
  return "$levels: i8[5,32,40] = random(-128, 128)\n$scales: f32[5,32,1] = random(0.001, 0.01)\n" +
         Edited(kOnTheLeft, "%chosen = gather($experts, %ids) allow_negative=1", lines);
}

std::string WithGatheredIntegers() {
  return Quantized(R"(%integers = gather($levels, %ids) allow_negative=1
    %factors = gather($scales, %ids) allow_negative=1
    %floats = cast(%integers) dtype=f32
    %chosen = binary(%floats, %factors) op=multiply)");
}

HostTensors InputsOnTheLeft(int64_t rows) {
  std::mt19937 random(rows);
  return {HostTensor::Random(DType::kF32, {rows, 40, 1}, random),
          HostTensor::Random(DType::kI64, {rows}, random, -5, 4)};
}

void ExpectInPlace(const std::string& text, const char* kernel, const Trials& trials = {}) {
  SCOPED_TRACE(text);
  const Names kernels = PreparedGraph(text).Kernels();
  EXPECT_THAT(kernels, Contains(kernel));
  EXPECT_THAT(kernels, Not(Contains("blocked_gather")));
  EXPECT_TRUE(KeepsResults(text, {}, trials));
}

TEST(RecognizeExperts, TakesExpertsOnEitherSide) {
  ExpectInPlace(kOnTheLeft, "expert_matmul", {{}, {InputsOnTheLeft(0), InputsOnTheLeft(1), InputsOnTheLeft(57)}});
  ExpectInPlace(Edited(kOnTheLeft, "40,1]", "40,3]"), "expert_matmul");
  ExpectInPlace(Edited(kOnTheLeft, "f32[<=200,40,1]", "f32[40,2]"), "expert_matmul");
  ExpectInPlace(Edited(Edited(kOnTheLeft, "40,1]", "2,32]"), "(%chosen, %x)", "(%x, %chosen)"), "expert_matmul");
  ExpectInPlace(kSideBySide, "expert_matmul");
  ExpectInPlace(Edited(kSideBySide, "f32", "bf16"), "expert_matmul", {{}, {}, 1e-2});
}

TEST(RecognizeExperts, TakesQuantizedExperts) {
  const Trials trials{{}, {InputsOnTheLeft(57)}, 1e-4};
  ExpectInPlace(WithGatheredIntegers(), "weight_only_expert_matmul", trials);
  ExpectInPlace(
      Quantized("%all = dequantize($levels, $scales) dtype=f32\n%chosen = gather(%all, %ids) allow_negative=1"),
      "weight_only_expert_matmul", trials);
}

TEST(RecognizeExperts, RefusesAnExpertThatDoesNotExist) {
  HostTensors inputs = InputsOnTheLeft(2);
  inputs[1] = HostTensor(DType::kI64, {2}, {0, 5});
  EXPECT_THAT(PreparedGraph(kOnTheLeft).Run(inputs).error().message(), HasSubstr("index 5 is out of range"));
  inputs[1] = HostTensor(DType::kI64, {2}, {0, -1});
  EXPECT_THAT(PreparedGraph(Edited(kOnTheLeft, " allow_negative=1", "")).Run(inputs).error().message(),
              HasSubstr("index -1 is out of range"));
}

TEST(RecognizeExperts, APlanForAnotherCpuIsRepacked) {
  for (const std::string& text : {std::string(kOnTheLeft), WithGatheredIntegers()}) {
    const HostTensor expected = PreparedGraph(text, OnlyPasses({})).Run(InputsOnTheLeft(30))->front();
    for (const Target& target : ArmTargets()) {
      PreparedGraph graph(text, PrepareOptions(target));
      graph.MigrateTo(HostCpuFeatures());
      EXPECT_TRUE(Near(FirstResult(graph.Run(InputsOnTheLeft(30))), expected, 1e-4)) << target.name;
    }
  }
}

TEST(RecognizeExperts, Declines) {
  EXPECT_TRUE(Declines(kPass, Edited(kOnTheLeft, "[5,32,40]", "[5,3,40]")));
  EXPECT_TRUE(Declines(kPass, Edited(kSideBySide, "axes=[0,3,1,2]", "axes=[0,1,2,3]")));
  EXPECT_TRUE(Declines(kPass, Edited(kSideBySide, "axes=[0,3,1,2]", "axes=[0,3,2,1]")));
  EXPECT_TRUE(Declines(kPass, Edited(kSideBySide, "f32[6,1,40]", "f32[6,2,40]")));
}

}  // namespace
}  // namespace preheat::testing
