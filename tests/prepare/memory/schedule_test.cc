#include <gmock/gmock.h>

#include "prepare/graph/bounds.h"
#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int64_t kMegabyte = 1 << 20;  // The size of an f32[512,512].

int64_t ArenaMegabytes(std::string_view text, const PrepareOptions& options) {
  return static_cast<int64_t>(PreparedGraph(text, options).code().arena_bytes()) / kMegabyte;
}

std::vector<double> Result(PreparedGraph& graph, const HostTensors& inputs, size_t output = 0) {
  const Expected<HostTensors> results = graph.Run(inputs);
  EXPECT_TRUE(results.ok()) << results.error().message();
  return results.ok() ? results->at(output).Values() : std::vector<double>();
}

HostTensor Floats(const std::vector<double>& values) {
  return {DType::kF32, {static_cast<int64_t>(values.size())}, values};
}
HostTensor Count(double count) { return {DType::kI64, {}, {count}}; }

constexpr char kViews[] = R"(method(%x: f32[2,3,4]) {
  %a = permute(%x) axes=[2,0,1]
  %b = slice(%a) start=1 stop=3 step=1
  %c = reshape(%b) sizes=[2,6]
  %d = unary(%c) op=exp
  yield(%d) })";

TEST(AliasViews, ViewsCostNoInstruction) {
  EXPECT_THAT(PreparedGraph(kViews, OnlyPasses({"alias_views"})).Kernels(), ElementsAre("unary", "copy"));
  EXPECT_THAT(PreparedGraph(kViews, OnlyPasses({})).Kernels(), ElementsAre("copy", "copy", "copy", "unary", "copy"));
  EXPECT_TRUE(KeepsResults(kViews, OnlyPasses({"alias_views"})));
}

constexpr char kConcat[] = R"(method(%x: f32[3,20], %z: f32[3,16]) {
  %a = unary(%x) op=exp
  %b = unary(%z) op=tanh
  %c = concat(%a, %z, %b) axis=1
  %y = unary(%c) op=abs
  yield(%y) })";

TEST(ConcatInPlace, OnlyWhatLiesElsewhereIsCopied) {
  const PrepareOptions options = OnlyPasses({"concat_in_place", "reuse_in_place"});
  EXPECT_THAT(PreparedGraph(kConcat, options).Kernels(), ElementsAre("unary", "unary", "copy", "unary"));
  EXPECT_TRUE(KeepsResults(kConcat, options));
  EXPECT_TRUE(KeepsResults(Edited(kConcat, "unary(%z)", "unary(%a)"), options));
  EXPECT_TRUE(KeepsResults(Edited(kConcat, "yield(%y)", "yield(%c, %b)"), options));
}

TEST(ConcatInPlace, Declines) {
  for (const std::string& text :
       {Edited(kConcat, "[3,", "[<=3,"), Edited(Edited(kConcat, ",20]", ",2]"), ",16]", ",2]"),
        Edited(kConcat, "yield(%y)", "yield(%y, %a, %b)")}) {
    EXPECT_THAT(PreparedGraph(text, OnlyPasses({"concat_in_place"})).Kernels(), ::testing::Contains("concat"));
  }
}

TEST(AliasViews, AViewThatIsDeclaredStaticIsCheckedInEachCall) {
  PreparedGraph graph(R"(method(%x: f32[<=4]) {
    %part: f32[3] = slice(%x) start=0 stop=3 step=1
    %y = reduce(%part) op=sum axes=1
    yield(%y) })");
  EXPECT_THAT(Result(graph, {Floats({1, 2, 3, 4})}), ElementsAre(6));
  EXPECT_THAT(graph.Run({Floats({1, 2})}).error().message(), HasSubstr("comes to 2, but the model fixes it at 3"));
}

TEST(AliasViews, AReshapeThatNoStridesExpressIsCopied) {
  for (const char* type : {"f32[3,4]", "f32[<=3,4]"}) {
    const std::string text =
        Format("method(%x: {}) {\n %a = permute(%x) axes=[1,0]\n %b = reshape(%a) sizes=[-1]\n yield(%b) }", type);
    PreparedGraph graph(text, OnlyPasses({"alias_views"}));
    EXPECT_THAT(Result(graph, {{DType::kF32, {3, 4}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}}}),
                ElementsAre(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11));
  }
}

