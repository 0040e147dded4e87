// The pipeline against the plain Plan, on seeded random graphs. See "Random graphs" in docs/testing.md.

#include <gmock/gmock.h>

#include <cstdio>
#include <cstdlib>

#include "api/cpu_features.h"
#include "kernels/list.h"
#include "prepare/passes/tiled_chain.h"
#include "tests/random_graphs/check.h"
#include "tests/random_graphs/generate.h"
#include "tests/random_graphs/shrink.h"
#include "tests/support/graph_testing.h"

namespace preheat::random_graphs {
namespace {

constexpr uint32_t kQuickCount = 1000;
constexpr uint32_t kNoisyRuns = 1000;
constexpr int kMaxReports = 20;

// The graphs follow PREHEAT_DISABLE_CPU_FEATURES, which must be read before any is prepared.
const bool kFeaturesAreKnown = SettleCpuFeatures().ok();

uint32_t Setting(const char* name, uint32_t otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? std::stoul(value) : otherwise;
}

uint32_t QuarterCount() { return (Setting("PREHEAT_RANDOM_GRAPHS", kQuickCount) + 3) / 4; }

std::string Report(const Sketch& sketch, const Subject& subject, const Verdict& verdict) {
  if (verdict.kind == Verdict::Kind::kInvalid) return verdict.reason + " in\n" + sketch.Text();
  const Sketch small = Shrink(sketch, [&](const Sketch& edit) { return Check(edit, subject).kind == verdict.kind; });
  return Check(small, subject).reason + " in\n" + small.Text();
}

// Checks a range of seeds, and returns the totals of their verdicts.
template <typename SubjectFor>
Verdict ExpectAgreement(uint32_t count, const SubjectFor& subject_for) {
  const uint32_t first = Setting("PREHEAT_FIRST_SEED", 0);
  EXPECT_TRUE(kFeaturesAreKnown);
  Verdict total;
  int reports = 0;
  for (uint32_t seed = first; seed < first + count && reports < kMaxReports; ++seed) {
    const Sketch sketch = Generate(seed);
    const Subject subject = subject_for(seed);
    Verdict verdict = Check(sketch, subject, kNoisyRuns);
    if (verdict.kind != Verdict::Kind::kAgrees) {
      ADD_FAILURE() << "seed " << seed << ", without " << ::testing::PrintToString(subject.options.disabled_passes)
                    << ": " << Report(sketch, subject, verdict);
      ++reports;
    }
    total.compared_calls += verdict.compared_calls;
    total.noisy_calls += verdict.noisy_calls;
    total.kernels.merge(verdict.kernels);
  }
  std::printf("%u graphs, %d calls compared, %d of them beyond the tight tolerance, %zu kernels\n", count,
              total.compared_calls, total.noisy_calls, total.kernels.size());
  return total;
}

TEST(RandomGraphs, AgreeWithThePlainPlan) {
  const uint32_t count = Setting("PREHEAT_RANDOM_GRAPHS", kQuickCount);
  const Verdict total = ExpectAgreement(count, [](uint32_t /*seed*/) { return Subject(); });
  if (count < kQuickCount || HasFailure()) return;
  EXPECT_GT(total.compared_calls, 4 * count);
  EXPECT_LT(total.noisy_calls, total.compared_calls / 5);
  for (const Kernel* kernel : FastKernels()) {
    const std::string_view name = kernel->name;
    const bool is_on_request = name.substr(0, 7) == "cortex_" || name.find("f16_") != std::string_view::npos;
    const bool is_for_arm = name == "int8_strip_conv";  // fuse_int8_strips_test.cc gives it random windows.
    EXPECT_TRUE(is_on_request || is_for_arm || kernel->packs || total.kernels.count(kernel->name) != 0)
        << "no graph gets " << kernel->name;
  }
}

TEST(RandomGraphs, AgreeWhenPreparedForFirmware) {
  ExpectAgreement(QuarterCount(), [](uint32_t seed) {
    return Subject{PrepareOptions(FirmwareTargets()[seed % FirmwareTargets().size()])};
  });
}

// Tiles the longest chains that there are, along random axes. The graphs are too small for a pass to find that
// worthwhile.
Error TileAtRandom(Graph& graph, Method& method, uint32_t seed, int& chain_count) {
  std::mt19937 random(seed);
  const std::vector<Node*> nodes = NodesOf(*method.body);
  for (size_t end = nodes.size() - 1, first = 0; end > 0; end = std::min(first, end - 1)) {
    const int axis = static_cast<int>(random() % 3);
    std::optional<TiledChain> longest;
    for (first = end; first > 0; --first) {
      std::optional<TiledChain> chain = TiledChain::Of({&nodes[first - 1], end - first + 1}, axis);
      if (!chain) break;
      longest = std::move(chain);
    }
    if (!longest) continue;
    ++chain_count;
    PREHEAT_TRY(longest->Apply(graph, 1 + longest->rows() / 16 + static_cast<int64_t>(random() % 3)));
  }
  return {};
}

TEST(RandomGraphs, AgreeWhenTiled) {
  int chain_count = 0;
  ExpectAgreement(QuarterCount(), [&](uint32_t seed) {
    Subject subject;
    subject.options.lower_layers = [&chain_count, seed](Graph& graph, Method& method) {
      return TileAtRandom(graph, method, seed, chain_count);
    };
    return subject;
  });
  if (QuarterCount() >= kQuickCount / 4) {
    EXPECT_GT(chain_count, QuarterCount() / 2);
  }
}

TEST(RandomGraphs, AgreeWithSomePassesOff) {
  ExpectAgreement(QuarterCount(), [](uint32_t seed) {
    std::mt19937 random(~seed);
    Subject subject;
    for (const std::string& pass : PassNames()) {
      if (random() % 5 == 0) subject.options.disabled_passes.insert(pass);
    }
    return subject;
  });
}

}  // namespace
}  // namespace preheat::random_graphs
