#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>
#include <preheat/preheat.hpp>

#include "tests/support/paths.h"

namespace preheat {
namespace {

constexpr float kBlank[64] = {};

Model OpenDigits() { return Model(SourcePath("examples/digits/model.pte")); }

template <typename Work>
void ExpectError(preheat_status status, const char* text, Work work) {
  try {
    work();
    ADD_FAILURE() << "no error";
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status);
    EXPECT_THAT(error.what(), testing::HasSubstr(text));
  }
}

TEST(CppHeader, AnExecutionOutlivesItsModel) {
  Execution execution(OpenDigits());
  execution.Run({Input(kBlank, {1, 1, 8, 8})});
  const std::vector<float> probabilities = execution.CopyOutput<float>(0);
  EXPECT_EQ(probabilities.size(), 10U);
  EXPECT_NEAR(std::accumulate(probabilities.begin(), probabilities.end(), 0.0), 1, 1e-5);
}

TEST(CppHeader, ListsMethods) {
  const Model model = OpenDigits();
  ASSERT_EQ(model.Methods().size(), 1U);
  EXPECT_STREQ(model.Methods()[0].name, "forward");
  EXPECT_EQ(ElementCount(model.FindMethod().inputs[0]), 64U);
}

TEST(CppHeader, PassesNumbers) {
  Execution execution(Model(SourcePath("tests/fixtures/cases/basic/scalar_inputs_and_outputs/model.pte")));
  execution.Run({Input(kBlank, {2, 5}), Input::Integer(3), Input::Real(0.75), Input::Boolean(true)});
  EXPECT_EQ(execution.Output(1).integer, 4);
}

TEST(CppHeader, FailuresCarryStatusAndMessage) {
  ExpectError(PREHEAT_IO_ERROR, "absent.pte", [] { return Model("absent.pte"); });
  Execution execution(OpenDigits());
  ExpectError(PREHEAT_INVALID_ARGUMENT, "input 0", [&] { execution.Run({Input(kBlank, {64})}); });
  execution.Run({Input(kBlank, {1, 1, 8, 8})});
  ExpectError(PREHEAT_INVALID_ARGUMENT, "is f32, not i32", [&] { return execution.CopyOutput<int32_t>(0); });
}

}  // namespace
}  // namespace preheat
