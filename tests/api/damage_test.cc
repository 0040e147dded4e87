// Damages saved and cached Plans, and overwrites files while they are open.

#include <cstring>
#include <filesystem>

#include "runtime/checksums.h"
#include "tests/api/calls.h"
#include "tests/api/saved_plans.h"
#include "tests/support/paths.h"

namespace preheat::api_testing {
namespace {

using ::testing::HasSubstr;

constexpr char kDamage[] = "the checksum of its weights is wrong";

// It updates its state before it reads its second weight. A row of the table is a sixty-fourth of a block.
constexpr char kLookUpAndAccumulate[] = R"(@sum: f32[1,64] = state() ''
  $table: f32[4096,64] = random
  $late: f32[64,200] = random
  method(%token: i64[1], %old: @sum) {
    %row = gather($table, %token)
    %new = binary(%old, %row) op=add
    %y = matmul(%new, $late)
    yield(%y, %new) })";

PlanHeader HeaderOf(const std::string& plan) {
  PlanHeader header{};
  std::memcpy(&header, plan.data(), sizeof(header));
  return header;
}

// Writes in place, as a failing disk would.
void FlipWeightByte(const std::string& path, size_t offset) {
  std::string plan = ReadFile(path);
  plan.at(HeaderOf(plan).weights_offset + offset) ^= 0x40;
  WriteFile(path, plan);
}

Floats LookUp(Execution& execution, int64_t token) {
  execution.Run({Input(&token, {1})});
  return execution.CopyOutput<float>(0);
}

TEST(Damage, InAnyBlockOfASavedPlanIsRefused) {
  const TemporaryFolder folder;
  const std::string path = folder / "saved.plan";
  Model(CasePath("packed/winograd")).SavePlan(path);
  const std::string present = ReadFile(path);
  for (const char* old : {"", "avx512-vnni", "armv8"}) {
    const std::string whole = *old == 0 ? present : ReadFile(ReleasedPlan(std::string("packed/winograd/") + old));
    for (size_t at = 0; HeaderOf(whole).weights_offset + at + 1000 < whole.size(); at += kWeightBlockBytes) {
      WriteFile(path, whole);
      FlipWeightByte(path, at);
      ExpectError(PREHEAT_INVALID_MODEL, kDamage, [&] { Answer(Model(path)); });
    }
  }
}

TEST(Damage, AnywhereInACachedPlanIsRepaired) {
  for (const char* name : {"packed/winograd", "state/initial_state"}) {
    const TemporaryFolder cache;
    const auto open_model = [&] { return Model(CasePath(name), Cached(cache.path())); };
    const Floats expected = Answer(open_model());
    const std::string whole = ReadFile(cache.Files().at(0));
    const PlanHeader header = HeaderOf(whole);
    std::vector<std::string> damages = {"", whole.substr(0, 63), whole.substr(0, whole.size() - 1)};
    const auto flip = [&](size_t first, size_t end, size_t step) {
      for (size_t byte = first; byte < end; byte += step) damages.emplace_back(whole)[byte] ^= 1;
    };
    flip(0, offsetof(PlanHeader, reserved), 1);
    flip(header.tables_offset, header.tables_offset + header.table_bytes, 197);
    flip(header.weights_offset, whole.size(), kWeightBlockBytes);
    for (const std::string& damaged : damages) {
      WriteFile(cache.Files().at(0), damaged);
      const Model model = open_model();
      EXPECT_EQ(Answer(model), expected) << name << " " << &damaged - damages.data();
      EXPECT_EQ(model.Prepare().cache, PREHEAT_CACHE_MISS) << name << " " << &damaged - damages.data();
      EXPECT_TRUE(ReadFile(cache.Files().at(0)) == whole);
    }
  }
}

TEST(Damage, IsFoundWhileOpeningOnRequest) {
  const TemporaryFolder cache;
  Options options = Cached(cache.path());
  options.check_weights = 1;
  const Floats expected = Answer(Model(CasePath("basic/mlp"), options));
  EXPECT_EQ(Model(CasePath("basic/mlp"), options).Prepare().cache, PREHEAT_CACHE_HIT);
  FlipWeightByte(cache.Files().at(0), 200);
  const std::string damaged = ReadFile(cache.Files().at(0));
  const Model healed(CasePath("basic/mlp"), options);
  EXPECT_THAT(healed.Prepare().cache_note, HasSubstr(kDamage));
  EXPECT_EQ(Answer(healed), expected);
  ExpectError(PREHEAT_INVALID_MODEL, kDamage, [&] { Model::FromBuffer(damaged.data(), damaged.size(), options); });
}

TEST(Damage, InRowsThatAreNotLookedUpIsNotRead) {
  const TemporaryFolder folder;
  const std::string path = folder / "saved.plan";
  const std::string whole = SavedFromGraph(kLookUpAndAccumulate);
  WriteFile(path, whole);
  FlipWeightByte(path, size_t{3000} * 64 * sizeof(float));
  Execution sound(Model::FromBuffer(whole.data(), whole.size()));
  Execution damaged((Model(path)));
  for (const int64_t token : {0, 2900, 4095}) EXPECT_EQ(LookUp(damaged, token), LookUp(sound, token));
  ExpectError(PREHEAT_INVALID_MODEL, kDamage, [&] { LookUp(damaged, 3000); });
  EXPECT_EQ(LookUp(damaged, 7), LookUp(sound, 7)) << "the refused call has left the state as it was";
}

// An unaligned Plan is copied into the cache, where it can be repaired.
TEST(Damage, ThatIsRepairedDuringACallLeavesTheStateRight) {
  const std::string shifted = "1234" + SavedFromGraph(kLookUpAndAccumulate);
  const auto open_model = [&](const Options& options) {
    return Model::FromBuffer(shifted.data() + 4, shifted.size() - 4, options);
  };
  constexpr size_t kRowBytes = 64 * sizeof(float);
  for (const size_t offset : {3000 * kRowBytes, 4096 * kRowBytes + 40'000}) {
    const TemporaryFolder cache;
    open_model(Cached(cache.path()));
    FlipWeightByte(cache.Files().at(0), offset);
    const Model model = open_model(Cached(cache.path()));
    EXPECT_EQ(model.Prepare().cache, PREHEAT_CACHE_HIT);
    Execution repaired(model);
    Execution sound(open_model({}));
    for (const int64_t token : {5, 3000, 6}) EXPECT_EQ(LookUp(repaired, token), LookUp(sound, token));
    EXPECT_THAT(model.Prepare().cache_note, HasSubstr(kDamage));
  }
}

std::string WithOtherWeights(std::string file, size_t from_the_end) {
  file.at(file.size() - from_the_end) ^= 0x40;
  return file;
}

constexpr char kChanged[] = "has changed since it was opened";

TEST(Overwriting, AModelInPlaceGivesTheOldAnswerOrAnError) {
  const std::string original = ReadFile(CasePath("state/methods_share_weights"));
  const Floats expected = Answer(Model(CasePath("state/methods_share_weights")), "encode");
  for (const std::string& other : {WithOtherWeights(original, 2), original.substr(0, 100), std::string()}) {
    const TemporaryFolder folder;
    for (const Options& options : {Options(), Cached(folder / "cache"), Cached(folder / "cache")}) {
      WriteFile(folder / "model.pte", original);
      const Model used(folder / "model.pte", options);
      const Model unused(folder / "model.pte");
      used.Prepare("encode");
      WriteFile(folder / "model.pte", other);
      EXPECT_EQ(Answer(used, "encode"), expected);
      ExpectError(PREHEAT_INVALID_MODEL, kChanged, [&] { Answer(used, "score"); });
      ExpectError(PREHEAT_INVALID_MODEL, kChanged, [&] { Answer(unused, "encode"); });
      ExpectError(PREHEAT_INVALID_MODEL, kChanged, [&] { used.SavePlan(folder / "saved.plan"); });
      ExpectError(PREHEAT_INVALID_MODEL, kChanged, [&] { used.Slots(); });
    }
  }
}

TEST(Overwriting, ADataFileInPlaceIsAnError) {
  const TemporaryFolder folder;
  const std::string data = folder / "weights.ptd";
  const std::string weights = ReadFile(SourcePath("tests/fixtures/cases/external/one_data_file/weights.ptd"));
  const char* const data_path = data.c_str();
  Options options;
  options.data_paths = &data_path;
  options.data_path_count = 1;
  WriteFile(data, weights);
  const Model model(CasePath("external/one_data_file"), options);
  WriteFile(data, WithOtherWeights(weights, 2));
  ExpectError(PREHEAT_INVALID_MODEL, "weights.ptd': the file has changed", [&] { Answer(model); });
}

TEST(Overwriting, AModelWhileItIsPreparedStoresNothing) {
  const TemporaryFolder folder;
  const TemporaryFolder cache;
  std::string path = folder / "model.pte";
  WriteFile(path, ReadFile(CasePath("basic/mlp")));
  Options options = Cached(cache.path());
  options.progress_user = &path;
  options.progress = [](void* user, double fraction) {
    if (fraction > 0) WriteFile(*static_cast<std::string*>(user), WithOtherWeights(ReadFile(CasePath("basic/mlp")), 2));
  };
  ExpectError(PREHEAT_INVALID_MODEL, kChanged, [&] { Model(path, options).Prepare(); });
  EXPECT_TRUE(cache.Files().empty());
}

TEST(Overwriting, ASavedPlanInPlaceIsAnErrorBeforeAndAfterItsFirstCall) {
  const TemporaryFolder folder;
  const std::string path = folder / "saved.plan";
  Model(CasePath("basic/norms")).SavePlan(path);
  const std::string another = ReadFile(path);
  Model(CasePath("basic/mlp")).SavePlan(path);
  const std::string original = ReadFile(path);
  for (const std::string& other : {WithOtherWeights(original, 100), another, another + original, std::string()}) {
    for (const bool was_called : {false, true}) {
      WriteFile(path, original);
      const Model model(path);
      Execution execution(model);
      if (was_called) Answer(model, execution);
      WriteFile(path, other);
      ExpectError(PREHEAT_INVALID_MODEL, "saved.plan", [&] { Answer(model, execution); });
      WriteFile(path, original);
      EXPECT_EQ(Answer(model, execution), Answer(Model(CasePath("basic/mlp"))));
    }
  }
}

TEST(Overwriting, ByRenamingOrDeletingDisturbsNoOpenModel) {
  const TemporaryFolder folder;
  Model(CasePath("basic/mlp")).SavePlan(folder / "saved.plan");
  WriteFile(folder / "model.pte", ReadFile(CasePath("basic/mlp")));
  for (const std::string& path : {folder / "saved.plan", folder / "model.pte"}) {
    const Model model(path);
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    WriteFile(folder / "new", "something else");
    std::filesystem::rename(folder / "new", path);
    EXPECT_EQ(Answer(model), Answer(Model(CasePath("basic/mlp"))));
  }
}

}  // namespace
}  // namespace preheat::api_testing
