#include <algorithm>
#include <functional>
#include <future>
#include <thread>

#include "tests/api/calls.h"

namespace preheat::api_testing {
namespace {

using Report = std::function<void(double)>;

Options Reporting(Report& report, Options options = {}) {
  options.progress = [](void* user, double fraction) { (*static_cast<Report*>(user))(fraction); };
  options.progress_user = &report;
  return options;
}

TEST(Progress, RisesToOne) {
  std::vector<double> fractions;
  Report report = [&](double fraction) { fractions.push_back(fraction); };
  Model(CasePath("basic/encoder_layer"), Reporting(report)).Prepare();
  ASSERT_GT(fractions.size(), 3U);
  EXPECT_TRUE(std::is_sorted(fractions.begin(), fractions.end()));
  EXPECT_EQ(fractions.front(), 0);
  EXPECT_EQ(fractions.back(), 1);
}

TEST(Cancel, PreparingEndsAtEachReportAndLeavesNothing) {
  const std::string path = CasePath("basic/encoder_layer");
  const Floats expected = Answer(Model(path));
  int cancellations = 0;
  for (;; ++cancellations) {
    const TemporaryFolder cache;
    Report report;
    const Model model(path, Reporting(report, Cached(cache.path())));
    report = [&, reports = 0](double /*fraction*/) mutable {
      if (reports++ == cancellations) std::thread([&] { model.SetPreparingCancelled(true); }).join();
    };
    const preheat_status status = preheat_prepare(model.get(), nullptr, nullptr);
    if (status == PREHEAT_OK) break;
    ASSERT_EQ(status, PREHEAT_CANCELLED);
    EXPECT_TRUE(cache.Files().empty());
    model.SetPreparingCancelled(false);
    EXPECT_EQ(Answer(model), expected);
  }
  EXPECT_GT(cancellations, 2);
}

TEST(Cancel, ARunningCallEndsBeforeItsNextNode) {
  const Model model(CasePath("control/scan_recurrent"));
  struct Watch {
    Execution execution;
    int nodes = 0;
  } watch{Execution(model)};
  const auto cancel_at_third = [](void* user, const preheat_node* /*node*/) {
    Watch& self = *static_cast<Watch*>(user);
    if (++self.nodes == 3) std::thread([&] { self.execution.SetCancelled(true); }).join();
  };
  Check(preheat_set_observer(watch.execution.get(), cancel_at_third, &watch));
  ExpectError(PREHEAT_CANCELLED, "cancelled", [&] { Answer(model, watch.execution); });
  EXPECT_EQ(watch.nodes, 3);
  EXPECT_EQ(watch.execution.OutputCount(), 0U);
  watch.execution.SetCancelled(false);
  EXPECT_EQ(Answer(model, watch.execution), Answer(model));
}

TEST(Cancel, AfterAnUpdateOfTheStateCallsAreRefusedUntilAResetOrARestore) {
  const Model model(CasePath("state/llama_sdpa_with_kv_cache"));
  const Floats expected = Answer(model);
  Execution execution(model);
  const std::vector<std::byte> fresh = execution.SnapshotState();
  struct Watch {
    Execution& execution;
    int nodes_left;
  } watch{execution, 0};
  const auto count_down = [](void* user, const preheat_node* /*node*/) {
    Watch& self = *static_cast<Watch*>(user);
    if (--self.nodes_left == 0) self.execution.SetCancelled(true);
  };
  Check(preheat_set_observer(execution.get(), count_down, &watch));
  int refusals = 0;
  for (int nodes = 1;; ++nodes) {
    watch.nodes_left = nodes;
    try {
      Answer(model, execution);
      break;
    } catch (const Error& error) {
      ASSERT_EQ(error.status(), PREHEAT_CANCELLED);
    }
    execution.SetCancelled(false);
    try {
      EXPECT_EQ(execution.SnapshotState(), fresh);
    } catch (const Error&) {
      ExpectError(PREHEAT_INVALID_ARGUMENT, "must be reset or restored", [&] { Answer(model, execution); });
      ++refusals % 2 == 0 ? execution.ResetState() : execution.RestoreState(fresh);
    }
    EXPECT_EQ(Answer(model, execution), expected);
    execution.ResetState();
  }
  EXPECT_GE(refusals, 2);
}

TEST(Cancel, WhileOneMethodIsPreparedOthersRunAndAWaitingCallCanLeave) {
  Report report = [](double /*fraction*/) {};
  const Model model(CasePath("state/methods_share_weights"), Reporting(report));
  const Floats encoded = Answer(model, "encode");
  std::promise<void> begun;
  std::promise<void> go_on;
  report = [&, is_first = true](double /*fraction*/) mutable {
    if (!std::exchange(is_first, false)) return;
    begun.set_value();
    go_on.get_future().wait();
  };
  std::thread background([&] { model.Prepare("score"); });
  begun.get_future().wait();
  EXPECT_EQ(Answer(model, "encode"), encoded);

  Execution waiting(model);
  std::thread caller([&] { ExpectError(PREHEAT_CANCELLED, "cancelled", [&] { Answer(model, waiting, "score"); }); });
  waiting.SetCancelled(true);
  caller.join();
  go_on.set_value();
  background.join();
  EXPECT_EQ(Answer(model, "score").size(), 3U);
}

}  // namespace
}  // namespace preheat::api_testing
