#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/prepare/import/pte/files.h"

namespace preheat::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

MethodSpec Negation() {
  MethodSpec m;
  const int x = m.Input(m.Tensor({2, 3}, 0));
  const int y = m.Tensor({2, 3}, 32);
  m.Call("aten::neg.out", {x, y, y});
  m.outputs = {y};
  return m;
}

std::string FailureOf(const MethodSpec& method) { return Imported(WriteProgram({method})).failure(); }

TEST(PteInstructions, LowersACallWithItsOrigin) {
  const Imported imported(WriteProgram({Negation()}));
  ASSERT_EQ(imported.failure(), "");
  const Region& body = *imported.method().body;
  EXPECT_EQ(body.first->origin, "aten::neg.out");
  EXPECT_EQ(body.first->inputs, body.parameters);
  EXPECT_EQ(body.results(), body.first->outputs);
}

TEST(PteInstructions, ListsEverythingUnsupportedAndSparesOtherMethods) {
  MethodSpec odd = Negation();
  odd.name = "odd";
  odd.Call("mine::blur.out", {0, 1, 1});
  odd.Call("aten::neg.out", {99, 1, 1});
  odd.Call("mine::blur.out", {0, 1, 1});
  odd.Call("mine::sharpen.out", {0, 1, 1});
  odd.Delegate("CoreMLBackend", {0, 1});
  odd.tensor(odd.Tensor({4})).scalar_type = 23;
  const Imported imported(WriteProgram({odd, Negation()}));
  const Method& failed = imported.method("odd");
  EXPECT_EQ(failed.failure.code(), Code::kUnsupported);
  EXPECT_THAT(
      failed.failure.message(),
      AllOf(HasSubstr(Quote("mine::blur.out") + " (2 uses)"), HasSubstr(Quote("mine::sharpen.out") + " (1 use)"),
            HasSubstr("CoreMLBackend"), HasSubstr("without that partitioner"), HasSubstr("float8_e5m2")));
  EXPECT_EQ(ToString(failed.inputs.at(0).type), "f32[2,3]");
  EXPECT_EQ(failed.outputs.size(), 1);
  EXPECT_TRUE(imported.method().failure.ok());
}

TEST(PteInstructions, CustomOperatorsComeFirst) {
  const Operator identity[] = {{"aten::neg.out", [](OpCall& call) { call.Return(call.Tensor(0)); }}};
  const Imported imported(WriteProgram({Negation()}), {}, identity);
  ASSERT_EQ(imported.failure(), "");
  EXPECT_EQ(imported.method().body->results(), imported.method().body->parameters);
}

TEST(PteInstructions, ErrorsNameTheInstruction) {
  MethodSpec m = Negation();
  m.tensor(1).sizes = {3, 2};
  EXPECT_EQ(FailureOf(m),
            "instruction 0 (aten::neg.out): the file declares a result of f32[3,2], but it comes to f32[2,3]");
  m = Negation();
  m.Call("aten::neg.out", {7, 1, 1});
  EXPECT_EQ(FailureOf(m), "instruction 1 (aten::neg.out): there is no value 7");
  m.instructions[1].arguments = {0, 0, 1};
  EXPECT_THAT(FailureOf(m), HasSubstr("not its out tensors"));
  m.instructions[1].arguments = {m.Tensor({5}), 1, 1};
  EXPECT_THAT(FailureOf(m), HasSubstr("value 2 is read before anything writes it"));
}

TEST(PteInstructions, RefusesImpossibleValues) {
  MethodSpec m = Negation();
  m.tensor(0).dim_order = {1, 1};
  EXPECT_THAT(FailureOf(m), HasSubstr("value 0: a tensor of sizes [2,3] has an impossible"));
  m = Negation();
  m.IntList({m.IntList({})});
  EXPECT_THAT(FailureOf(m), HasSubstr("cannot be an item of a list"));
  m = Negation();
  m.tensor(m.outputs.emplace_back(m.Tensor({3}))).data_index = 1;
  EXPECT_THAT(Imported(WriteProgram({m}, {{1, 2}})).failure(), HasSubstr("needs 12 bytes, but only 8"));
  EXPECT_THAT(Imported(WriteProgram({Negation(), Negation()})).failure(), HasSubstr("two methods named"));
}

TEST(PteInstructions, RefusesWorkOutOfProportionToTheFile) {
  MethodSpec m = Negation();
  const int list = m.IntList(std::vector<int64_t>(10000, m.Int(1)));
  for (int i = 0; i < 1000; ++i) m.Call("aten::neg.out", {list, 1, 1});
  EXPECT_THAT(FailureOf(m), HasSubstr("out of all proportion"));
}

TEST(PtePorts, ANumberInputIsALiteralUnlessItIsRead) {
  MethodSpec m;
  m.Input(m.Int(7));
  const int read = m.Input(m.Int(3));
  const int less = m.Int(0);
  m.Call("executorch_prim::lt.Scalar", {read, m.Int(5), less});
  m.outputs = {less, m.Int(4), read};
  const Imported imported(WriteProgram({m}));
  ASSERT_EQ(imported.failure(), "");
  const Method& method = imported.method();
  EXPECT_TRUE(method.inputs[0].literal);
  EXPECT_EQ(method.inputs[0].integer, 7);
  EXPECT_FALSE(method.inputs[1].literal);
  EXPECT_EQ(method.outputs[0].kind, PortKind::kBool);
  EXPECT_FALSE(method.outputs[0].literal);
  EXPECT_TRUE(method.outputs[1].literal);
  ASSERT_EQ(method.body->results().size(), 2);
  EXPECT_EQ(method.body->results()[1], method.body->parameters.at(0));
}

TEST(PtePorts, ANoneInputThatIsReadIsAnInteger) {
  const Imported imported = Imported::Case("dynamic/integer_input");
  EXPECT_EQ(imported.method().inputs.at(1).kind, PortKind::kInt);
  EXPECT_FALSE(imported.method().inputs.at(1).literal);
}

TEST(PtePorts, KeepTheFilesOrderAndDynamism) {
  MethodSpec m = Negation();
  m.tensor(0).dim_order = {1, 0};
  m.tensor(0).shape_kind = m.tensor(1).shape_kind = 2;
  const Imported imported(WriteProgram({m}));
  ASSERT_EQ(imported.failure(), "");
  EXPECT_FALSE(imported.method().inputs[0].type.IsRowMajor());
  EXPECT_TRUE(imported.method().body->parameters[0]->type.IsRowMajor());
  EXPECT_EQ(imported.method().inputs[0].type.dynamism, Dynamism::kUnbounded);
  EXPECT_EQ(imported.method().outputs[0].type.dynamism, Dynamism::kUnbounded);
}

}  // namespace
}  // namespace preheat::testing
