// Refuses the Nth request, for each N that a life reaches: that one alone, or all from there on.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <climits>
#include <filesystem>

#include "tests/api/failing_platform.h"
#include "tests/api/heap.h"
#include "tests/api/life_cycle.h"
#include "tests/support/files.h"

namespace preheat::api_testing {
namespace {

using ::testing::Each;
using ::testing::EndsWith;
using ::testing::HasSubstr;

struct Tally {
  int errors = 0;
  int fallbacks = 0;
};

// Returns false if the model was closed before the refused request was reached.
bool LiveWithRefusal(const Scenario& scenario, const Life& expected, bool is_warm, int first, int last, Tally& tally) {
  const TemporaryFolder folder;
  const std::string cache = folder / "cache";
  const std::string saved = folder / "saved.plan";
  FailingPlatform sound;
  if (is_warm) {
    EXPECT_TRUE(Live(sound, scenario, cache.c_str()).ok());
  }
  FailingPlatform platform;
  platform.first_refused = first;
  platform.last_refused = last;
  const Expected<Life> life = Live(platform, scenario, cache.c_str(), saved.c_str());
  EXPECT_EQ(platform.outstanding, 0);
  EXPECT_THAT(folder.Files(), Each(EndsWith(".plan")));
  if (life.ok()) {
    EXPECT_EQ(life->outputs, expected.outputs);
    EXPECT_EQ(life->cache == PREHEAT_CACHE_HIT, life->cache_note.empty());
  } else {
    EXPECT_THAT(life.error().message(), HasSubstr(FailingPlatform::kFault.what));
  }
  if (platform.requests <= first) return false;
  ++(life.ok() ? tally.fallbacks : tally.errors);

  const Expected<Life> next = Live(sound, scenario, cache.c_str());
  EXPECT_TRUE(next.ok() && next->outputs == expected.outputs);
  if (std::filesystem::exists(saved)) {
    const Expected<Life> from_saved =
        Live(sound, {saved, {}, {}, scenario.sizes}, nullptr, nullptr, /*check_weights=*/true);
    EXPECT_TRUE(from_saved.ok() && from_saved->outputs == expected.outputs);
  }
  return true;
}

TEST(Faults, EachRefusalByThePlatformGivesAnErrorOrTheFallback) {
  for (const Scenario& scenario : Scenarios()) {
    FailingPlatform sound;
    const Expected<Life> expected = Live(sound, scenario, nullptr);
    ASSERT_TRUE(expected.ok()) << expected.error().message();
    for (const bool is_warm : {false, true}) {
      Tally tally;
      for (int first = 0; !HasFailure(); ++first) {
        SCOPED_TRACE(Format("{}, {}, request {}", scenario.path, is_warm ? "warm" : "cold", first));
        if (!LiveWithRefusal(scenario, *expected, is_warm, first, first, tally)) break;
        LiveWithRefusal(scenario, *expected, is_warm, first, INT_MAX, tally);
      }
      EXPECT_GT(tally.errors, 0);
      EXPECT_GT(tally.fallbacks, 0);
    }
  }
}

// Returns the first status that is not a success. It allocates nothing itself.
preheat_status CallThroughC(preheat_model* model, Span<float> output) {
  const preheat_method* method = preheat_method_at(model, 0);
  alignas(int64_t) static float zeros[4096];
  std::array<preheat_value, 2> inputs{};
  for (size_t i = 0; i < method->input_count; ++i) (inputs.at(i) = method->inputs[i]).data = zeros;
  const preheat_named_value* slots = nullptr;
  size_t count = 0;
  preheat_execution* execution = nullptr;
  preheat_status status = preheat_execution_create(model, &execution);
  if (status == PREHEAT_OK) status = preheat_slots(model, &slots, &count);
  if (status == PREHEAT_OK) status = preheat_run(execution, method->name, inputs.data(), method->input_count);
  if (status == PREHEAT_OK) status = preheat_prepare(model, method->name, nullptr);
  if (status == PREHEAT_OK) status = preheat_copy_output(execution, 0, output.data(), output.size() * sizeof(float));
  preheat_execution_destroy(execution);
  return status;
}

size_t OpenDescriptors() {
  const std::filesystem::directory_iterator descriptors("/dev/fd");
  return std::distance(begin(descriptors), end(descriptors));
}

// The first model meets every N, with a cache and threads. The longer lives are sampled, unless PREHEAT_EVERY_FAULT is
// set.
TEST(Faults, EachRefusalByTheHeapGivesAnErrorAndLeavesTheModelUsable) {
  const bool is_thorough = std::getenv("PREHEAT_EVERY_FAULT") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  for (const auto& [name, step] :
       {std::pair{"basic/mlp", 1}, {"basic/inverted_residual_xnnpack", 101}, {"control/cond_with_weights", 13}}) {
    const TemporaryFolder cache;
    const std::string path = CasePath(name);
    preheat_options options = PREHEAT_OPTIONS_INIT;
    options.threads = step == 1 ? 2 : 1;
    std::vector<float> expected(4096);
    std::vector<float> output(4096);
    preheat_model* model = nullptr;
    ASSERT_EQ(preheat_open(path.c_str(), &options, &model), PREHEAT_OK);
    ASSERT_EQ(CallThroughC(model, expected), PREHEAT_OK) << preheat_error_message();
    preheat_close(model);
    options.cache_dir = step == 1 ? cache.path().c_str() : nullptr;
    const size_t descriptors = OpenDescriptors();

    int errors = 0;
    for (int64_t refused = 0;; refused += is_thorough ? 1 : step) {
      for (const std::string& file : cache.Files()) std::filesystem::remove(file);
      const int64_t blocks = heap::live_blocks;
      heap::first_refused = heap::requests + refused;
      heap::last_refused = refused % 2 == 0 ? heap::first_refused.load() : INT64_MAX;
      model = nullptr;
      preheat_status status = preheat_open(path.c_str(), &options, &model);
      if (status == PREHEAT_OK) status = CallThroughC(model, output);
      const bool was_reached = heap::requests > heap::first_refused;
      heap::last_refused = -1;

      ASSERT_TRUE(status == PREHEAT_OK || status == PREHEAT_OUT_OF_MEMORY) << preheat_error_message();
      errors += status != PREHEAT_OK ? 1 : 0;
      if (model != nullptr) {
        if (status != PREHEAT_OK) status = CallThroughC(model, output);
        ASSERT_EQ(status, PREHEAT_OK) << name << " " << refused << ": " << preheat_error_message();
        ASSERT_EQ(output, expected) << name << " " << refused;
      }
      preheat_close(model);
      ASSERT_EQ(heap::live_blocks, blocks) << name << " " << refused;
      ASSERT_EQ(OpenDescriptors(), descriptors) << name << " " << refused;
      ASSERT_THAT(cache.Files(), Each(EndsWith(".plan"))) << name << " " << refused;
      if (!was_reached) break;
    }
    EXPECT_GT(errors, 50) << name;
  }
}

}  // namespace
}  // namespace preheat::api_testing
