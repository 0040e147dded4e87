// The limits of docs/files.md. None of these tests would end in time, or fit in memory, without its limit.

#include <gmock/gmock.h>

#include "prepare/graph/builder.h"
#include "prepare/graph/evaluate.h"
#include "prepare/graph/ops.h"
#include "runtime/limits.h"
#include "tests/prepare/import/pte/files.h"
#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

std::string Refusal(std::string_view text) { return PreparedGraph(text).error().message(); }

TEST(Limits, ATensorMayNotExceedTheMemoryLimit) {
  constexpr char kText[] = "method(%x: f32[<={},1024]) {\n %y = unary(%x) op=exp\n yield(%y) }";
  EXPECT_EQ(Refusal(Format(kText, 15 << 19)), "");  // 30 GiB, twice.
  EXPECT_THAT(
      Refusal(Format(kText, 1 << 30)),
      HasSubstr("a tensor of f32[<=1073741824,1024] needs 4398046511104 bytes, beyond the limit of 68719476736"));
}

TEST(Limits, NorMayTheArena) {
  EXPECT_THAT(Refusal("method(%x: f32[10000000,1024]) {\n %y = unary(%x) op=exp\n yield(%y) }"),
              HasSubstr("its arena needs 81920000000 bytes, beyond the limit"));
}

TEST(Limits, NorMayTheState) {
  MethodSpec m;
  const int state = m.Tensor({1 << 20, 1 << 20}, 0);
  m.Call("aten::exp_", {state, state});
  const FileBytes file = WriteProgram({m});
  const Expected<std::unique_ptr<Graph>> graph = Import({file, {}, {}});
  ASSERT_TRUE(graph.ok()) << graph.error().message();
  EXPECT_THAT(Prepare(**graph, {}, {}, {}).error().message(), HasSubstr("its state is beyond the limit"));
}

TEST(Limits, ImportingStopsAtTooManyValues) {
  Graph graph;
  Builder b(graph, *graph.AddRegion());
  Value* x = graph.AddParameter(b.region(), TensorType::Of(DType::kF32, {}));
  while (graph.value_count() < kMaxGraphValues) graph.AddValue(x->type);
  x = Unary(b, UnaryOp::kExp, x);
  EXPECT_TRUE(b.ok());
  Unary(b, UnaryOp::kExp, x);
  EXPECT_THAT(b.TakeError().message(), HasSubstr("more than 2097152 values"));
}

constexpr char kSumOfMany[] = R"($w: f32[1,1] = random
method() {
  %many = broadcast($w) sizes=[1000000,1000000]
  %y = reduce(%many) op=sum axes=3
  yield(%y) })";

TEST(Limits, ACostlyConstantIsLeftToTheCall) {
  EXPECT_THAT(PreparedGraph(kSumOfMany, OnlyPasses({"fold_constants", "alias_views"})).Kernels(), Contains("reduce"));
  EXPECT_THAT(
      PreparedGraph(Edited(kSumOfMany, "1000000", "1000"), OnlyPasses({"fold_constants", "alias_views"})).Kernels(),
      ::testing::Not(Contains("reduce")));
}

TEST(Limits, EvaluatingCountsSharedPartsEachTime) {
  Graph graph;
  Builder b(graph, *graph.AddRegion());
  Value* x = b.Real(1, DType::kF32);
  for (int i = 0; i < 60; ++i) x = graph.Fold(*Binary(b, BinaryOp::kAdd, x, x)->producer);
  EXPECT_THAT(Evaluate(*x).error().message(), HasSubstr("more work than the limit"));
}

// Each constant is another part of the same bytes.
TEST(Limits, APlanStaysInProportionToItsFile) {
  constexpr int64_t kSizes[] = {1 << 20};
  const TensorType type = TensorType::Of(DType::kU8, kSizes);
  const std::vector<std::byte> file(2 * kSizes[0]);
  const auto refusal = [&](int64_t source_bytes) {
    Graph graph;
    graph.work_budget.source_bytes = source_bytes;
    for (int i = 0; i < 4000; ++i) {
      graph.states.push_back({"", type, graph.AddSlot(type, Bytes(file).subspan(i, kSizes[0]), ToString(i))});
    }
    return Prepare(graph, {}, {}, {}).error().message();
  };
  EXPECT_THAT(refusal(file.size()), HasSubstr("more work than the limit for files of 2097152 bytes"));
  EXPECT_EQ(refusal(4000 * kSizes[0]), "");
}

}  // namespace
}  // namespace preheat::testing