TEST(DimOrder, AResultFollowsItsOperandAndSuitsItsReader) {
  constexpr char kText[] = R"(method(%x: f32[2,3,4,5] order[0,2,3,1]) -> (f32[2,3,4,5] order[0,2,3,1]) {
    %a = unary(%x) op=exp
    %b = binary(%a, %x) op=add
    yield(%b) })";
  const PrepareOptions following = OnlyPasses({"propagate_channels_last", "reuse_in_place"});
  EXPECT_THAT(PreparedGraph(kText, following).Kernels(), ElementsAre("unary", "binary"));
  EXPECT_THAT(PreparedGraph(kText, OnlyPasses({"reuse_in_place"})).Kernels(), ElementsAre("unary", "binary", "copy"));
  EXPECT_TRUE(KeepsResults(kText, following));
}

TEST(ReuseInPlace, AnOperandThatDiesIsOverwritten) {
  constexpr char kText[] = R"(method(%x: f32[512,1]) {
    %wide = broadcast(%x) sizes=[512,512]
    %a = unary(%wide) op=exp
    %b = unary(%a) op=negate
    %c = binary(%b, %b) op=multiply
    yield(%c) })";
  const PrepareOptions in_place = OnlyPasses({"alias_views", "reuse_in_place"});
  EXPECT_EQ(ArenaMegabytes(kText, in_place), 1);
  EXPECT_EQ(ArenaMegabytes(kText, OnlyPasses({"alias_views"})), 2);
  EXPECT_TRUE(KeepsResults(kText, in_place));
}

TEST(ReuseInPlace, DeclinesAnInputALiveOperandAndOneAlsoReadTransposed) {
  const PrepareOptions in_place = OnlyPasses({"alias_views", "reuse_in_place"});
  for (const char* body :
       {"%c = unary(%x) op=exp", "%a = unary(%x) op=exp\n %b = unary(%a) op=sin\n %c = binary(%a, %b) op=add",
        "%a = unary(%x) op=exp\n %t = permute(%a) axes=[1,0]\n %c = binary(%a, %t) op=subtract"}) {
    const std::string text = Format("method(%x: f32[512,512]) {\n {}\n yield(%c) }", body);
    EXPECT_EQ(ArenaMegabytes(text, in_place), 2) << body;
    EXPECT_TRUE(KeepsResults(text, in_place)) << body;
  }
}

TEST(ReuseInPlace, DeclinesAnOperandThatMayBeBroadcast) {
  PreparedGraph graph(
      "method(%x: f32[<=4], %y: f32[<=4]) {\n %a = unary(%x) op=negate\n %b = binary(%a, %y) op=add\n yield(%b) }");
  EXPECT_THAT(Result(graph, {Floats({1}), Floats({10, 20, 30})}), ElementsAre(9, 19, 29));
}

TEST(State, UpdatesAreWrittenInPlace) {
  PreparedGraph graph(R"(@cache: f32[262144] = state() ''
    method(%x: f32[1], %position: i64[], %old: @cache) {
      %once = slice_update(%old, %x) start=%position step=1
      %twice = slice_update(%once, %x) start=3 step=1
      %head = slice(%twice) stop=4 step=1
      yield(%head, %twice) })");
  EXPECT_LT(graph.code().arena_bytes(), 4096U);
  EXPECT_THAT(Result(graph, {Floats({7}), Count(0)}), ElementsAre(7, 0, 0, 7));
  EXPECT_THAT(Result(graph, {Floats({8}), Count(2)}), ElementsAre(7, 0, 8, 8));
}

TEST(State, ACounterStaysAsItWasWhenACallFails) {
  PreparedGraph graph(R"(@cache: f32[1000] = state() ''
    @length: i64[] = state() ''
    method(%x: f32[1], %position: i64[], %old: @cache, %length: @length) {
      %longer = binary(%length, i64(1)) op=add
      %new = slice_update(%old, %x) start=%position step=1
      %twice = binary(%longer, %longer) op=add
      yield(%twice, %new, %longer) })");
  EXPECT_THAT(Result(graph, {Floats({7}), Count(0)}), ElementsAre(2));
  EXPECT_FALSE(graph.Run({Floats({7}), Count(1000)}).ok());
  EXPECT_THAT(Result(graph, {Floats({7}), Count(1)}), ElementsAre(4));
}

