#include <gmock/gmock.h>

#include <set>

#include "kernels/list.h"
#include "kernels/portable/list.h"
#include "prepare/graph/fields.h"
#include "tests/support/graph_testing.h"
#include "tests/support/parse_graph.h"

namespace preheat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr char kEveryForm[] = R"($0: f32[2] = [1,-inf]
@0: f32[2] = state($0) 'cache'
method 'step'(%0: f32[<=4,2], %1: f32[1,2,2,2] order[0,2,3,1], %2: bool[], %3: @0) {
  $1: f32[2,2] order[1,0] = [0.1,2,3,4] 'weight'
  $2: f32[2,2] = permute($1) axes=[1,0]
  %4: f32[<=4,2] = matmul(%0, $2, _, %3) activation=clamp beta=6
  %5: i64[] = size(%4)
  %6: f32[<=4,1,2] = reshape(%4) sizes=[%5,1,-1]
  %7: f32[1,1,1,2] = pool(%1) op=maximum size=[2,2] stride=[1,1] dilation=[1,1]
  %8: i32[1,1,1,2] = cast(%7) dtype=i32
  %9: f32[2] = cond(%2) captures(%5, %3) {
    %10: f32[2] = loop(%5, %3) (%11: i64[], %12: f32[2]) {
      %13: f32[2] = binary(%12, f32(0.5)) op=add
      yield(%13)
    }
    yield(%10)
  } {
    yield(%3)
  }
  yield(%6, %8, %9)
}
)";

std::string ErrorOf(std::string_view text) {
  Graph graph;
  return Parse(text, graph).message();
}

TEST(GraphText, FieldsOfEveryKernelCoverItsWordsUnderDistinctNames) {
  for (const KernelList list : {PortableKernels(), FastKernels()}) {
    for (const Kernel* kernel : list) {
      size_t words = 0;
      std::set<std::string_view> names;
      for (const Field& field : FieldsOf(*kernel)) {
        // A formula has a fixed place, and so may leave a gap.
        words = field.kind == Field::Kind::kFormula ? field.first_word + field.word_count : words + field.word_count;
        EXPECT_TRUE(!field.name.empty() && names.insert(field.name).second) << kernel->name << " " << field.name;
      }
      EXPECT_EQ(words, kernel->attribute_words) << kernel->name;
    }
  }
}

TEST(GraphText, EachKernelHasANameOfItsOwn) {
  std::set<std::string_view> names;
  for (const KernelList list : {PortableKernels(), FastKernels()}) {
    for (const Kernel* kernel : list) EXPECT_TRUE(names.insert(kernel->name).second) << kernel->name;
  }
}

TEST(GraphText, PrintsWhatItParsed) { EXPECT_EQ(Printed(kEveryForm), kEveryForm); }

TEST(GraphText, NumbersNamesAndDerivesTypes) {
  EXPECT_EQ(Printed("method(%x: f32[3]) {\n %y = unary(%x) op=exp  // A comment.\n yield(%y) }"),
            "method 'forward'(%0: f32[3]) {\n  %1: f32[3] = unary(%0) op=exp\n  yield(%1)\n}\n");
}

TEST(GraphText, KeepsDeclaredTypesAndOutputOrders) {
  constexpr char kText[] = R"(method 'forward'(%0: f32[<=4,2]) -> (f32[2,2] order[1,0]) {
  %1: f32[2,2] = slice(%0) stop=2 step=1
  yield(%1)
}
)";
  EXPECT_EQ(Printed(kText), kText);
}

TEST(GraphText, ShowsLargeConstantsByHash) {
  const std::string printed = Printed("$w: f32[40] = random 'w'\n method() { yield($w) }");
  EXPECT_THAT(printed, ::testing::ContainsRegex("f32.40. = #[0-9a-f]{8} 'w'"));
  EXPECT_NE(printed, Printed("$other: f32[40] = random 'w'\n method() { yield($other) }"));
  EXPECT_THAT(Printed(printed), HasSubstr("f32[40] = #"));
}

TEST(GraphText, RandomConstantsStayInTheirRange) {
  PreparedGraph prepared("$w: f32[40] = random(2, 3)\n method() { yield($w) }");
  const std::vector<double> values = FirstResult(prepared.Run({})).Values();
  EXPECT_THAT(values, ::testing::Each(::testing::AllOf(::testing::Ge(2), ::testing::Le(3))));
  EXPECT_EQ(std::set<double>(values.begin(), values.end()).size(), 40);
}

TEST(GraphText, RunsWithState) {
  PreparedGraph prepared(R"(
    $start: f32[2] = [1,2]
    @sum: f32[2] = state($start)
    method(%x: f32[2], %sum: @sum) {
      %next = binary(%sum, %x) op=add
      yield(%next, %next)
    })");
  const HostTensor x(DType::kF32, {2}, {10, 20});
  EXPECT_THAT(FirstResult(prepared.Run({x})).Values(), ElementsAre(11, 22));
  EXPECT_THAT(FirstResult(prepared.Run({x})).Values(), ElementsAre(21, 42));
}

TEST(GraphText, ErrorsNameTheLineAndTheCause) {
  EXPECT_EQ(ErrorOf("method() {\n yield(%x)\n}"), "line 2: '%x' is not defined");
  EXPECT_EQ(ErrorOf("method() {\n %x = magic()\n}"), "line 2: there is no kernel 'magic'");
  EXPECT_THAT(ErrorOf("method(%x: f32[2]) {\n %y = unary(%x) axis=1\n}"), HasSubstr("no attribute 'axis'"));
  EXPECT_THAT(ErrorOf("method(%x: f32[2]) {\n %y: f32[3] = copy(%x)\n}"), HasSubstr("comes to f32[2]"));
  EXPECT_THAT(ErrorOf("$x: f32[2] = [1]"), HasSubstr("too few"));
  EXPECT_THAT(ErrorOf("method(%x: f32[2]) {\n $y = copy(%x)\n}"), HasSubstr("not constant"));
}

TEST(GraphText, ACutShortMethodIsAnError) {
  const std::string_view text = kEveryForm;
  for (size_t length = text.find("method") + 1; length + 1 < text.size(); ++length) {
    EXPECT_NE(ErrorOf(text.substr(0, length)), "") << length;
  }
}

}  // namespace
}  // namespace preheat::testing
