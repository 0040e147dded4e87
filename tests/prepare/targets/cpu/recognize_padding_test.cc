#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "recognize_padding";

constexpr char kGathers[] = R"(method(%x: f32[2,3,4]) {
  $rows: i64[6] = [2,1,0,1,2,1]
  $columns: i64[5] = [0,1,2,3,2]
  %a = gather(%x, $rows) axis=1
  %y = gather(%a, $columns) axis=2
  yield(%y) })";

std::string Method(const std::string& nodes) { return "method(%x: f32[2,3,4]) {\n" + nodes + "\n yield(%y) }"; }

TEST(RecognizePadding, MakesOnePadOfAGatherAlongEachAxis) {
  EXPECT_TRUE(Rewrites({kPass}, kGathers, Method("%y = pad(%x) mode=reflect before=[0,2,0] after=[0,1,1]")));
  EXPECT_TRUE(Rewrites({kPass}, Edited(Edited(kGathers, "2,1,0,1,2,1", "0,0,0,1,2,2"), "0,1,2,3,2", "1,2,3,3,3"),
                       Method("%y = pad(%x) mode=replicate before=[0,2,-1] after=[0,1,2]")));
}

TEST(RecognizePadding, KeepsPadsOfDifferentModesApart) {
  EXPECT_TRUE(Rewrites({kPass}, Edited(kGathers, "0,1,2,3,2", "0,1,2,3,3"),
                       Method("%a = pad(%x) mode=reflect before=[0,2,0] after=[0,1,0]\n"
                              "%y = pad(%a) mode=replicate before=[0,0,0] after=[0,0,1]")));
}

TEST(RecognizePadding, DeclinesOtherIndicesAndUnknownSizes) {
  EXPECT_TRUE(Declines(kPass, Edited(Edited(kGathers, "2,1,0,1,2,1", "1,2,0,1,2,0"), "0,1,2,3,2", "0,1,2,3,1")));
  EXPECT_TRUE(Declines(kPass, Edited(kGathers, "f32[2,3,4]", "f32[<=2,3,4]")));
}

}  // namespace
}  // namespace preheat::testing