TEST(State, OldContentsLastWhileTheyAreRead) {
  PreparedGraph graph(R"($initial: f32[2] = [1,2]
    @a: f32[2] = state($initial) ''
    @b: f32[2] = state() ''
    method(%x: f32[1], %a: @a, %b: @b) {
      %changed = slice_update(%b, %x) step=1
      %both = concat(%a, %b)
      yield(%both, %changed, %a) })");
  EXPECT_THAT(Result(graph, {Floats({7})}), ElementsAre(1, 2, 0, 0));
  EXPECT_THAT(Result(graph, {Floats({8})}), ElementsAre(7, 0, 1, 2));
  EXPECT_THAT(Result(graph, {Floats({9})}), ElementsAre(8, 2, 7, 0));
}

TEST(Regions, BranchesShareArenaSpace) {
  constexpr char kText[] = R"(method(%x: f32[512,1], %which: bool[]) {
    %wide = broadcast(%x) sizes=[512,512]
    %y = cond(%which) {
      %a = unary(%wide) op=exp
      %b = reduce(%a) op=maximum axes=3
      yield(%b)
    } {
      %c = unary(%wide) op=sin
      %d = reduce(%c) op=minimum axes=3
      yield(%d)
    }
    yield(%y) })";
  EXPECT_EQ(ArenaMegabytes(kText, OnlyPasses({"alias_views"})), 1);
  EXPECT_TRUE(KeepsResults(kText));
}

TEST(Regions, ALoopKeepsItsCapturesAndSwapsItsCarries) {
  PreparedGraph graph(R"(method(%x: f32[2], %count: i64[]) {
    %step = unary(%x) op=negate
    %first, %second = loop(%count, %x, %x) (%i: i64[], %a: f32[2], %b: f32[2]) {
      %twice = binary(%step, %step) op=add
      %sum = binary(%a, %twice) op=add
      yield(%b, %sum)
    }
    %both = concat(%first, %second)
    yield(%both) })");
  EXPECT_THAT(Result(graph, {Floats({1, 10}), Count(0)}), ElementsAre(1, 10, 1, 10));
  EXPECT_THAT(Result(graph, {Floats({1, 10}), Count(1)}), ElementsAre(1, 10, -1, -10));
  EXPECT_THAT(Result(graph, {Floats({1, 10}), Count(3)}), ElementsAre(-1, -10, -3, -30));
}

TEST(DynamicShapes, SizesThatDoNotFitNameTheNode) {
  PreparedGraph graph("method(%x: f32[<=4], %y: f32[<=4]) {\n %z = binary(%x, %y) op=add\n yield(%z) }");
  EXPECT_THAT(graph.Run({Floats({1, 2}), Floats({1, 2, 3})}).error().message(),
              ::testing::AllOf(HasSubstr("node 0"), HasSubstr("sizes 2 and 3 do not broadcast")));
  EXPECT_THAT(Result(graph, {Floats({1, 2}), Floats({3, 4})}), ElementsAre(4, 6));
}

TEST(DynamicShapes, AnUnboundedInputNeedsTheCallersBound) {
  constexpr char kText[] = "method(%x: f32[~2,3]) {\n %y = concat(%x, %x)\n yield(%y) }";
  EXPECT_THAT(PreparedGraph(kText).error().message(), HasSubstr("input 0 is dynamic, and the file gives it no bounds"));
  const std::unique_ptr<Graph> graph = Parsed(kText);
  Method& method = graph->methods[0];
  ASSERT_TRUE(ApplyBounds(*graph, method, {{0, 0, 50}}).ok());
  EXPECT_EQ(ToString(method.outputs[0].type), "f32[<=100,3]");
  EXPECT_TRUE(Prepare(*graph, {&method}, {}, {}).ok());
}

TEST(DynamicShapes, TheCallersBoundReachesALoopsBody) {
  const std::unique_ptr<Graph> graph = Parsed(R"(method(%x: f32[~2], %count: i64[]) {
    %y = loop(%count, %x) (%i: i64[], %carry: f32[~2]) {
      %next = unary(%carry) op=negate
      yield(%next)
    }
    yield(%y) })");
  Method& method = graph->methods[0];
  ASSERT_TRUE(ApplyBounds(*graph, method, {{0, 0, 50}}).ok());
  EXPECT_EQ(method.body->first->regions[0]->results()[0]->type.sizes[0], 50);
}

}  // namespace
}  // namespace preheat::testing
