// Counts what the cache writes, allocates and reads.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "runtime/checksums.h"
#include "tests/api/failing_platform.h"
#include "tests/api/life_cycle.h"
#include "tests/support/files.h"
#include "tests/support/paths.h"

namespace preheat::api_testing {
namespace {

class CountingPlatform final : public FailingPlatform {
 public:
  uint64_t written_bytes = 0;
  std::vector<uint64_t> allocations;
  uint64_t device = 1;

  Status Write(File file, uint64_t offset, Bytes bytes) override {
    written_bytes += bytes.size();
    return FailingPlatform::Write(file, offset, bytes);
  }
  Status Allocate(uint64_t bytes, Span<std::byte>& block) override {
    allocations.push_back(bytes);
    return FailingPlatform::Allocate(bytes, block);
  }
  // Every file seems old, so that no test depends on how quickly it runs.
  Status Identify(File file, FileIdentity& identity) override {
    PREHEAT_TRY(FailingPlatform::Identify(file, identity));
    identity.device = device;
    identity.age_ns = INT64_MAX;
    return Ok();
  }
};

std::shared_ptr<Model> Open(Platform& platform, Expected<Source> source, const TemporaryFolder& cache,
                            int max_shapes = 0) {
  preheat_options options = PREHEAT_OPTIONS_INIT;
  options.cache_dir = cache.path().c_str();
  options.max_shapes = max_shapes;
  const Expected<std::shared_ptr<Model>> model = Model::Open(platform, std::move(*source), &options);
  EXPECT_EQ(model.error().message(), "");
  return *model;
}

// Counts the weights that the model's Plan has in its file, whether it uses them or not.
size_t StoredWeights(Model& model) { return model.CurrentPlan()->plan().tables().stored_weights()->size(); }

TEST(CacheCosts, AFurtherMethodWritesOnlyItsOwnWeights) {
  const TemporaryFolder cache;
  CountingPlatform platform;
  const auto model = Open(platform, Source::FromPath(platform, CasePath("state/methods_share_weights")), cache);
  ASSERT_TRUE(model->Prepare(0, std::nullopt).ok());
  const size_t first_alone = StoredWeights(*model);
  const std::string before = ReadFile(cache.Files().at(0));
  ASSERT_TRUE(model->Prepare(1, std::nullopt).ok());
  const std::string after = ReadFile(cache.Files().at(0));
  EXPECT_TRUE(after.substr(sizeof(PlanHeader), before.size() - sizeof(PlanHeader)) ==
              before.substr(sizeof(PlanHeader)));
  EXPECT_EQ(platform.written_bytes, after.size() + sizeof(PlanHeader));

  // The weights that the methods share are stored once.
  const TemporaryFolder other_cache;
  const auto second = Open(platform, Source::FromPath(platform, CasePath("state/methods_share_weights")), other_cache);
  ASSERT_TRUE(second->Prepare(1, std::nullopt).ok());
  EXPECT_LT(StoredWeights(*model), first_alone + StoredWeights(*second));
}

TEST(CacheCosts, AFurtherShapeWritesOnlyTablesAndTheFileStaysBounded) {
  const TemporaryFolder cache;
  CountingPlatform platform;
  const auto model =
      Open(platform, Source::FromPath(platform, SourcePath("tests/fixtures/slots/model.ptl")), cache, /*max_shapes=*/1);
  const size_t forward = *model->FindMethod("forward");
  int rewrites = 0;
  uint64_t largest = 0;
  for (int64_t call = 0; call < 600; ++call) {
    const int64_t sizes[] = {1 + call % 3, 3, 6, 6};
    const preheat_value input = preheat_tensor(PREHEAT_F32, 4, sizes, nullptr);
    platform.written_bytes = 0;
    ASSERT_TRUE(model->Prepare(forward, Span<const preheat_value>(&input, 1)).ok());
    const PlanHeader header = model->CurrentPlan()->plan().header();
    rewrites += call >= 3 && platform.written_bytes != header.table_bytes + sizeof(header) ? 1 : 0;
    largest = std::max(largest, header.total_bytes);
  }
  EXPECT_THAT(rewrites, ::testing::AllOf(::testing::Ge(1), ::testing::Le(3)));
  EXPECT_LT(largest, 9U << 20);
}

// A start that had to hash the model would record that, so one that writes nothing has not read it.
TEST(CacheCosts, AChangeOfMetadataCostsOneCheckAndANewDeviceNone) {
  const TemporaryFolder folder;
  const TemporaryFolder cache;
  WriteFile(folder / "model.pte", ReadFile(CasePath("basic/mlp")));
  CountingPlatform platform;
  const auto bytes_written_by_a_start = [&] {
    platform.written_bytes = 0;
    const auto model = Open(platform, Source::FromPath(platform, folder / "model.pte"), cache);
    EXPECT_TRUE(model->Prepare(0, std::nullopt).ok());
    return platform.written_bytes;
  };
  EXPECT_GT(bytes_written_by_a_start(), kWeightBlockBytes);
  platform.device = 2;
  EXPECT_EQ(bytes_written_by_a_start(), 0U);
  platform.Sleep(20'000'000);  // The file's clock must tick.
  std::filesystem::permissions(folder / "model.pte", std::filesystem::perms::owner_all);
  EXPECT_EQ(bytes_written_by_a_start(), kWeightsAlignment - sizeof(PlanHeader));
  EXPECT_EQ(bytes_written_by_a_start(), 0U);
}

TEST(CacheCosts, AnUnalignedAssetIsNotCopiedIntoMemory) {
  const TemporaryFolder folder;
  const TemporaryFolder first_cache;
  CountingPlatform platform;
  const std::string pte = CasePath("basic/encoder_layer_xnnpack");
  ASSERT_TRUE(Open(platform, Source::FromPath(platform, pte), first_cache)->Save(folder / "saved.plan").ok());
  for (const std::string& path : {pte, folder / "saved.plan"}) {
    const TemporaryFolder cache;
    const std::string asset = ReadFile(path);
    WriteFile(folder / "app.apk", "1234" + asset);
    const int descriptor = open((folder / "app.apk").c_str(), O_RDONLY);
    const auto model = Open(platform, Source::FromDescriptor(platform, descriptor, 4, 0), cache);
    close(descriptor);
    ASSERT_TRUE(model->Prepare(0, std::nullopt).ok());
    EXPECT_THAT(platform.allocations, ::testing::Not(::testing::Contains(asset.size())));
    EXPECT_EQ((*model->Describe(0, std::nullopt))->cache_note.find("kept in memory"), std::string::npos);
    EXPECT_EQ(cache.Files().size(), 1U);
  }
}

}  // namespace
}  // namespace preheat::api_testing
