#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "tests/api/calls.h"

namespace preheat::api_testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Options Cached(const std::string& folder) {
  Options options;
  options.cache_dir = folder.c_str();
  return options;
}

TEST(Open, APathADescriptorAndABufferAgree) {
  const Floats expected = Answer(Model(CasePath("basic/mlp")));
  const std::string bytes = ReadFile(CasePath("basic/mlp"));
  const std::string packed = std::string(5001, 'x') + bytes + "more";
  EXPECT_EQ(Answer(Model::FromBuffer(packed.data() + 5001, bytes.size())), expected);

  const TemporaryFolder folder;
  WriteFile(folder / "app.apk", packed);
  const int descriptor = open((folder / "app.apk").c_str(), O_RDONLY);
  const Model model = Model::FromDescriptor(descriptor, 5001, bytes.size());
  ExpectError(PREHEAT_INVALID_ARGUMENT, "too few", [&] { Model::FromDescriptor(descriptor, 5006, bytes.size()); });
  close(descriptor);
  EXPECT_EQ(Answer(model), expected);
}

TEST(Open, NamesWhatItCannotRead) {
  const TemporaryFolder folder;
  ExpectError(PREHEAT_IO_ERROR, "absent.pte': No such file", [&] { return Model(folder / "absent.pte"); });
  ExpectError(PREHEAT_IO_ERROR, "Is a directory", [&] { return Model(folder.path()); });
  mkfifo((folder / "pipe").c_str(), 0600);
  ExpectError(PREHEAT_IO_ERROR, "Not a regular file", [&] { return Model(folder / "pipe"); });
}

TEST(Open, OptionsMayComeFromANewerHeader) {
  struct Newer {
    Options known;
    int64_t added = 0;
  } newer;
  newer.known.struct_bytes = sizeof(newer);
  EXPECT_EQ(Model(CasePath("basic/mlp"), newer.known).Methods().size(), 1U);
  newer.added = 1;
  ExpectError(PREHEAT_UNSUPPORTED, "newer than this library",
              [&] { return Model(CasePath("basic/mlp"), newer.known); });
  ExpectError(PREHEAT_INVALID_ARGUMENT, "PREHEAT_OPTIONS_INIT",
              [] { return Model(CasePath("basic/mlp"), preheat_options{}); });
}

TEST(Open, RefusesAnUnknownPassAndListsTheKnown) {
  const char* const name = "fold_everything";
  Options options;
  options.disabled_passes = &name;
  options.disabled_pass_count = 1;
  ExpectError(PREHEAT_INVALID_ARGUMENT, "fold_prepack", [&] { return Model(CasePath("basic/mlp"), options); });
}

TEST(Methods, AreListedWithTheirTypes) {
  const Model model(CasePath("state/methods_share_weights"));
  ASSERT_EQ(model.Methods().size(), 2U);
  const preheat_method& score = model.FindMethod("score");
  ASSERT_EQ(score.input_count, 1U);
  EXPECT_EQ(score.inputs[0].dtype, PREHEAT_F32);
  EXPECT_THAT(std::vector<int64_t>(score.outputs[0].sizes, score.outputs[0].sizes + 2), ElementsAre(1, 3));
  ExpectError(PREHEAT_INVALID_ARGUMENT, "no method 'forward'; the model has 'encode', 'score'",
              [&] { model.FindMethod(); });
}

TEST(Cache, HitsOnceAMethodHasBeenUsed) {
  const TemporaryFolder folder;
  const std::string cache = folder / "made/on/demand";
  const std::string path = CasePath("state/methods_share_weights");
  const Model first(path, Cached(cache));
  EXPECT_TRUE(folder.Files().empty());
  EXPECT_EQ(first.Prepare("encode").cache, PREHEAT_CACHE_MISS);

  const Model second(path, Cached(cache));
  EXPECT_EQ(second.Prepare("encode").cache, PREHEAT_CACHE_HIT);
  EXPECT_EQ(second.Prepare("score").cache, PREHEAT_CACHE_MISS);

  const Model third(path, Cached(cache));
  for (const char* method : {"score", "encode"}) {
    EXPECT_EQ(third.Prepare(method).cache, PREHEAT_CACHE_HIT);
    EXPECT_EQ(Answer(third, method), Answer(Model(path), method));
  }
  EXPECT_EQ(Answer(first, "encode"), Answer(third, "encode")) << "its Plan was replaced while it was mapped";
  EXPECT_EQ(folder.Files().size(), 1U);
  EXPECT_EQ(Model(path).Prepare("score").cache, PREHEAT_CACHE_OFF);
}

TEST(Cache, NoticesAModelOverwrittenWithTheSameSizeAndTime) {
  const TemporaryFolder folder;
  const TemporaryFolder cache;
  const std::string path = folder / "model.pte";
  std::string bytes = ReadFile(CasePath("basic/mlp"));
  WriteFile(path, bytes);
  const Floats before = Answer(Model(path, Cached(cache.path())));

  struct stat original = {};
  ASSERT_EQ(stat(path.c_str(), &original), 0);
  const float last_bias = 1000;
  std::memcpy(&bytes[bytes.size() - sizeof(float)], &last_bias, sizeof(float));
  // The file system's clock moves in ticks.
  for (struct stat now = original; now.st_ctim.tv_nsec == original.st_ctim.tv_nsec; stat(path.c_str(), &now)) {
    WriteFile(path, bytes);
    const timespec times[] = {original.st_atim, original.st_mtim};
    ASSERT_EQ(utimensat(AT_FDCWD, path.c_str(), times, 0), 0);
  }

  const Model changed(path, Cached(cache.path()));
  EXPECT_THAT(changed.Prepare().cache_note, HasSubstr("has changed"));
  EXPECT_NE(Answer(changed), before);
  EXPECT_EQ(cache.Files().size(), 1U);
}

