#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <preheat/version.h>

#include <memory>
#include <numeric>
#include <preheat/preheat.hpp>

#include "tests/api/calls.h"
#include "tests/support/paths.h"

namespace preheat {
namespace {

using api_testing::Answer;
using api_testing::ExpectError;
using api_testing::Floats;
using api_testing::Wave;

constexpr float kBlank[64] = {};

Model OpenDigits() { return Model(SourcePath("examples/digits/model.pte")); }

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

TEST(CppHeader, TheVersionMacrosAreTheLibrarys) {
  EXPECT_STREQ(preheat_version(), PREHEAT_VERSION_STRING);
  EXPECT_EQ(preheat_version(), std::to_string(PREHEAT_VERSION / 1000000) + "." +
                                   std::to_string(PREHEAT_VERSION / 1000 % 1000) + "." +
                                   std::to_string(PREHEAT_VERSION % 1000));
}

TEST(CppHeader, AnInputTakesStrides) {
  const Floats image = Wave(64);
  Floats transposed(64);
  for (size_t i = 0; i < 64; ++i) transposed[i % 8 * 8 + i / 8] = image[i];
  const Model model = OpenDigits();
  Execution execution(model);
  const std::vector<Input> inputs = {Input(transposed.data(), {1, 1, 8, 8}, {64, 64, 1, 8})};
  execution.Run(inputs);
  EXPECT_EQ(execution.CopyOutput<float>(0), Answer(model));
  execution.Run({Input(transposed.data(), {1, 1, 8, 8})});
  EXPECT_NE(execution.CopyOutput<float>(0), Answer(model));
  ExpectError(PREHEAT_INVALID_ARGUMENT, "2 sizes, but 1 strides", [] { return Input(kBlank, {8, 8}, {1}); });
}

TEST(CppHeader, AnInputOwnsItsSizesStridesAndText) {
  int64_t sizes[] = {2, 3}, strides[] = {1, 2};
  preheat_value described = preheat_tensor(PREHEAT_F32, 2, sizes, kBlank);
  described.strides = strides;
  const Input tensor = described;
  sizes[1] = strides[1] = 0;
  EXPECT_EQ(tensor.get().sizes[1], 3);
  EXPECT_EQ(tensor.get().strides[1], 2);

  const std::string text("a\0b", 3);
  Input original = Input::String(text);
  const Input copy = original.get();
  original = Input::String("xyz");
  EXPECT_EQ(copy.get().kind, PREHEAT_STRING);
  EXPECT_EQ(std::string(static_cast<const char*>(copy.get().data), copy.get().bytes), text);
  EXPECT_EQ(Input::None().get().kind, PREHEAT_NONE);
}

TEST(CppHeader, OptionsOwnTheirStringsAndLists) {
  std::string text = "kept";
  auto original = std::make_unique<Options>();
  original->cache_dir = text;
  original->cache_key = text.c_str();
  original->data_paths = {text, "second"};
  original->disabled_passes = std::vector<std::string>{text};
  original->bounds = {{text.c_str(), 0, 1, 128}, {nullptr, 1, 0, 4}};
  original->custom_operators.push_back({text.c_str(), nullptr, nullptr, nullptr});
  original->slots.push_back({text.c_str(), Input(kBlank, {4, 16}).get()});
  original->data_ranges = {{3, 4100, 64}};
  original->slot_ranges.push_back({4, 0, 0});
  Options copy = *original;
  text.assign("lost");
  original->cache_dir = "other";
  original->data_paths.push_back("for the original alone");
  original.reset();
  copy.data_paths.push_back("third");

  const preheat_options& seen = copy;
  EXPECT_STREQ(seen.cache_dir, "kept");
  EXPECT_STREQ(seen.cache_key, "kept");
  EXPECT_EQ(seen.target, nullptr);
  EXPECT_THAT(std::vector<std::string>(seen.data_paths, seen.data_paths + seen.data_path_count),
              testing::ElementsAre("kept", "second", "third"));
  EXPECT_STREQ(seen.disabled_passes[0], "kept");
  ASSERT_EQ(seen.bound_count, 2U);
  EXPECT_STREQ(seen.bounds[0].method, "kept");
  EXPECT_EQ(seen.bounds[1].method, nullptr);
  EXPECT_STREQ(seen.custom_operators[0].name, "kept");
  EXPECT_STREQ(seen.slots[0].name, "kept");
  EXPECT_EQ(ElementCount(seen.slots[0].value), 64U);
  EXPECT_EQ(seen.data_ranges[0].offset, 4100U);
  EXPECT_EQ(seen.slot_ranges[0].descriptor, 4);

  copy.data_paths = {};
  copy.cache_dir = nullptr;
  EXPECT_EQ(seen.data_path_count, 0U);
  EXPECT_EQ(seen.cache_dir, nullptr);
}

TEST(CppHeader, AListCanGrowFromAnArrayWithACount) {
  const char* const passes[] = {"first", "not counted"};
  Options options;
  options.disabled_passes = passes;
  options.disabled_pass_count = 1;
  options.disabled_passes.push_back("second");
  ASSERT_EQ(options.disabled_pass_count, 2U);
  EXPECT_STREQ(options.disabled_passes[0], "first");
  EXPECT_STREQ(options.disabled_passes[1], "second");
}

}  // namespace
}  // namespace preheat
