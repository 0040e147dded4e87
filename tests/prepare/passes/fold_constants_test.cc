#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

constexpr char kPass[] = "fold_constants";

TEST(FoldConstants, MakesLazyConstants) {
  constexpr char kText[] = R"($w: f32[3,2] = random
    method(%x: f32[2,3]) {
      %lazy_t = permute($w) axes=[1,0]
      %lazy_e = unary(%lazy_t) op=exp
      %y = binary(%x, %lazy_e) op=add
      yield(%y) })";
  EXPECT_TRUE(Rewrites({kPass}, kText, Edited(kText, "%lazy", "$lazy")));
}

TEST(FoldConstants, FoldsAMaskThatIsGeneratedFromABroadcast) {
  constexpr char kText[] = R"($row: f32[128] = random
    method(%x: f32[128,128]) {
      %lazy_rows = broadcast($row) sizes=[128,128]
      %lazy_columns = permute(%lazy_rows) axes=[1,0]
      %lazy_mask = binary(%lazy_rows, %lazy_columns) op=maximum
      %y = binary(%x, %lazy_mask) op=add
      yield(%y) })";
  EXPECT_TRUE(Rewrites({kPass}, kText, Edited(kText, "%lazy", "$lazy")));
  EXPECT_TRUE(Declines(kPass, Edited(kText, "128", "4096")));
}

TEST(FoldConstants, LeavesWhatWouldInflateWeights) {
  for (const char* node :
       {"dequantize($q, f32(0.1)) dtype=f32", "cast($q) dtype=f32", "broadcast($q) sizes=[8,100,100]"}) {
    EXPECT_TRUE(Declines(kPass, Format("$q: i8[100,100] = random(-9, 9)\n method() {\n %y = {}\n yield(%y) }", node)));
  }
}

TEST(FoldConstants, LeavesRandomNumbersAndState) {
  EXPECT_TRUE(Declines(kPass, "method() {\n %y = random() dtype=f32 sizes=[3]\n yield(%y) }"));
  EXPECT_TRUE(Declines(kPass, R"($start: f32[2] = [1,2]
    @s: f32[2] = state($start)
    method(%s: @s) {
      %y = unary(%s) op=exp
      yield(%y) })"));
}

TEST(FoldConstants, LeavesAnErrorInABranchUntilItRuns) {
  constexpr char kText[] = R"(method(%x: i64[], %go: bool[]) {
    %y = cond(%go) {
      %quotient = binary(i64(6), i64(0)) op=floor_divide
      %sum = binary(%x, %quotient) op=add
      yield(%sum)
    } {
      yield(%x)
    }
    yield(%y) })";
  PreparedGraph prepared(kText);
  const HostTensor x(DType::kI64, {}, {5});
  EXPECT_THAT(FirstResult(prepared.Run({x, HostTensor(DType::kBool, {}, {0})})).Values(), ElementsAre(5));
  EXPECT_FALSE(prepared.Run({x, HostTensor(DType::kBool, {}, {1})}).ok());
  EXPECT_FALSE(Declines(kPass, Edited(kText, "i64(0)", "i64(2)")));
}

// Each step reads the last twice, so a lazy expression would take 2^40 steps.
TEST(FoldConstants, FoldsALongChain) {
  std::string text = "$start: f64[2] = [1,3]\n method() {\n %0 = copy($start)\n";
  for (int i = 0; i < 40; ++i) text += Format("%{} = binary(%{}, %{}) op=add\n", i + 1, i, i);
  PreparedGraph prepared(text + "yield(%40) }", OnlyPasses({kPass}));
  EXPECT_THAT(FirstResult(prepared.Run({})).Values(), ElementsAre(0x1p40, 0x3p40));
  EXPECT_THAT(prepared.Kernels(), Not(Contains("binary")));
}

const Names kPacking = {"select_kernels", "fold_prepack"};

int64_t PackCount(const PreparedGraph& prepared, size_t method = 0) {
  const Names kernels = prepared.Kernels(method);
  return std::count(kernels.begin(), kernels.end(), "pack_matmul");
}

constexpr char kWeightInEveryRegion[] = R"($w: f32[8,8] = random
  method(%x: f32[2,8], %go: bool[]) {
    %a = matmul(%x, $w)
    %y = cond(%go) {
      %b = loop(i64(2), %a) (%i: i64[], %carry: f32[2,8]) {
        %next = matmul(%carry, $w)
        yield(%next)
      }
      yield(%b)
    } {
      %c = matmul(%a, $w)
      yield(%c)
    }
    yield(%y)
  }
  method 'other'(%x: f32[5,8]) {
    %y = matmul(%x, $w)
    yield(%y)
  })";

TEST(FoldPrepack, PacksAWeightOnceForAllRegionsAndMethods) {
  const PreparedGraph prepared(kWeightInEveryRegion, OnlyPasses(kPacking));
  ASSERT_EQ(prepared.error().message(), "");
  EXPECT_EQ(PackCount(prepared, 0) + PackCount(prepared, 1), 0);
  const auto is_weight = [](const Blob& blob) { return blob.bytes > 8; };
  EXPECT_EQ(std::count_if(prepared.image().blobs.begin(), prepared.image().blobs.end(), is_weight), 1);
  EXPECT_TRUE(KeepsResults(kWeightInEveryRegion, OnlyPasses(kPacking), {{}, {}, 1e-4}));
}

TEST(FoldPrepack, WithoutItEachUsePacksWhileRunning) {
  const PreparedGraph prepared(kWeightInEveryRegion, OnlyPasses({"select_kernels", kPass}));
  ASSERT_EQ(prepared.error().message(), "");
  EXPECT_EQ(PackCount(prepared), 3);
}

TEST(FoldPrepack, APackOfAComputedTensorStays) {
  constexpr char kText[] = "method(%x: f32[2,8], %w: f32[8,8]) {\n %y = matmul(%x, %w)\n yield(%y) }";
  EXPECT_TRUE(Declines("fold_prepack", Printed(kText, {"select_kernels"})));
  EXPECT_EQ(PackCount(PreparedGraph(kText, OnlyPasses(kPacking))), 1);
  EXPECT_TRUE(KeepsResults(kText, OnlyPasses(kPacking)));
}

}  // namespace
}  // namespace preheat::testing
