#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/api/calls.h"

namespace preheat::api_testing {
namespace {

using ::testing::ElementsAre;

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
    preheat_options known = PREHEAT_OPTIONS_INIT;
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

}  // namespace
}  // namespace preheat::api_testing
