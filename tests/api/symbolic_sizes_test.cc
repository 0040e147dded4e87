// What the archives of torch.export.save bring to the API: names, rules for axes, and loops without a count.
#include <thread>

#include "tests/api/calls.h"
#include "tests/support/paths.h"

namespace preheat::api_testing {
namespace {

using ::testing::ElementsAre;

std::string ArchivePath(const std::string& name) { return SourcePath("tests/fixtures/pt2/" + name); }

TEST(NamedPorts, TakeInputsInAnyOrderAndFindOutputs) {
  const Model model(ArchivePath("programs/named_ports/model.pt2"));
  Execution execution(model);
  const Floats fives(48, 5);
  const Floats shifts = {1, 2, 3};
  const Input image(fives.data(), {1, 3, 4, 4});
  const Input shift(shifts.data(), {3});
  execution.RunNamed({{"shift", shift}, {"image", image}});
  EXPECT_THAT(execution.CopyOutput<float>(execution.FindOutput("scores")), ElementsAre(4, 3, 2));
  EXPECT_THAT(execution.CopyOutput<float>(execution.FindOutput("peak")), ElementsAre(5));
  ExpectError(PREHEAT_INVALID_ARGUMENT, "'logits'", [&] { execution.FindOutput("logits"); });
  ExpectError(PREHEAT_INVALID_ARGUMENT, "'mask'", [&] { execution.RunNamed({{"image", image}, {"mask", shift}}); });
  ExpectError(PREHEAT_INVALID_ARGUMENT, "'shift'", [&] { execution.RunNamed({{"image", image}}); });
  ExpectError(PREHEAT_INVALID_ARGUMENT, "'image'", [&] { execution.RunNamed({{"image", image}, {"image", image}}); });
}

TEST(SymbolicSizes, AreDescribedForEachAxis) {
  const Model model(ArchivePath("programs/related_axes/model.pt2"));
  const preheat_axis* const* axes = model.FindMethod(nullptr).input_axes;
  EXPECT_STREQ(axes[0][0].symbol, axes[1][0].symbol);
  EXPECT_EQ(axes[1][0].factor, 2);
  EXPECT_EQ(axes[1][0].max, 32);
  EXPECT_STREQ(axes[1][1].symbol, "");
  EXPECT_EQ(axes[1][1].min, 3);
}

TEST(SymbolicSizes, AnAxisWithoutABoundGrowsByDoubling) {
  int preparations = 0;
  Options options;
  options.progress = [](void* user, double fraction) { *static_cast<int*>(user) += fraction == 1 ? 1 : 0; };
  options.progress_user = &preparations;
  const Model model(ArchivePath("programs/unbounded_length/model.pt2"), options);
  Execution execution(model);
  // The model takes a mean over the rows, which are all equal.
  const Floats ones(size_t{64} * 64, 1);
  Floats first;
  for (int64_t length = 8; length <= 64; ++length) {
    execution.Run({Input(ones.data(), {1, length, 64})});
    if (first.empty()) first = execution.CopyOutput<float>(0);
    EXPECT_THAT(execution.CopyOutput<float>(0), ::testing::Pointwise(::testing::FloatNear(1e-5F), first));
  }
  EXPECT_EQ(preparations, 4);
}

TEST(WhileLoop, AnEndlessOneIsCancelled) {
  const Model model(ArchivePath("awkward.pt2"));
  struct Watch {
    Execution execution;
    int nodes = 0;
  } watch{Execution(model)};
  const auto cancel_late = [](void* user, const preheat_node* /*node*/) {
    Watch& self = *static_cast<Watch*>(user);
    if (++self.nodes == 1000) std::thread([&] { self.execution.SetCancelled(true); }).join();
  };
  Check(preheat_set_observer(watch.execution.get(), cancel_late, &watch));
  ExpectError(PREHEAT_CANCELLED, "cancelled", [&] { Answer(model, watch.execution, "endless"); });
  EXPECT_EQ(watch.nodes, 1000);
}

TEST(Archive, CallsACustomOperatorByEitherOfItsNames) {
  const auto twice = [](void* /*user*/, const preheat_value* arguments, size_t /*count*/, const preheat_value* results,
                        size_t /*result_count*/) -> const char* {
    for (size_t i = 0; i < results[0].bytes / sizeof(float); ++i) {
      static_cast<float*>(results[0].data)[i] = 2 * static_cast<const float*>(arguments[0].data)[i];
    }
    return nullptr;
  };
  Floats expected = Wave(9);
  for (float& number : expected) number = 2 * number + 1;
  for (const char* name : {"app::twice", "app::twice.out"}) {
    const preheat_custom_operator op = {name, nullptr, twice, nullptr};
    Options options;
    options.custom_operators = &op;
    options.custom_operator_count = 1;
    EXPECT_EQ(Answer(Model(ArchivePath("awkward.pt2"), options), "custom"), expected);
  }
}

}  // namespace
}  // namespace preheat::api_testing