TEST(Cache, RebuildsADamagedPlan) {
  const TemporaryFolder cache;
  const auto open_model = [&] { return Model(CasePath("basic/mlp"), Cached(cache.path())); };
  const Floats expected = Answer(open_model());
  const std::string whole = ReadFile(cache.Files().at(0));
  std::string flipped = whole;
  flipped[300] ^= 1;
  for (const std::string& damaged : {std::string(), whole.substr(0, whole.size() - 1), flipped}) {
    WriteFile(cache.Files().at(0), damaged);
    const Model model = open_model();
    EXPECT_EQ(model.Prepare().cache, PREHEAT_CACHE_MISS);
    EXPECT_EQ(Answer(model), expected);
    EXPECT_EQ(ReadFile(cache.Files().at(0)), whole);
  }
}

TEST(Cache, EvictsTheLeastRecentlyUsedAndOnlyItsOwn) {
  const TemporaryFolder cache;
  Options options = Cached(cache.path());
  const uint64_t used_bytes = Model(CasePath("basic/mlp"), options).Prepare().plan_bytes;
  const std::string used = cache.Files().at(0);
  const auto age = [](const std::string& path, int hours) {
    const timespec then = {time(nullptr) - hours * time_t{3600}, 0};
    const timespec times[] = {then, then};
    utimensat(AT_FDCWD, path.c_str(), times, 0);
    return path;
  };
  const auto plant = [&](const std::string& name, int hours) {
    WriteFile(cache / name, std::string(1000, 'x'));
    return age(cache / name, hours);
  };
  const std::vector<std::string> kept = {age(used, 9), plant("0000000000000001.plan", 2), plant("saved.plan", 9),
                                         plant("notes.tmp", 9), plant("0000000000000002.plan.1-2-3.tmp", 0)};
  plant("0000000000000003.plan", 3);
  plant("0000000000000004.plan.1-2-3.tmp", 2);

  EXPECT_EQ(Model(CasePath("basic/mlp"), options).Prepare().cache, PREHEAT_CACHE_HIT);
  options.cache_limit_bytes = used_bytes + Model(CasePath("basic/norms")).Prepare().plan_bytes + 1500;
  Model(CasePath("basic/norms"), options).Prepare();
  EXPECT_THAT(cache.Files(), ::testing::IsSupersetOf(kept));
  EXPECT_EQ(cache.Files().size(), kept.size() + 1);
}

TEST(Cache, FallsBackToMemoryAndSaysWhy) {
  const TemporaryFolder folder;
  WriteFile(folder / "file", "");
  const Model model(CasePath("basic/mlp"), Cached(folder / "file/cache"));
  EXPECT_THAT(model.Prepare().cache_note, HasSubstr("Not a directory"));
  EXPECT_EQ(Answer(model), Answer(Model(CasePath("basic/mlp"))));
}

TEST(Bounds, ShrinkTheArenaAndAreEnforced) {
  const std::string path = CasePath("dynamic/batch");
  preheat_bound bound = {nullptr, 0, 0, 3};
  Options options;
  options.bounds = &bound;
  options.bound_count = 1;
  const Model tight(path, options);
  const Model loose(path);
  EXPECT_LT(tight.Prepare().arena_bytes, loose.Prepare().arena_bytes);
  EXPECT_EQ(tight.FindMethod().outputs[0].sizes[0], 3);
  Floats first_rows = Answer(loose);
  first_rows.resize(size_t{3} * 4);
  EXPECT_THAT(Answer(tight), ::testing::Pointwise(::testing::FloatNear(1e-6F), first_rows));

  ExpectError(PREHEAT_INVALID_ARGUMENT, "axis 0 has size 4, beyond its bound of 3", [&] {
    Execution(tight).Run({Input(Wave(28).data(), {4, 7})});
  });
  bound.size = 13;
  ExpectError(PREHEAT_INVALID_ARGUMENT, "bounds axis 0 at 12", [&] { return Model(path, options); });
  ExpectError(PREHEAT_INVALID_ARGUMENT, "is static", [&] { return Model(CasePath("basic/mlp"), options); });
}

TEST(Misuse, NullPointersAreErrors) {
  preheat_model* model = nullptr;
  EXPECT_EQ(preheat_open(nullptr, nullptr, &model), PREHEAT_INVALID_ARGUMENT);
  EXPECT_STREQ(preheat_error_message(), "preheat_open was given a null pointer");
  EXPECT_EQ(preheat_prepare(nullptr, nullptr, nullptr), PREHEAT_INVALID_ARGUMENT);
  EXPECT_EQ(preheat_run(nullptr, nullptr, nullptr, 0), PREHEAT_INVALID_ARGUMENT);
  EXPECT_EQ(preheat_restore_state(nullptr, nullptr, 0), PREHEAT_INVALID_ARGUMENT);
  EXPECT_EQ(preheat_method_at(nullptr, 0), nullptr);
}

}  // namespace
}  // namespace preheat::api_testing
