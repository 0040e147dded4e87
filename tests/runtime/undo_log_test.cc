#include <gmock/gmock.h>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

HostTensor Index(double index) { return {DType::kI64, {1}, {index}}; }
HostTensor Scalar(double number) { return {DType::kI64, {}, {number}}; }
HostTensor Row(double value) { return {DType::kF32, {1, 8}, std::vector<double>(8, value)}; }

// A method that updates a cache of 32,000 bytes as given, and afterwards looks up a token that may be out of range.
std::string UpdateThenLookUp(const std::string& update) {
  return R"(@cache: f32[1000,8] = state() ''
    $table: f32[10,4] = random
    method(%row: f32[1,8], %position: i64[], %token: i64[1], %old: @cache) {
      )" +
         update + R"(
      %embedding = gather($table, %token)
      yield(%embedding, %new) })";
}

// Checks that a refused token leaves the state as an earlier call made it. Returns the size of that call's log.
size_t LoggedBytesOfRefusedCall(const std::string& update, double position) {
  PreparedGraph graph(UpdateThenLookUp(update));
  const std::vector<std::byte> initial = graph.State();
  const Expected<HostTensors> accepted = graph.Run({Row(1), Scalar(position), Index(3)});
  EXPECT_TRUE(accepted.ok()) << accepted.error().message();
  const std::vector<std::byte> before = graph.State();
  EXPECT_NE(before, initial);
  EXPECT_THAT(graph.Run({Row(2), Scalar(position), Index(99)}).error().message(), ::testing::HasSubstr("index 99"));
  EXPECT_EQ(graph.State(), before);
  return graph.logged_bytes();
}

constexpr size_t kRowRecordBytes = 8 * sizeof(float) + 16;
constexpr char kSliceUpdateText[] = "%new = slice_update(%old, %row) start=%position step=1";

TEST(UndoLog, SavesOnlyTheRowThatIsOverwritten) {
  EXPECT_EQ(LoggedBytesOfRefusedCall(kSliceUpdateText, 5), kRowRecordBytes);
  EXPECT_EQ(LoggedBytesOfRefusedCall("%at = reshape(%position) sizes=[1]\n %new = scatter(%old, %row, %at) op=add", 5),
            kRowRecordBytes);
}

TEST(UndoLog, RestoresAnElementThatIsUpdatedTwice) {
  EXPECT_GT(LoggedBytesOfRefusedCall(R"(%at = broadcast(%position) sizes=[3,8]
    %first = scatter(%old, f32(1), %at) per_element=1 op=add
    %new = slice_update(%first, %row) start=%position step=1)",
                                     7),
            kRowRecordBytes);
}

TEST(UndoLog, SavesAWholeStateThatIsComputedInPlace) {
  EXPECT_EQ(LoggedBytesOfRefusedCall("%new = binary(%old, %row) op=add", 0), 32000U + 16);
}

TEST(UndoLog, RestoresAColumn) {
  EXPECT_LT(LoggedBytesOfRefusedCall(R"(%first = slice(%row) axis=1 stop=1 step=1
    %column = broadcast(%first) sizes=[1000,1]
    %new = slice_update(%old, %column) axis=1 start=%position step=1)",
                                     3),
            32000U);
}

TEST(UndoLog, RestoresUpdatesInALoopOfAnyLength) {
  constexpr char kLoop[] = R"(%new = loop(%position, %old) (%i: i64[], %cache: f32[1000,8]) {
      %next = slice_update(%cache, %row) start=%i step=1
      yield(%next)
    })";
  EXPECT_EQ(LoggedBytesOfRefusedCall(kLoop, 1), kRowRecordBytes);
  EXPECT_GT(LoggedBytesOfRefusedCall(kLoop, 1000), 32000U);
}

TEST(UndoLog, RestoresEarlierIterationsWhenALoopFails) {
  PreparedGraph graph(R"(@cache: f32[1000,8] = state() ''
    method(%row: f32[1,8], %count: i64[], %old: @cache) {
      %new = loop(%count, %old) (%i: i64[], %cache: f32[1000,8]) {
        %next = slice_update(%cache, %row) start=%i step=1
        yield(%next)
      }
      yield(%row, %new) })");
  ASSERT_TRUE(graph.Run({Row(1), Scalar(10)}).ok());
  const std::vector<std::byte> before = graph.State();
  EXPECT_THAT(graph.Run({Row(2), Scalar(1001)}).error().message(), ::testing::HasSubstr("out of range"));
  EXPECT_EQ(graph.State(), before);
}

TEST(UndoLog, RestoresAnUpdateInABranch) {
  LoggedBytesOfRefusedCall(R"(%is_late = binary(i64(2), %position) op=less
    %new = cond(%is_late) {
      %updated = slice_update(%old, %row) start=%position step=1
      yield(%updated)
    } {
      yield(%old)
    })",
                           5);
}

TEST(UndoLog, IsEmptyIfNothingCanFailAfterTheUpdate) {
  PreparedGraph graph(R"(@cache: f32[1000,8] = state() ''
    $table: f32[10,8] = random
    method(%token: i64[1], %old: @cache) {
      %row = gather($table, %token)
      %new = slice_update(%old, %row) step=1
      yield(%row, %new) })");
  EXPECT_EQ(UndoLogBytes(graph.plan()), 0);
  EXPECT_THAT(graph.Run({Index(99)}).error().message(), ::testing::HasSubstr("index 99"));
}

}  // namespace
}  // namespace preheat::testing
