#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <filesystem>
#include <random>

#include "prepare/graph/print.h"
#include "prepare/import/pte/bundled_tests.h"
#include "tests/prepare/import/pte/files.h"
#include "tests/support/files.h"
#include "tests/support/paths.h"

namespace preheat::testing {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)
using ::testing::AllOf;
using ::testing::HasSubstr;

// A copy of a file that begins `skew` bytes past an aligned address, as an asset in an APK may.
class SkewedFile {
 public:
  SkewedFile(const std::string& path, size_t skew) : memory_(std::string(skew, '\0') + ReadFile(path)), skew_(skew) {}
  Bytes bytes() const { return {reinterpret_cast<const std::byte*>(memory_.data()) + skew_, memory_.size() - skew_}; }

 private:
  std::string memory_;
  size_t skew_;
};

// Returns the graph's text, which has a hash of each weight, and fails the test if a large weight was copied.
std::string ImportSkewed(const std::filesystem::path& folder, size_t skew) {
  std::deque<SkewedFile> files;
  ImportSources sources;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::filesystem::path& path = entry.path();
    if (path.stem() == "model" && path.extension() != ".ptd") sources.model = files.emplace_back(path, skew).bytes();
    if (path.extension() == ".ptd") sources.data_files.push_back({"data", files.emplace_back(path, skew).bytes()});
  }
  const Expected<std::unique_ptr<Graph>> graph = Import(sources);
  if (!graph.ok()) return graph.error().message();
  std::string text;
  for (const Method& method : (*graph)->methods) {
    text += Print(**graph, method);
    for (const Node* node : Walk(*method.body)) {
      for (const Value* input : node->inputs) {
        if (input == nullptr || input->slot == nullptr || input->slot->bytes.size() < 64) continue;
        const auto holds = [&](const SkewedFile& file) {
          return std::less_equal<>()(file.bytes().begin(), input->slot->bytes.begin()) &&
                 std::less_equal<>()(input->slot->bytes.end(), file.bytes().end());
        };
        EXPECT_TRUE(std::any_of(files.begin(), files.end(), holds)) << folder;
      }
    }
  }
  return text;
}

TEST(PteContainer, ReadsFilesInPlaceAtAnyAddress) {
  for (const char* group : {"external", "quantized", "releases"}) {
    for (const auto& folder : std::filesystem::directory_iterator(SourcePath("tests/fixtures/cases/"s + group))) {
      const std::string aligned = ImportSkewed(folder, 0);
      EXPECT_THAT(aligned, HasSubstr("yield"));
      for (const size_t skew : {1, 4}) EXPECT_EQ(ImportSkewed(folder, skew), aligned) << folder;
    }
  }
}

TEST(PteContainer, ImportsEveryCommittedCase) {
  size_t count = 0;
  for (const auto& group : std::filesystem::directory_iterator(SourcePath("tests/fixtures/cases"))) {
    if (!group.is_directory()) continue;
    for (const auto& folder : std::filesystem::directory_iterator(group)) {
      const std::string name = (group.path().filename() / folder.path().filename()).string();
      EXPECT_EQ(Imported::Case(name).failure(), "") << name;
      ++count;
    }
  }
  EXPECT_GT(count, 100);
}

