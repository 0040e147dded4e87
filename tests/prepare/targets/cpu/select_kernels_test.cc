#include "prepare/targets/cpu/select_kernels.h"

#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr double kTolerance = 2e-4;  // For sums of hundreds of products of numbers up to 4.

// The kernels that run once packs of constants are folded, but for those that only move or measure. Also checks that
// the results stay the same.
Names Selected(const std::string& text, const std::vector<std::vector<Shape>>& shapes = {}) {
  PrepareOptions options = OnlyPasses({"select_kernels", "fold_prepack", "alias_views", "reuse_in_place"});
  EXPECT_TRUE(KeepsResults(text, options, {shapes, {}, kTolerance}));
  const PreparedGraph prepared(text, options);
  Names kernels;
  for (const std::string& name : prepared.error().ok() ? prepared.Kernels() : Names()) {
    if (name != "size" && name != "permute" && name.find("copy") == std::string::npos) kernels.push_back(name);
  }
  return kernels;
}

// The kernel for a conv of constant weights, which is not run.
std::string ConvKernel(const std::string& x, const std::string& weight, const std::string& attributes) {
  const std::string text =
      Format("$w: f32[{}] = random\nmethod(%x: f32[{}]) {\n%y = conv(%x, $w) {}\nyield(%y)\n}", weight, x, attributes);
  const std::unique_ptr<Graph> graph = Parsed(text);
  if (graph->methods.empty()) return "";
  TunedForms tuned;
  EXPECT_TRUE(SelectKernels(*graph, graph->methods[0], {HostCpuFeatures(), {}, tuned}).ok());
  return graph->methods[0].body->results()[0]->producer->kernel->name;
}

TEST(SelectKernelsTest, PacksAConstantMatrixWithItsBias) {
  const std::string text = R"(
    $w: f32[8,20] = random
    $b: f32[20] = random
    method(%x: f32[<=9,8]) {
      %y = matmul(%x, $w, $b) activation=clamp beta=6
      yield(%y)
    })";
  EXPECT_THAT(Selected(text, {{{1, 8}}, {{0, 8}}}), ElementsAre("packed_matmul"));
  EXPECT_THAT(Printed(text, {"select_kernels"}), HasSubstr("pack_matmul($0, $1)"));
}

TEST(SelectKernelsTest, AComputedBiasDoesNotKeepTheWeightFromBeingFolded) {
  EXPECT_THAT(Selected(R"(
    $w: f32[8,20] = random
    method(%x: f32[3,8], %b: f32[20]) {
      %y = matmul(%x, $w, %b)
      yield(%y)
    })"),
              ElementsAre("packed_matmul"));
}

TEST(SelectKernelsTest, PacksAComputedMatrixAtEachCallWhateverItsSize) {
  const std::vector<std::vector<Shape>> shapes = {{{3, 5, 7}, {3, 2, 7}}, {{1, 1, 1}, {3, 17, 1}}};
  EXPECT_THAT(Selected(R"(
    method(%q: f32[<=3,<=9,<=12], %k: f32[<=3,<=40,<=12]) {
      %t = permute(%k) axes=[0,2,1]
      %y = matmul(%q, %t)
      yield(%y)
    })",
                       shapes),
              ElementsAre("pack_matmul", "packed_matmul"));
}

TEST(SelectKernelsTest, MatricesThatStopFittingAreAnError) {
  PreparedGraph prepared(R"(
    method(%a: f32[<=4,<=8], %b: f32[<=8,<=4]) {
      %y = matmul(%a, %b)
      yield(%y)
    })");
  std::mt19937 random(1);
  const HostTensor b = HostTensor::Random(DType::kF32, {5, 4}, random);
  EXPECT_THAT(prepared.Run({HostTensor::Random(DType::kF32, {4, 6}, random), b}).error().message(),
              HasSubstr("do not fit"));
  EXPECT_TRUE(prepared.Run({HostTensor::Random(DType::kF32, {4, 5}, random), b}).ok());
}

TEST(SelectKernelsTest, AResidualThatIsAlsoTheInputSurvives) {
  EXPECT_THAT(Selected(R"(
    $w: f32[40,40] = random
    $v: f32[40,40] = random
    method(%x: f32[9,40]) {
      %a = matmul(%x, $w) activation=tanh
      %b = matmul(%a, $v, _, %a) activation=tanh
      %c = matmul(%x, $v, _, %b)
      yield(%c)
    })"),
              ElementsAre("packed_matmul", "packed_matmul", "packed_matmul"));
}

TEST(SelectKernelsTest, ConvsKeepTheirResultsAsTheImageShrinks) {
  const std::vector<std::vector<Shape>> shapes = {{{1, 1, 1, 32}}, {{2, 5, 11, 32}}};
  EXPECT_THAT(Selected(R"(
    $square: f32[32,3,3,32] = random
    $deep: f32[32,3,3,1] = random
    $up: f32[32,3,3,32] = random
    method(%x: f32[<=2,<=16,<=16,32]) {
      %a = conv(%x, $square) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=1
      %b = conv(%x, $deep, _, %a) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=32
      %c = conv(%x, $up) stride=[2,2] dilation=[1,1] groups=1 transposed=1
      yield(%b, %c)
    })",
                       shapes),
              ElementsAre("winograd_conv_4", "depthwise_conv", "packed_conv"));
}

