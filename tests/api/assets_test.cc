// Opens models, data files and saved Plans as parts of a larger file, as an APK holds them.

#include <fcntl.h>
#include <unistd.h>

#include "tests/api/calls.h"
#include "tests/support/paths.h"

namespace preheat::api_testing {
namespace {

using ::testing::HasSubstr;

// Holds files at offsets that are multiples of 4, but not of 8.
class Archive {
 public:
  explicit Archive(const std::vector<std::string>& paths) {
    std::string contents;
    for (const std::string& path : paths) {
      const std::string file = ReadFile(path);
      contents.resize(contents.size() / 8 * 8 + 12);
      ranges_.push_back({0, contents.size(), file.size()});
      contents += file;
    }
    WriteFile(folder_ / "app.apk", contents);
  }

  // Opens the first file as the model. `fill` sees the ranges of all. The descriptor is closed at once.
  template <typename Fill>
  Model Open(Options options, const Fill& fill) {
    const int descriptor = open((folder_ / "app.apk").c_str(), O_RDONLY);
    for (preheat_file_range& range : ranges_) range.descriptor = descriptor;
    fill(options, ranges_.data());
    Model model = Model::FromDescriptor(descriptor, ranges_[0].offset, ranges_[0].length, options);
    close(descriptor);
    return model;
  }
  Model Open(const Options& options) {
    return Open(options, [](Options&, const preheat_file_range*) {});
  }

 private:
  TemporaryFolder folder_;
  std::vector<preheat_file_range> ranges_;
};

TEST(Assets, ServeAsDataFilesAndReplacementWeights) {
  const std::string slots = SourcePath("tests/fixtures/slots/");
  const std::vector<std::string> paths = {slots + "model.pte", slots + "weights.ptd", slots + "branch.safetensors"};
  const char* const by_path[] = {paths[1].c_str(), paths[2].c_str()};
  preheat_options options = PREHEAT_OPTIONS_INIT;
  options.data_paths = &by_path[0];
  options.data_path_count = 1;
  const Floats unreplaced = Answer(Model(paths[0], options));
  options.slot_paths = &by_path[1];
  options.slot_path_count = 1;
  const Floats expected = Answer(Model(paths[0], options));
  ASSERT_NE(expected, unreplaced);

  const TemporaryFolder cache;
  Archive archive(paths);
  for (const preheat_cache_result result : {PREHEAT_CACHE_MISS, PREHEAT_CACHE_HIT}) {
    const Model model = archive.Open(Cached(cache.path()), [](Options& to, const preheat_file_range* ranges) {
      to.data_ranges.push_back(ranges[1]);
      to.slot_ranges.push_back(ranges[2]);
    });
    EXPECT_EQ(model.Prepare().cache, result);
    EXPECT_EQ(Answer(model), expected);
  }
}

TEST(Assets, WithABadRangeAreRefused) {
  const auto open_with = [](const preheat_file_range* range) {
    preheat_options options = PREHEAT_OPTIONS_INIT;
    options.data_ranges = range;
    options.data_range_count = 1;
    Model(CasePath("basic/mlp"), options);
  };
  const int descriptor = open(CasePath("basic/mlp").c_str(), O_RDONLY);
  const preheat_file_range too_long = {descriptor, 4, 1 << 20};
  const preheat_file_range closed = {-1, 0, 0};
  ExpectError(PREHEAT_INVALID_ARGUMENT, "too few for 1048576 at offset 4", [&] { open_with(&too_long); });
  ExpectError(PREHEAT_IO_ERROR, "cannot read descriptor -1", [&] { open_with(&closed); });
  ExpectError(PREHEAT_INVALID_ARGUMENT, "data_ranges is null", [&] { open_with(nullptr); });
  close(descriptor);
}

TEST(Assets, AnUnalignedSavedPlanIsCopiedIntoTheCacheOnce) {
  for (const char* name : {"packed/float_layers", "state/initial_state", "control/cond_with_weights"}) {
    const TemporaryFolder folder;
    const TemporaryFolder cache;
    const Model original(CasePath(name));
    original.SavePlan(folder / "saved.plan");
    Archive archive({folder / "saved.plan"});
    const Model in_memory = archive.Open(Options());
    const Model cold = archive.Open(Cached(cache.path()));
    const Model warm = archive.Open(Cached(cache.path()));
    EXPECT_EQ(in_memory.Prepare().cache, PREHEAT_CACHE_OFF);
    EXPECT_THAT(cold.Prepare().cache_note, HasSubstr("it is not aligned"));
    EXPECT_EQ(warm.Prepare().cache, PREHEAT_CACHE_HIT);
    for (const Model* model : {&in_memory, &cold, &warm}) EXPECT_EQ(Answer(*model), Answer(original)) << name;
  }
}

}  // namespace
}  // namespace preheat::api_testing
