#include <gmock/gmock.h>

#include "prepare/targets/target.h"
#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kFloats[] = R"($table: f32[500,128] = random
  method(%ids: i64[<=2,9]) {
    %x = gather($table, %ids) allow_negative=1
    %weight = permute($table) axes=[1,0]
    %y = matmul(%x, %weight)
    yield(%x, %y) })";

constexpr char kIntegers[] = R"($table: u8[500,64] = random(0, 256)
  $scales: f32[500,4] = random(0.01, 0.1)
  method(%ids: i64[<=2,9]) {
    %levels = gather($table, %ids) allow_negative=1
    %factors = gather($scales, %ids) allow_negative=1
    %x = dequantize(%levels, %factors) dtype=f32 group_size=32 packed_bits=4 columns=128 high_first=1
    %all = dequantize($table, $scales) dtype=f32 group_size=32 packed_bits=4 columns=128 high_first=1
    %weight = permute(%all) axes=[1,0]
    %y = matmul(%x, %weight)
    yield(%x, %y) })";

std::vector<std::string> TiedModels() {
  const std::string bytes = Edited(Edited(kIntegers, "u8[500,64] = random(0, 256)", "i8[500,128] = random(-128, 128)"),
                                   " packed_bits=4 columns=128 high_first=1", "");
  const std::string rounded = Edited(Edited(kIntegers, "matmul(%x,", "matmul(%rounded,"), "%weight =", R"(
    %scale, %zero = choose_quantization(%x) first_axis=2 min=-128 max=127 least_scale=1e-7
    %q = quantize(%x, %scale, %zero) dtype=i8 min=-128 max=127
    %rounded = dequantize(%q, %scale, %zero) dtype=f32
    %weight =)");
  return {kFloats, Edited(kFloats, "f32", "bf16"), kIntegers, bytes, rounded};
}

HostTensors Ids() { return {HostTensor(DType::kI64, {2, 4}, {0, 31, 32, 257, 499, -1, -500, 7})}; }

TEST(ShareTiedWeights, ThePlanHoldsTheTableOnce) {
  PrepareOptions apart;
  apart.Disable("share_tied_weights");
  for (const std::string& text : TiedModels()) {
    SCOPED_TRACE(text);
    const PreparedGraph shared(text);
    EXPECT_THAT(shared.Kernels(), Not(Contains("blocked_gather")));
    EXPECT_LT(shared.plan().weights().size(), PreparedGraph(text, apart).plan().weights().size() * 6 / 10);
  }
}

TEST(ShareTiedWeights, TheEmbeddingsAreExactOnEveryTarget) {
  for (const std::string& text : TiedModels()) {
    SCOPED_TRACE(text);
    const HostTensor expected = PreparedGraph(text, OnlyPasses({})).Run(Ids())->front();
    EXPECT_TRUE(Near(FirstResult(PreparedGraph(text).Run(Ids())), expected));
    for (const Target& target : ArmTargets()) {
      PreparedGraph graph(text, PrepareOptions(target));
      graph.MigrateTo(HostCpuFeatures());
      EXPECT_TRUE(Near(FirstResult(graph.Run(Ids())), expected)) << target.name;
    }
  }
}

TEST(ShareTiedWeights, ComparesContents) {
  // A delegate holds its own copy, which may be transposed.
  const std::string text = R"($table: f32[3,2] = [1,2,3,4,5,6]
    $weight: f32[2,3] = [1,3,5,2,4,6]
    method(%ids: i64[4]) {
      %x = gather($table, %ids)
      %y = matmul(%x, $weight)
      yield(%y) })";
  EXPECT_THAT(PreparedGraph(text).Kernels(), Contains("packed_gather"));
  EXPECT_TRUE(KeepsResults(text));
  EXPECT_THAT(PreparedGraph(Edited(text, "4,6]", "4,7]")).Kernels(), Not(Contains("packed_gather")));

  const std::string other_scales =
      "$own: f32[500,4] = random(0.01, 0.1)\n" + Edited(kIntegers, "gather($scales", "gather($own");
  EXPECT_THAT(PreparedGraph(other_scales).Kernels(), Contains("quantized_packed_gather"));
  EXPECT_TRUE(KeepsResults(other_scales, {}, {{}, {Ids()}, 1e-4}));
  const std::string other_order = Edited(kIntegers, "high_first=1\n    %all", "high_first=0\n    %all");
  EXPECT_THAT(PreparedGraph(other_order).Kernels(), Not(Contains("quantized_packed_gather")));
}

TEST(ShareTiedWeights, RefusesATokenPastTheTable) {
  for (const char* text : {kFloats, kIntegers}) {
    EXPECT_THAT(PreparedGraph(text).Run({HostTensor(DType::kI64, {1, 1}, {500})}).error().message(),
                HasSubstr("index 500 is out of range"));
  }
}

}  // namespace
}  // namespace preheat::testing