TEST(SelectKernelsTest, AComputedConvWeightMayChangeItsShape) {
  const std::vector<std::vector<Shape>> shapes = {{{1, 9, 1}, {2, 3, 1}}, {{1, 4, 5}, {20, 1, 5}}};
  EXPECT_THAT(Selected(R"(
    method(%x: f32[<=1,<=9,<=12], %w: f32[<=20,<=4,<=12]) {
      %y = conv(%x, %w) stride=[1] dilation=[1] groups=1
      yield(%y)
    })",
                       shapes),
              ElementsAre("pack_conv", "packed_conv"));
}

TEST(SelectKernelsTest, AStridedWinogradConvReadsAChannelsFirstImageOfAnySize) {
  constexpr char kText[] = R"($w: f32[64,7,7,3] = random(-0.1, 0.1)
    method(%x: f32[<=2,3,<=40,<=41]) {
      %last = permute(%x) axes=[0,2,3,1]
      %y = conv(%last, $w) stride=[2,2] dilation=[1,1] pad_before=[3,3] pad_after=[3,3] groups=1
      yield(%y)
    })";
  PreparedGraph for_arm(kText, PrepareOptions(**FindTarget("armv8")));
  EXPECT_THAT(for_arm.Kernels(), ::testing::Contains("winograd_conv_4"));
  for_arm.MigrateTo(HostCpuFeatures());
  PreparedGraph plain(kText, OnlyPasses({}));
  std::mt19937 random(1);
  for (const Shape& shape : {Shape{1, 3, 1, 1}, Shape{2, 3, 14, 9}, Shape{0, 3, 8, 8}, Shape{2, 3, 40, 41}}) {
    const HostTensors inputs = {HostTensor::Random(DType::kF32, shape, random)};
    EXPECT_TRUE(Near((*for_arm.Run(inputs))[0], (*plain.Run(inputs))[0], 1e-5));
  }
}

TEST(SelectKernelsTest, ConvsInPiecesAndDotConvsMoveToAnotherCpuAndTakeAnySize) {
  constexpr char kText[] = R"($long: f32[80,7,24] = random(-0.1, 0.1)
    $up: f32[32,4,80] = random(-0.1, 0.1)
    $last: f32[1,5,32] = random(-0.1, 0.1)
    method(%x: f32[<=2,<=300,48]) {
      %a = conv(%x, $long) stride=[1] dilation=[2] pad_before=[6] pad_after=[6] groups=2
      %b = conv(%a, $up) stride=[2] dilation=[1] pad_before=[1] pad_after=[1] groups=1 transposed=1
      %y = conv(%b, $last) stride=[1] dilation=[1] pad_before=[2] pad_after=[2] groups=1
      yield(%y)
    })";
  PreparedGraph for_arm(kText, PrepareOptions(**FindTarget("armv8")));
  EXPECT_THAT(for_arm.Kernels(), ::testing::IsSupersetOf({"winograd_conv_4", "winograd_conv_2", "dot_conv"}));
  for_arm.MigrateTo(HostCpuFeatures());
  PreparedGraph plain(kText, OnlyPasses({}));
  std::mt19937 random(1);
  for (const Shape& shape : {Shape{1, 1, 48}, Shape{2, 13, 48}, Shape{0, 8, 48}, Shape{1, 300, 48}}) {
    const HostTensors inputs = {HostTensor::Random(DType::kF32, shape, random)};
    EXPECT_TRUE(Near((*for_arm.Run(inputs))[0], (*plain.Run(inputs))[0], 1e-5));
  }
}

TEST(SelectKernelsTest, WinogradIsChosenOnlyWhereItPaysForItsWeights) {
  const std::string same = "stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=1";
  EXPECT_EQ(ConvKernel("1,56,56,64", "64,3,3,64", same), "winograd_conv_4");
  EXPECT_EQ(ConvKernel("1,10,10,128", "128,3,3,128", same), "winograd_conv_2");
  EXPECT_EQ(ConvKernel("1,3,3,128", "128,3,3,128", same), "packed_conv");
  EXPECT_EQ(ConvKernel("1,56,56,3", "16,3,3,3", same), "packed_conv");
  EXPECT_EQ(ConvKernel("1,28,28,64", "64,3,3,64", "stride=[2,2] dilation=[1,1] groups=1"), "packed_conv");
}

