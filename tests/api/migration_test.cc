// Opens Plans that were made for other CPUs. tests/platforms/saved_plans_test.py compares their answers with PyTorch's.

#include "tests/api/calls.h"
#include "tests/api/saved_plans.h"

namespace preheat::api_testing {
namespace {

using ::testing::HasSubstr;

// No CPU of today has the layout that release 0.2 chose for AVX.
TEST(Migration, GoesIntoTheCacheOnceAndSaysSo) {
  const TemporaryFolder cache;
  const std::string path = ReleasedPlan("packed/int8_layers_xnnpack/avx");
  const Model in_memory(path);
  EXPECT_EQ(in_memory.Prepare().cache, PREHEAT_CACHE_OFF);
  EXPECT_THAT(in_memory.Prepare().cache_note, HasSubstr("repacked for this CPU"));
  const Model cold(path, Cached(cache.path()));
  EXPECT_EQ(cold.Prepare().cache, PREHEAT_CACHE_MISS);
  EXPECT_THAT(cold.Prepare().cache_note, HasSubstr("repacked for this CPU"));
  const Model warm(path, Cached(cache.path()));
  EXPECT_EQ(warm.Prepare().cache, PREHEAT_CACHE_HIT);
  EXPECT_EQ(cache.Files().size(), 1U);
  for (const Model* model : {&in_memory, &cold, &warm}) {
    EXPECT_EQ(Answer(*model), Answer(Model(CasePath("packed/int8_layers_xnnpack"))));
  }
}

TEST(Migration, OfPacksInTheCallLeavesTheWeightsMapped) {
  const TemporaryFolder cache;
  for (const char* cpu : {"avx512-vnni", "armv8"}) {
    const Model model(ReleasedPlan(std::string("packed/winograd/") + cpu + "+unfolded"), Cached(cache.path()));
    EXPECT_THAT(model.Prepare().cache_note, HasSubstr("tables were rewritten"));
    EXPECT_TRUE(cache.Files().empty());
  }
}

// The pack in each loop and branch is migrated too.
TEST(Migration, FollowsPacksThroughLoopsAndBranches) {
  const TemporaryFolder folder;
  const char* const unfolded = "fold_prepack";
  for (const char* name : {"control/cond_with_weights", "control/scan_recurrent", "state/initial_state"}) {
    for (const char* target : {"armv8", "armv8-i8mm"}) {
      Options options;
      options.target = target;
      options.disabled_passes = &unfolded;
      options.disabled_pass_count = 1;
      Model(CasePath(name), options).SavePlan(folder / "saved.plan");
      EXPECT_THAT(Answer(Model(folder / "saved.plan")),
                  ::testing::Pointwise(::testing::FloatNear(1e-5F), Answer(Model(CasePath(name)))));
    }
  }
}

}  // namespace
}  // namespace preheat::api_testing
