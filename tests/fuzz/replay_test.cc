#include <gtest/gtest.h>

#include <filesystem>

#include "tests/fuzz/targets.h"
#include "tests/support/paths.h"

namespace preheat::fuzz {
namespace {

class FuzzTarget : public ::testing::TestWithParam<Target> {};

// A target whose seeds are refused would test only the first checks of its reader. Some seeds need a data file, or
// inputs that are not random.
TEST_P(FuzzTarget, RunsMostOfItsSeeds) {
  constexpr size_t kMaxSeeds = 24;
  const Inputs seeds = GetParam().seeds(SourcePath("tests/fixtures"));
  size_t tried = 0;
  size_t ran = 0;
  for (size_t i = 0; i < seeds.size(); i += seeds.size() / kMaxSeeds + 1, ++tried) {
    const Error outcome = GetParam().try_input(seeds[i]);
    EXPECT_NE(outcome.code(), Code::kInternal) << "seed " << i << ": " << outcome.message();
    ran += outcome.ok() ? 1 : 0;
  }
  EXPECT_GT(2 * ran, tried);
}

// Each of these once crashed, hung or tripped a sanitizer.
TEST_P(FuzzTarget, SurvivesItsFindings) {
  const std::string folder = SourcePath("tests/fuzz/findings/") + GetParam().name;
  if (!std::filesystem::exists(folder)) return;
  for (const std::string& path : PathsIn(folder, "")) {
    const Error outcome = GetParam().try_input(Contents(path));
    EXPECT_NE(outcome.code(), Code::kInternal) << path << ": " << outcome.message();
  }
}

INSTANTIATE_TEST_SUITE_P(All, FuzzTarget, ::testing::ValuesIn(Targets().begin(), Targets().end()),
                         [](const auto& instance) { return instance.param.name; });

}  // namespace
}  // namespace preheat::fuzz
