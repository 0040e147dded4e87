#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "kernels/portable/views.h"
#include "tests/prepare/import/pte/files.h"

namespace preheat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Stands for any operator that updates its first argument.
constexpr Operator kOperators[] = {
    {"test::neg_", [](OpCall& call) { call.Return(Unary(call.b, UnaryOp::kNegate, call.Tensor(0))); },
     Operator::Form::kInPlace},
};

Imported Lift(const std::vector<MethodSpec>& methods) { return Imported(WriteProgram(methods), {}, kOperators); }

// The value that `value` is a reshape of, by any number of steps.
const Value* Unreshaped(const Value* value) {
  while (const Node* reshape = Producer(value, kReshape)) value = reshape->input(0);
  return value;
}

TEST(PteAliases, AViewIsOfTheLatestDefinitionAtItsAddress) {
  MethodSpec m;
  const int x = m.Input(m.Tensor({6}, 0));
  const int y = m.Tensor({6}, 32);
  const int z = m.Tensor({6}, 0);
  m.Call("aten::neg.out", {x, y, y});
  m.Call("aten::neg.out", {y, z, z});
  m.outputs = {m.Tensor({2, 3}, 0)};
  const Imported imported = Lift({m});
  ASSERT_EQ(imported.failure(), "");
  const Value* result = imported.method().body->results()[0];
  EXPECT_EQ(ToString(result->type), "f32[2,3]");
  EXPECT_EQ(Unreshaped(result), imported.Find(kUnary).at(1)->output());
  EXPECT_TRUE(imported.graph().states.empty());
}

TEST(PteAliases, AViewOfAReorderedConstantReshapesItsValues) {
  MethodSpec m;
  const int base = m.Tensor({2, 3});
  m.tensor(base).dim_order = {1, 0};
  const int twin = m.Tensor({3, 2});  // Another parameter, which happens to have the same bytes.
  m.Input(m.Tensor({1}, 0));
  const int view = m.Tensor({6});
  for (const int index : {base, twin, view}) m.tensor(index).data_index = 1;
  m.outputs = {view, twin};
  const Imported imported(WriteProgram({m}, {{1, 2, 3, 4, 5, 6}}));
  ASSERT_EQ(imported.failure(), "");
  const Values& results = imported.method().body->results();
  EXPECT_EQ(ToString(Unreshaped(results[0])->type), "f32[2,3]");
  EXPECT_FALSE(Unreshaped(results[0])->type.IsRowMajor());
  EXPECT_NE(results[1]->slot, nullptr);
}

TEST(PteAliases, ViewsOfStateSeeAndMakeWrites) {
  MethodSpec m;
  m.Tensor({2, 3}, 0);
  const int written = m.Tensor({6}, 0);
  m.Call("test::neg_", {written, written});
  m.outputs = {m.Tensor({3, 2}, 0)};
  const Imported imported = Lift({m});
  ASSERT_EQ(imported.failure(), "");
  ASSERT_EQ(imported.graph().states.size(), 1);
  EXPECT_EQ(ToString(imported.graph().states[0].type), "f32[2,3]");
  const Region& body = *imported.method().body;
  const Node* negate = imported.Find(kUnary).at(0);
  EXPECT_EQ(Unreshaped(negate->input(0)), body.parameters[0]);
  EXPECT_EQ(Unreshaped(body.results()[0]), negate->output());
  EXPECT_EQ(Unreshaped(body.results()[1]), negate->output());
}

TEST(PteAliases, AnExplicitViewSeesLaterWritesToItsBase) {
  MethodSpec m;
  const int x = m.Input(m.Tensor({2, 3}));
  const int view = m.Tensor({6});
  m.Call("executorch_prim::et_view.default", {x, m.IntList({m.Int(-1)}), view});
  const int returned = m.Tensor({2, 3});
  m.Call("test::neg_", {x, returned});
  m.outputs = {x, returned, view};
  const Imported imported = Lift({m});
  ASSERT_EQ(imported.failure(), "");
  for (const Value* result : imported.method().body->results()) {
    EXPECT_EQ(Unreshaped(result), imported.Find(kUnary).at(0)->output());
  }
}

TEST(PteAliases, AResultPlacedOnStateUpdatesIt) {
  MethodSpec m;
  const int state = m.Tensor({4}, 0);
  const int out = m.Tensor({4}, 0);
  m.Call("aten::neg.out", {state, out, out});
  const Imported imported = Lift({m});
  ASSERT_EQ(imported.failure(), "");
  EXPECT_EQ(imported.method().body->results(), imported.Find(kUnary).at(0)->outputs);
}

TEST(PteAliases, RefusesToWriteAConstant) {
  MethodSpec m;
  m.tensor(m.Tensor({1})).data_index = 1;
  m.Call("test::neg_", {0, 0});
  EXPECT_THAT(Imported(WriteProgram({m}, {{1}}), {}, kOperators).failure(), HasSubstr("which is a constant"));
}

std::vector<MethodSpec> WriterAndReader(uint32_t memory, const std::vector<int64_t>& memory_sizes) {
  std::vector<MethodSpec> methods(2);
  for (MethodSpec& m : methods) {
    m.tensor(m.Tensor({4}, 0)).memory = memory;
    m.memory_sizes = memory_sizes;
  }
  methods[0].Call("test::neg_", {0, 0});
  methods[1].name = "read";
  methods[1].outputs = {0};
  return methods;
}

TEST(PteStates, AreSharedOnlyInTheSharedMemory) {
  const Imported shared = Lift(WriterAndReader(2, {0, 0, 16}));
  ASSERT_EQ(shared.failure(), "");
  EXPECT_THAT(shared.method("read").states, ElementsAre(0));
  const Region& reader = *shared.method("read").body;
  EXPECT_THAT(reader.results(), ElementsAre(reader.parameters[0], reader.parameters[0]));

  EXPECT_THAT(Lift(WriterAndReader(1, {0, 16})).method("read").states, ElementsAre(1));
  std::vector<MethodSpec> custom_plan = WriterAndReader(2, {0, 0, 64});
  custom_plan[1].tensor(custom_plan[1].Input(custom_plan[1].Tensor({4}, 32))).memory = 2;
  EXPECT_THAT(Lift(custom_plan).method("read").states, ElementsAre(1));
}

TEST(PteStates, KeepTheirNamesAndInitialData) {
  const Imported named = Imported::Case("state/shared_between_methods_named");
  ASSERT_FALSE(named.graph().states.empty());
  for (const State& state : named.graph().states) EXPECT_NE(state.name, "");
  EXPECT_NE(Imported::Case("state/initial_state").graph().states.at(0).initial, nullptr);
  EXPECT_EQ(Imported::Case("state/running_mean").graph().states.at(0).initial, nullptr);
}

}  // namespace
}  // namespace preheat::testing
