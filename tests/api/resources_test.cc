// Tests what the library takes from the system.

#include <gtest/gtest.h>

#include "tests/api/failing_platform.h"
#include "tests/api/heap.h"
#include "tests/api/life_cycle.h"
#include "tests/support/files.h"

namespace preheat::api_testing {
namespace {

Expected<std::unique_ptr<Execution>> Start(Platform& platform, const std::string& name) {
  PREHEAT_ASSIGN(Source source, Source::FromPath(platform, CasePath(name)));
  PREHEAT_ASSIGN(std::shared_ptr<Model> model, Model::Open(platform, std::move(source), nullptr));
  PREHEAT_ASSIGN(std::unique_ptr<Execution> execution, Execution::Create(std::move(model)));
  PREHEAT_TRY(execution->MakeReady(0));
  return execution;
}

TEST(Resources, RunningAllocatesNothing) {
  for (const char* name :
       {"basic/inverted_residual_xnnpack", "basic/encoder_layer", "basic/weights_computed_at_run_time", "dynamic/batch",
        "control/scan_recurrent", "control/cond_with_weights", "state/kv_cache_index_put"}) {
    FailingPlatform platform;
    const int64_t before_starting = heap::requests;
    auto started = Start(platform, name);
    ASSERT_TRUE(started.ok()) << started.error().message();
    ASSERT_GT(heap::requests, before_starting);
    preheat_execution handle(std::move(*started));
    const preheat_method& method = handle.execution->model().signature(0).method();
    std::vector<preheat_value> inputs(method.inputs, method.inputs + method.input_count);
    std::vector<std::byte> zeros(1 << 20);
    std::vector<std::byte> output(1 << 20);
    for (preheat_value& input : inputs) input.data = zeros.data();
    std::vector<int64_t> sizes(inputs[0].sizes, inputs[0].sizes + inputs[0].rank);
    inputs[0].sizes = sizes.data();

    const int64_t allocations = heap::requests;
    const int requests = platform.requests;
    int failures = 0;
    for (const int64_t batch : {2, 12, 1}) {
      if (std::string_view(name) == "dynamic/batch") sizes[0] = batch;
      failures += preheat_run(&handle, nullptr, inputs.data(), inputs.size());
      failures += preheat_copy_output(&handle, 0, output.data(), output.size());
    }
    EXPECT_EQ(heap::requests - allocations, 0) << name;
    EXPECT_EQ(platform.requests, requests) << name;
    EXPECT_EQ(failures, 0) << name << ": " << preheat_error_message();
  }
}

TEST(Resources, AThousandLivesLeaveNothingHeld) {
  const TemporaryFolder cache;
  const std::vector<Scenario> scenarios = Scenarios();
  FailingPlatform platform;
  // What a process sets up once, such as each format's table of operators.
  for (const Scenario& scenario : scenarios) ASSERT_TRUE(Live(platform, scenario, nullptr).ok());
  const int64_t blocks = heap::live_blocks;
  for (size_t life = 0; life < 1000; ++life) {
    const char* folder = life / scenarios.size() % 4 == 0 ? nullptr : cache.path().c_str();
    ASSERT_TRUE(Live(platform, scenarios[life % scenarios.size()], folder).ok());
    ASSERT_EQ(heap::live_blocks, blocks) << life;
    ASSERT_EQ(platform.outstanding, 0) << life;
  }
}

class TimelessPlatform final : public FailingPlatform {
 public:
  Status Identify(File file, FileIdentity& identity) override {
    PREHEAT_TRY(FailingPlatform::Identify(file, identity));
    identity.age_ns += static_cast<int64_t>(identity.changed_ns);
    identity.modified_ns = identity.changed_ns = 0;
    return Ok();
  }
};

TEST(Resources, AFileWithoutTimesIsKnownByItsContents) {
  const TemporaryFolder folder;
  TimelessPlatform platform;
  const auto version_of = [&](const std::string& contents) {
    WriteFile(folder / "model", contents);
    return Source::FromPath(platform, folder / "model")->Stamp();
  };
  for (const size_t bytes : {20, 5000, 1'000'000}) {
    const std::string old(bytes, 'a');
    EXPECT_EQ(version_of(old), version_of(old));
    EXPECT_NE(version_of(old), version_of(std::string(old).replace(bytes / 2, bytes / 20, bytes / 20, 'b')));
  }
}

}  // namespace
}  // namespace preheat::api_testing
