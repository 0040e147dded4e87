#include <sys/stat.h>
#include <xxhash.h>

#include <cstring>
#include <filesystem>
#include <map>
#include <random>

#include "schema/plan_generated.h"
#include "tests/api/calls.h"
#include "tests/api/saved_plans.h"
#include "tests/support/paths.h"

namespace preheat::api_testing {
namespace {

// Places in the header, from docs/plan-format.md.
constexpr size_t kVersionAt = 8;
constexpr size_t kTableBytesAt = 12;
constexpr size_t kWeightsOffsetAt = 16;
constexpr size_t kChecksumAt = 32;
constexpr size_t kHeaderChecksumAt = 48;
constexpr size_t kTablesAt = 64;

std::string Saved(const std::string& name) {
  const TemporaryFolder folder;
  Model(CasePath(name)).SavePlan(folder / "saved.plan");
  EXPECT_EQ(folder.Files().size(), 1U);
  return ReadFile(folder / "saved.plan");
}

uint32_t TableBytes(const std::string& plan) {
  uint32_t bytes = 0;
  std::memcpy(&bytes, &plan[kTableBytesAt], sizeof(bytes));
  return bytes;
}

void MendChecksum(std::string& plan) {
  const uint64_t checksum = XXH3_64bits(&plan[kTablesAt], TableBytes(plan));
  std::memcpy(&plan[kChecksumAt], &checksum, sizeof(checksum));
  const uint64_t header_checksum = XXH3_64bits(plan.data(), kHeaderChecksumAt);
  std::memcpy(&plan[kHeaderChecksumAt], &header_checksum, sizeof(header_checksum));
}

TEST(SavedPlan, HoldsEveryMethodAndIsTheSameEachTime) {
  const std::string bytes = Saved("state/methods_share_weights");
  const Model plan = Model::FromBuffer(bytes.data(), bytes.size());
  for (const char* method : {"encode", "score"}) {
    EXPECT_EQ(Answer(plan, method), Answer(Model(CasePath("state/methods_share_weights")), method));
  }
  EXPECT_EQ(Saved("state/methods_share_weights"), bytes);
}

TEST(SavedPlan, TakesASnapshotOfItsModel) {
  const Model model(CasePath("state/running_mean"));
  Execution original(model);
  Answer(model, original);
  const std::string bytes = Saved("state/running_mean");
  Execution saved(Model::FromBuffer(bytes.data(), bytes.size()));
  saved.RestoreState(original.SnapshotState());
  EXPECT_EQ(saved.SnapshotState(), original.SnapshotState());
}

// The committed snapshot was taken after one Answer.
TEST(SavedPlan, TakesASnapshotOfVersion1) {
  const Model model(SourcePath("tests/fixtures/formats/1/running_mean/model.plan"));
  const std::string snapshot = ReadFile(SourcePath("tests/fixtures/formats/1/running_mean/state.snapshot"));
  Execution restored(model);
  Check(preheat_restore_state(restored.get(), snapshot.data(), snapshot.size()));
  Execution continued(model);
  const Floats first = Answer(model, continued);
  const Floats second = Answer(model, continued);
  EXPECT_NE(first, second);
  EXPECT_THAT(Answer(model, restored), ::testing::Pointwise(::testing::FloatEq(), second));
}

TEST(SavedPlan, IsRefusedWithTheReason) {
  const std::string whole = Saved("basic/mlp");
  const auto refused = [](preheat_status status, const std::string& part, const std::string& bytes) {
    ExpectError(status, part, [&] { Model::FromBuffer(bytes.data(), bytes.size()); });
  };
  refused(PREHEAT_INVALID_MODEL, "cut short", whole.substr(0, 20));
  refused(PREHEAT_INVALID_MODEL, "cut short: it has 5000 of", whole.substr(0, 5000));
  refused(PREHEAT_UNSUPPORTED, "format version 9", std::string(whole).replace(kVersionAt, 1, 1, 9));
  refused(PREHEAT_INVALID_MODEL, "checksum", std::string(whole).replace(kChecksumAt, 8, 8, 0));
  std::string shifted = whole;
  --shifted[kWeightsOffsetAt + 1];
  refused(PREHEAT_INVALID_MODEL, "header is damaged", shifted);
}

TEST(SavedPlan, RefusesADataFileInsteadOfIgnoringIt) {
  const std::string whole = Saved("basic/mlp");
  const std::string data = SourcePath("tests/fixtures/cases/external/one_data_file/weights.ptd");
  const char* const data_path = data.c_str();
  Options options;
  options.data_paths = &data_path;
  options.data_path_count = 1;
  ExpectError(PREHEAT_INVALID_ARGUMENT, "takes no data file",
              [&] { Model::FromBuffer(whole.data(), whole.size(), options); });
}

TEST(SavedPlan, MayNotAssumeThatADynamicInputIsAtItsBounds) {
  std::string bytes = Saved("dynamic/image_size");
  const plan::Code& code = *plan::GetPlan(&bytes[kTablesAt])->methods()->Get(0)->code();
  const plan::Tensor& input = *code.tensors()->Get(code.inputs()->Get(0)->tensor());
  for (const plan::Tensor* old : *code.tensors()) {
    if (old->space() != static_cast<uint32_t>(plan::Space::Weights) || old->bytes() > input.bytes()) continue;
    *const_cast<plan::Tensor*>(old) = {0,  old->bytes(), input.space(), old->numbers(), 0,
                                       -1, old->dtype(), old->rank(),   old->locate()};
  }
  MendChecksum(bytes);
  ExpectError(PREHEAT_INVALID_MODEL, "out of range", [&] { Model::FromBuffer(bytes.data(), bytes.size()); });
}

TEST(SavedPlan, ReplacesOnlyARegularFile) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  ExpectError(PREHEAT_IO_ERROR, "Not a regular file", [&] { Model(CasePath("basic/mlp")).SavePlan(folder / "pipe"); });
  EXPECT_TRUE(std::filesystem::is_fifo(folder / "pipe"));
}

void RunOnZeros(const Model& model) {
  constexpr uint64_t kAffordableBytes = 1 << 20;
  const std::vector<char> zeros(kAffordableBytes);
  for (const preheat_method& method : model.Methods()) {
    const preheat_plan_info& info = model.Prepare(method.name);
    if (info.arena_bytes > kAffordableBytes || info.state_bytes > kAffordableBytes) continue;
    std::vector<preheat_value> inputs(method.inputs, method.inputs + method.input_count);
    for (preheat_value& input : inputs) input.data = const_cast<char*>(zeros.data());
    Execution(model).Run(inputs, method.name);
  }
}

// The checksums are mended, so that only the verifier stands between the damage and the kernels.
TEST(SavedPlan, WhateverTheVerifierAcceptsIsSafeToRun) {
  std::mt19937 random(7);
  std::map<std::string, std::string> plans;
  for (const char* name : {"basic/inverted_residual", "basic/encoder_layer", "dynamic/size_arithmetic",
                           "control/cond_with_weights", "control/scan_recurrent", "state/kv_cache_index_put"}) {
    plans[name] = Saved(name);
  }
  // On any CPU, some of these are migrated.
  for (const char* name : {"int8_layers_xnnpack/sse4", "dynamic_4bit/armv8-i8mm+unfolded",
                           "operands_as_weights/avx512-vnni", "operands_as_weights/armv7"}) {
    plans[name] = ReadFile(ReleasedPlan(std::string("packed/") + name));
  }
  for (const auto& [name, whole] : plans) {
    int ran = 0;
    constexpr int kTrials = 500;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::string bytes = whole;
      char& victim = bytes[kTablesAt + random() % TableBytes(whole)];
      victim =
          static_cast<char>(trial % 2 == 0 ? victim ^ 1 << random() % 8 : victim + static_cast<int>(random() % 5) - 2);
      MendChecksum(bytes);
      try {
        RunOnZeros(Model::FromBuffer(bytes.data(), bytes.size()));
        ++ran;
      } catch (const Error& error) {
        EXPECT_NE(error.status(), PREHEAT_INTERNAL_ERROR) << error.what();
      }
    }
    EXPECT_GT(ran, 0) << name;
    EXPECT_LT(ran, kTrials) << name;
  }
}

}  // namespace
}  // namespace preheat::api_testing
