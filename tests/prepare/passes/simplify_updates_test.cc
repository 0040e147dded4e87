#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

TEST(SimplifyUpdatesTest, TurnsUpdatesOfAFilledTensorIntoOnePad) {
  constexpr char kBefore[] = R"(method(%x: f32[3,4]) {
    %empty = broadcast(f32(0)) sizes=[6,8]
    %columns = slice(%empty) axis=1 start=1 stop=5 step=1
    %tall = slice_update(%columns, %x) axis=0 start=2 step=1
    %y = slice_update(%empty, %tall) axis=1 start=1 step=1
    yield(%y) })";
  EXPECT_TRUE(Rewrites({"simplify_updates"}, kBefore, R"(method(%x: f32[3,4]) {
    %y = pad(%x) before=[2,1] after=[1,3]
    yield(%y) })"));
  EXPECT_TRUE(KeepsResults(Edited(kBefore, "f32(0)", "f32(-7)")));
}

TEST(SimplifyUpdatesTest, LeavesUpdatesWithGapsAlone) {
  EXPECT_TRUE(Declines("simplify_updates", R"(method(%x: f32[3]) {
    %empty = broadcast(f32(0)) sizes=[6]
    %y = slice_update(%empty, %x) step=2
    yield(%y) })"));
}

TEST(SimplifyUpdatesTest, CopiesASmallSliceOfTheUpdatedTensor) {
  constexpr char kBefore[] = R"(method(%x: f32[8]) {
    %end = slice(%x) start=6 stop=8 step=1
    %y = slice_update(%x, %end) step=1
    yield(%y) })";
  EXPECT_TRUE(Rewrites({"simplify_updates"}, kBefore, R"(method(%x: f32[8]) {
    %end = slice(%x) start=6 stop=8 step=1
    %saved = copy(%end)
    %y = slice_update(%x, %saved) step=1
    yield(%y) })"));
  EXPECT_TRUE(Declines("simplify_updates", Edited(kBefore, "start=6", "start=2")));
}

}  // namespace
}  // namespace preheat::testing