TEST(PteContainer, NamesForeignFiles) {
  const std::string zip = "PK\x03\x04" + std::string(26, '\0');
  const std::pair<std::string, const char*> files[] = {
      {"", "an empty file"},
      {"\x08\x08\x12\x07pytorch", "an ONNX model"},
      {"\x1c\0\0\0TFL3\x14\0"s, "a TFLite model"},
      {zip + "model/data.pkl", "a PyTorch checkpoint"},
      {"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", "a PyTorch checkpoint"},
      {zip + "m/data.pkl" + std::string(200000, 'x') + "m/constants.pkl", "a TorchScript archive"},
      {zip + "m/data.pkl m/constants.pkl m/bytecode.pkl", "cut short"},
      {zip + "m/archive_format", "(.pt2)"},
      {zip + "model.pte", "unpack it"},
      {"\x48\0\0\0\0\0\0\0{\"w\":{"s, "a safetensors file"},
      {"GGUF\x03\0\0\0"s, "a GGUF model"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0", "git lfs pull"},
      {"\n<!DOCTYPE html>\n<html>", "an HTML"},
      {"\x10\0\0\0ET13\0\0"s, "other than ET12"},
      {std::string(64, '\0'), "a file of zeros"},
      {"Entry not found", "Entry not found"},
      {"abc", "only 3 bytes"},
  };
  for (const auto& [contents, words] : files) EXPECT_THAT(Imported(ToBytes(contents)).failure(), HasSubstr(words));
}

TEST(PteContainer, TellsModelAndDataFileApart) {
  const FileBytes model = ReadCaseFile("external/one_data_file/model.pte");
  const FileBytes data = ReadCaseFile("external/one_data_file/weights.ptd");
  EXPECT_THAT(Imported(data).failure(), HasSubstr("this is a .ptd data file"));
  EXPECT_THAT(Imported(model, {model}).failure(), HasSubstr("data file 0.ptd: this is an ExecuTorch program"));
}

TEST(PteContainer, GivesTheSizesOfACutShortFile) {
  for (const char* path : {"basic/mlp/model.pte", "releases/v0_4_state/model.pte", "releases/v0_6_cond/model.pte"}) {
    FileBytes model = ReadCaseFile(path);
    const size_t size = model.size();
    model.resize(size - 3);
    EXPECT_THAT(Imported(model).failure(), AllOf(HasSubstr("cut short"), HasSubstr(Format("{} bytes", size - 3))));
  }
  FileBytes data = ReadCaseFile("external/one_data_file/weights.ptd");
  const size_t size = data.size();
  data.pop_back();
  EXPECT_THAT(
      Imported(ReadCaseFile("external/one_data_file/model.pte"), {data}).failure(),
      HasSubstr(Format("0.ptd: the file is cut short: it has {} bytes, but needs at least {}", size - 1, size)));
}

TEST(PteContainer, NamesTheKeyOfAMissingDataFile) {
  const FileBytes model = ReadCaseFile("external/two_data_files/model.pte");
  const FileBytes body = ReadCaseFile("external/two_data_files/body.ptd");
  EXPECT_THAT(Imported(model).failure(), HasSubstr("none was given"));
  const Imported partial(model, {body});
  EXPECT_THAT(partial.failure(), AllOf(HasSubstr("head."), HasSubstr("none of those given")));
  EXPECT_EQ(partial.method().inputs.size(), 1);
  EXPECT_THAT(Imported(model, {body, body}).failure(), HasSubstr("already defined by 0.ptd"));
}

TEST(PteContainer, ExternalWeightsKeepTheirNamesInBothForms) {
  for (const char* name : {"releases/v0_6_data_file", "external/one_data_file"}) {
    const Imported imported = Imported::Case(name);
    std::vector<std::string> names;
    for (const Value* value : imported.graph().slots()) names.push_back(value->slot->name);
    EXPECT_THAT(names, ::testing::Contains(::testing::EndsWith(".weight"))) << name;
  }
}

TEST(PteContainer, BundledTestsMatchTheirMethod) {
  const FileBytes file = ReadCaseFile("external/bundled/model.bpte");
  const Imported imported(file);
  const Expected<std::vector<BundledTest>> tests = ReadBundledTests(file);
  ASSERT_TRUE(tests.ok() && !tests->empty());
  for (const BundledTest& test : *tests) {
    const Method& method = imported.method(test.method);
    ASSERT_EQ(test.inputs.size(), method.inputs.size());
    ASSERT_EQ(test.expected_outputs.size(), method.outputs.size());
    EXPECT_EQ(ToString(test.inputs[0].type), ToString(method.inputs[0].type));
    EXPECT_EQ(test.expected_outputs[0].bytes.size(), method.outputs[0].type.ByteSize());
  }
  EXPECT_TRUE(ReadBundledTests(ReadCaseFile("basic/mlp/model.pte"))->empty());
}

FileBytes Damage(FileBytes file, std::mt19937& random) {
  if (random() % 8 == 0) {
    return {file.begin(), file.begin() + static_cast<ptrdiff_t>(random() % file.size())};
  }
  for (uint32_t flips = 1 + random() % 3; flips > 0; --flips) {
    std::byte& byte = file[random() % file.size()];
    byte = random() % 2 == 0 ? byte ^ static_cast<std::byte>(1 << random() % 8) : static_cast<std::byte>(random() % 48);
  }
  return file;
}

TEST(PteContainer, SurvivesDamagedPrograms) {
  constexpr int kRounds = 400;
  std::mt19937 random(1);
  for (const char* path :
       {"control/cond_nested/model.pte", "control/scan_views/model.pte", "control/map_dynamic_count/model.pte",
        "state/written_through_a_view/model.pte", "state/shared_between_methods/model.pte",
        "state/initial_state/model.pte", "dynamic/size_arithmetic/model.pte", "basic/mlp_xnnpack/model.pte",
        "releases/v0_4_state/model.pte", "external/bundled/model.bpte"}) {
    const FileBytes model = ReadCaseFile(path);
    int refused = 0;
    for (int round = 0; round < kRounds; ++round) {
      const FileBytes damaged = Damage(model, random);
      const bool tests_read = ReadBundledTests(damaged).ok();
      refused += !Imported(damaged).failure().empty() || !tests_read ? 1 : 0;
    }
    EXPECT_GT(refused, kRounds / 10) << path;
  }
}

TEST(PteContainer, SurvivesDamagedDataFiles) {
  constexpr int kRounds = 400;
  std::mt19937 random(2);
  for (const auto& [folder, file] : {std::pair("external/one_data_file/"s, "weights.ptd"),
                                     std::pair("releases/v0_6_data_file/"s, "_default_external_constant.ptd")}) {
    const FileBytes model = ReadCaseFile(folder + "model.pte");
    const FileBytes data = ReadCaseFile(folder + file);
    int refused = 0;
    for (int round = 0; round < kRounds; ++round) {
      refused += Imported(model, {Damage(data, random)}).failure().empty() ? 0 : 1;
    }
    EXPECT_GT(refused, kRounds / 10) << folder;
  }
}

}  // namespace
}  // namespace preheat::testing