TEST(SelectKernelsTest, WinogradTakesOtherWindowsInPieces) {
  const std::string plain = "stride=[1,1] dilation=[1,1] groups=1";
  EXPECT_EQ(ConvKernel("1,56,56,64", "64,7,7,64", plain), "winograd_conv_4");
  EXPECT_EQ(ConvKernel("1,56,56,64", "64,7,1,64", plain), "winograd_conv_4");
  EXPECT_EQ(ConvKernel("1,56,56,64", "64,3,3,64", "stride=[1,1] dilation=[2,2] groups=1"), "winograd_conv_4");
  EXPECT_EQ(ConvKernel("1,56,56,128", "64,3,3,64", "stride=[1,1] dilation=[1,1] groups=2"), "winograd_conv_4");
  EXPECT_EQ(ConvKernel("1,56,56,64", "64,4,4,64", "stride=[2,2] dilation=[1,1] groups=1"), "winograd_conv_2");
  EXPECT_EQ(ConvKernel("1,56,56,64", "64,4,4,64", "stride=[2,2] dilation=[1,1] groups=1 transposed=1"),
            "winograd_conv_2");
  EXPECT_EQ(ConvKernel("1,900,64", "64,7,64", "stride=[1] dilation=[3] groups=1"), "winograd_conv_4");
  EXPECT_EQ(ConvKernel("1,8,26,26,32", "32,3,3,3,32", "stride=[1,1,1] dilation=[1,1,1] groups=1"), "winograd_conv_4");
}

TEST(SelectKernelsTest, DotConvTakesLargeLayersWithFewFiltersInAGroup) {
  EXPECT_EQ(ConvKernel("1,56,56,32", "1,3,3,32", "stride=[1,1] dilation=[1,1] groups=1"), "dot_conv");
  EXPECT_EQ(ConvKernel("1,56,56,64", "64,3,3,2", "stride=[1,1] dilation=[1,1] groups=32"), "dot_conv");
  EXPECT_EQ(ConvKernel("1,3,3,32", "1,3,3,32", "stride=[1,1] dilation=[1,1] groups=1"), "packed_conv");
}

TEST(SelectKernelsTest, AComputedMatrixIsNotPackedForAVector) {
  EXPECT_THAT(Selected(R"(
    method(%row: f32[1,40], %matrix: f32[40,40], %column: f32[40,1], %tiny: f32[50,3,3]) {
      %a = matmul(%row, %matrix)
      %b = matmul(%matrix, %column)
      %c = matmul(%tiny, %tiny)
      yield(%a, %b, %c)
    })"),
              ElementsAre("unpacked_matmul", "unpacked_matmul", "unpacked_matmul"));
}

TEST(SelectKernelsTest, DepthwiseTakesOnlyGroupsOfOneChannel) {
  EXPECT_EQ(ConvKernel("1,9,8", "16,3,1", "stride=[1] dilation=[1] groups=8"), "depthwise_conv");
  EXPECT_EQ(ConvKernel("1,9,8", "16,3,2", "stride=[1] dilation=[1] groups=4"), "packed_conv");
  EXPECT_EQ(ConvKernel("1,9,8", "128,3,1", "stride=[1] dilation=[1] groups=8"), "packed_conv");
}

TEST(SelectKernelsTest, GivesAStandInToNodesInsideRegions) {
  const std::string text = R"(
    method(%p: bool[], %q: f32[1,2,7,8]) {
      %y = cond(%p) {
        %a = attention(%q, %q, %q) scale=0.25
        yield(%a)
      } {
        yield(%q)
      }
      yield(%y)
    })";
  EXPECT_THAT(Selected(text), ElementsAre("tiled_attention"));
}

TEST(SelectKernelsTest, DeclinesWhatNoFastKernelTakes) {
  EXPECT_TRUE(Declines("select_kernels", R"(
    method(%a: f64[<=3,3], %i: i64[3,3], %q: f64[1,1,2,2], %x: f32[1,2,1]) {
      %b = matmul(%a, %a)
      %j = matmul(%i, %i)
      %r = attention(%q, %q, %q) scale=1
      %y = conv(%x, %x) stride=[5000] dilation=[1] groups=1 transposed=1
      yield(%b, %j, %r, %y)
    })"));
}

TEST(SelectKernels, SquaresTheTermsOfASumAsItReadsThem) {
  constexpr char kSum[] = R"(method(%x: f32[3,70,1100]) {
    %s = unary(%x) op=square
    %y = reduce(%s) op=sum axes=4
    yield(%y) })";
  for (const char* reduction : {"op=sum axes=4", "op=mean axes=2", "op=sum axes=1", "op=mean axes=7"}) {
    EXPECT_THAT(Selected(Edited(kSum, "op=sum axes=4", reduction)), ElementsAre("vector_reduce_squares"));
  }
  EXPECT_THAT(Selected(Edited(kSum, "1100", "37")), ElementsAre("vector_reduce_squares"));
  for (const std::string& other : {Edited(kSum, "op=sum", "op=maximum"), Edited(kSum, "op=square", "op=abs"),
                                   Edited(kSum, "yield(%y)", "yield(%y, %s)")}) {
    EXPECT_THAT(Selected(other), ElementsAre("vector_unary", "vector_reduce"));
  }
}

}  // namespace
}  // namespace preheat::testing
