#include "cli/bisect.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <stdexcept>

#include "cli/call.h"
#include "cli/internals.h"
#include "cli/open.h"
#include "tests/cli/values.h"
#include "tests/support/paths.h"

namespace preheat::cli {
namespace {

using testing::HasSubstr;
using testing::Optional;

enum class Bug : uint8_t { kNone, kWrongNumber, kFailure };

// A model of a convolution, a loop body that runs twice, and a sum. `fuse` removes the first node's tensor, and
// `reorder` has the flaw, in the loop's second turn.
std::optional<std::string> BisectWith(Bug bug) {
  const Tracer tracer = [bug](const std::vector<std::string>& disabled, bool keep_nodes) {
    const auto on = [&](const char* pass) {
      return std::none_of(disabled.begin(), disabled.end(),
                          [&](const auto& name) { return name == pass || name == "all"; });
    };
    if (on("reorder") && bug == Bug::kFailure) throw std::runtime_error("no kernel fits");
    const float second = on("reorder") && bug == Bug::kWrongNumber ? 30 : 3;
    Trace trace;
    trace.outputs = {Floats({2 + second})};
    if (!keep_nodes) return trace;
    trace.nodes = {{"conv", on("fuse") ? 9 : 0, Floats({on("fuse") ? 7.0F : 1.0F})},
                   {"body", 1, Floats({2})},
                   {"body", 1, Floats({second})},
                   {"sum", 2, trace.outputs[0]}};
    return trace;
  };
  return BisectPasses(tracer({"all"}, false), {"fuse", "reorder", "pack"}, tracer);
}

TEST(BisectPasses, FindsNothingWhenPassesKeepTheResult) { EXPECT_EQ(BisectWith(Bug::kNone), std::nullopt); }

TEST(BisectPasses, NamesTheFirstPassAndNodeThatDiffer) {
  EXPECT_EQ(BisectWith(Bug::kWrongNumber),
            "output 0: 1 of 1 numbers differ, most at [0]: expected 5, got 32\n"
            "first pass at fault: reorder\n"
            "first node that differs: body: 1 of 1 numbers differ, most at [0]: expected 3, got 30");
}

TEST(BisectPasses, NamesAPassThatFails) {
  EXPECT_THAT(BisectWith(Bug::kFailure), Optional(HasSubstr("no kernel fits\nfirst pass at fault: reorder")));
}

// Real Plans of a real model. The last pass is made to look faulty in the outputs only, or from the input on.
std::optional<std::string> BisectDigits(bool other_input) {
  const std::vector<std::string> passes = AllPasses();
  const Tracer tracer = [&](const std::vector<std::string>& disabled, bool keep_nodes) {
    ModelArguments arguments;
    arguments.path = SourcePath("examples/digits/model.pte");
    arguments.disabled_passes = disabled;
    const Model model = Open(arguments);
    Execution execution(model);
    const auto inputs = MakeUpInputs(model.FindMethod(), disabled.empty() && other_input ? 1 : 0);
    Trace trace = TraceCall(execution, model.FindMethod(), inputs, true, keep_nodes);
    if (disabled.empty() && !other_input) trace.outputs[0] = Value::Zeros(PREHEAT_F32, {1, 10});
    return trace;
  };
  return BisectPasses(tracer({"all"}, false), passes, tracer);
}

TEST(BisectPasses, NamesANodeOfARealPlan) {
  EXPECT_THAT(BisectDigits(true),
              Optional(HasSubstr("at fault: " + AllPasses().back() + "\nfirst node that differs: node")));
}

TEST(BisectPasses, AccusesNoSoundNodeOfARealPlan) {
  EXPECT_THAT(BisectDigits(false), Optional(HasSubstr("no node that both")));
}

}  // namespace
}  // namespace preheat::cli
