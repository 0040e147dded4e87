#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "merge_projections";

constexpr char kThree[] = R"($q: f32[6,4] = random
  $k: f32[6,3] = random
  $v: f32[6,5] = random
  $qb: f32[4] = random
  $kb: f32[3] = random
  method(%x: f32[2,7,6]) {
    %q = matmul(%x, $q, $qb)
    %early = unary(%q) op=exp
    %v = matmul(%x, $v)
    %k = matmul(%x, $k, $kb)
    yield(%early, %k, %v) })";

TEST(MergeProjections, ThoseThatAreAlikeBecomeOne) {
  EXPECT_THAT(PreparedGraph(kThree, OnlyPasses({kPass})).Kernels(), ::testing::Contains("matmul").Times(2));
  EXPECT_TRUE(KeepsResults(kThree, OnlyPasses({kPass})));
  EXPECT_TRUE(KeepsResults(kThree));
}

TEST(MergeProjections, Declines) {
  EXPECT_TRUE(Declines(kPass, Edited(kThree, "f32[2,7,6]", "f32[2,<=7,6]")));
  EXPECT_TRUE(Declines(kPass, Edited(kThree, "f32[2,7,6]", "f32[2,70000,6]")));
  EXPECT_TRUE(Declines(kPass, Edited(kThree, "$kb)", "$kb) activation=tanh")));
  EXPECT_TRUE(Declines(kPass, Edited(kThree, "$kb)", "$kb, $kb)")));
  EXPECT_TRUE(Declines(kPass, Edited(kThree, "$k: f32[6,3]", "$k: f32[2,6,3]")));
  EXPECT_TRUE(
      Declines(kPass, kThree + std::string("\nmethod 'other'(%z: f32[<=2,6]) {\n %y = matmul(%z, $q)\n yield(%y) }")));
}

}  // namespace
}  // namespace preheat::testing
