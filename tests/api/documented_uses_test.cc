// These tests use the C++ API as the documentation of version 0.2 shows it. Such programs must go on compiling and
// working, so do not move the tests to newer spellings.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <preheat/preheat.hpp>

#include "tests/api/calls.h"
#include "tests/support/paths.h"

namespace {

using preheat::CasePath;
using preheat::SourcePath;
using preheat::api_testing::Answer;
using preheat::api_testing::Floats;
using preheat::api_testing::Wave;
using testing::ElementsAre;

TEST(DocumentedUses, RunsAModelWithACache) {
  const preheat::TemporaryFolder cache;
  Floats pixels = Wave(64);
  double done = 0;
  for (const preheat_cache_result expected : {PREHEAT_CACHE_MISS, PREHEAT_CACHE_HIT}) {
    preheat::Options options;
    options.cache_dir = cache.path().c_str();
    options.threads = 2;
    options.precision = PREHEAT_FULL_PRECISION;
    options.tune = 0;
    options.progress = [](void* user, double fraction) { *static_cast<double*>(user) = fraction; };
    options.progress_user = &done;
    preheat::Model model(SourcePath("examples/digits/model.pte"), options);
    preheat::Execution execution(model);
    execution.MakeReady("forward");
    execution.Run({preheat::Input(pixels.data(), {1, 1, 8, 8})});
    std::vector<float> scores = execution.CopyOutput<float>(0);

    EXPECT_EQ(scores, Answer(model));
    EXPECT_EQ(static_cast<const float*>(execution.Output(0).data)[3], scores[3]);
    EXPECT_EQ(model.Prepare().cache, expected);
    EXPECT_GT(model.Prepare().arena_bytes, 0U);
  }
  EXPECT_EQ(done, 1);
}

TEST(DocumentedUses, GivesDataFilesAndSlotsAsArraysWithCounts) {
  const std::string folder = SourcePath("tests/fixtures/cases/external/one_data_file/");
  const std::string weights = folder + "weights.ptd";
  const char* paths[] = {weights.c_str()};
  preheat::Options options;
  options.data_path_count = 1;
  options.data_paths = paths;

  // With a weight of zeros, the last layer gives its bias for each of the two images.
  const Floats zeros(size_t{7} * 30), bias = {1, 2, 3, 4, 5, 6, 7};
  const int64_t sizes[] = {7, 30};
  const preheat_named_value slots[] = {{"head.weight", preheat_tensor(PREHEAT_F32, 2, sizes, zeros.data())},
                                       {"head.bias", preheat_tensor(PREHEAT_F32, 1, sizes, bias.data())}};
  options.slots = slots;
  options.slot_count = 2;
  const preheat::Options copy = options;
  const preheat::Model model(folder + "model.pte", copy);
  EXPECT_THAT(Answer(model), ElementsAre(1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4, 5, 6, 7));
  EXPECT_EQ(model.Slots().size(), 6U);

  const char* const absent = "absent.safetensors";
  options.slot_paths = &absent;
  options.slot_path_count = 1;
  EXPECT_THROW(preheat::Model(folder + "model.pte", options).Prepare(), preheat::Error);
}

TEST(DocumentedUses, PassesOptionsAndObjectsToTheCApi) {
  preheat::Options options;
  const preheat_bound bound = {"forward", /*input=*/0, /*axis=*/0, /*size=*/3};
  options.bounds = &bound;
  options.bound_count = 1;
  options.cache_dir = nullptr;
  options.target = "host";
  preheat_model* opened = nullptr;
  preheat::Check(preheat_open(CasePath("dynamic/batch").c_str(), &options, &opened));
  const preheat::Model model(opened);
  EXPECT_EQ(model.FindMethod("forward").inputs[0].sizes[0], 3);

  preheat::Execution execution(model);
  Floats bound_output(12 + PREHEAT_PADDING / sizeof(float));
  preheat::Check(
      preheat_bind_output(execution.get(), "forward", 0, bound_output.data(), bound_output.size() * sizeof(float)));
  const Floats answer = Answer(model, execution);
  EXPECT_EQ(Floats(bound_output.begin(), bound_output.begin() + 12), answer);

  preheat_options c_options = PREHEAT_OPTIONS_INIT;
  c_options.bounds = &bound;
  c_options.bound_count = 1;
  EXPECT_EQ(Answer(preheat::Model(CasePath("dynamic/batch"), c_options)), answer);
}

TEST(DocumentedUses, SuppliesACustomOperator) {
  const auto refuse = [](void*, const preheat_value*, size_t, const preheat_value*, size_t) { return "it was called"; };
  const auto keep = [](void*, const preheat_value*, size_t, size_t, int32_t rank, int64_t* sizes) -> const char* {
    std::fill(sizes, sizes + rank, 1);
    return nullptr;
  };
  const preheat_custom_operator tile = {"app::tile.out", keep, refuse, /*user=*/nullptr};
  preheat::Options options;
  options.custom_operators = &tile;
  options.custom_operator_count = 1;
  preheat::api_testing::ExpectError(PREHEAT_INVALID_ARGUMENT, "it was called", [&] {
    Answer(preheat::Model(SourcePath("tests/fixtures/custom/model.pte"), options));
  });
}

TEST(DocumentedUses, CallsNamedMethodsOfABuffer) {
  const std::string file = preheat::ReadFile(CasePath("state/constant_methods"));
  const preheat::Model model = preheat::Model::FromBuffer(file.data(), file.size());
  EXPECT_GT(model.Methods().size(), 2U);
  preheat::Execution execution(model);
  execution.Run({}, "get_eos_ids");
  EXPECT_EQ(execution.OutputCount(), 2U);
  EXPECT_EQ(execution.Output(0).kind, PREHEAT_INTEGER);

  const int64_t tokens[] = {1, 2, 3};
  const preheat::Input x(tokens, {3});
  execution.Run({x}, "forward");
  const std::vector<int64_t> first = execution.CopyOutput<int64_t>(0);
  execution.ResetState();
  const preheat_value value = x.get();
  execution.Run({value});
  EXPECT_EQ(execution.CopyOutput<int64_t>(0), first);
}

TEST(DocumentedUses, ReadsAPyTorchMobileFile) {
  const preheat::Model model(SourcePath("tests/fixtures/slots/model.ptl"));
  EXPECT_EQ(model.ExtraFiles().at("labels.txt"), "cat\ndog\n");
  preheat::Execution execution(model);
  execution.Run({preheat::Input(Wave(108).data(), {1, 3, 6, 6})});
  EXPECT_NE(execution.OutputName(0), nullptr);
  EXPECT_EQ(execution.OutputName(execution.OutputCount()), nullptr);
}

}  // namespace
