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
// `reorder` has the bug, in the loop's second iteration.
std::optional<std::string> BisectWith(Bug bug) {
  const Tracer tracer = [bug](const std::vector<std::string>& disabled, const TraceOptions& options) {
    const auto on = [&](const char* pass) {
      return std::none_of(disabled.begin(), disabled.end(),
                          [&](const auto& name) { return name == pass || name == "all"; });
    };
    if (on("reorder") && bug == Bug::kFailure) throw std::runtime_error("no kernel fits");
    const float second = on("reorder") && bug == Bug::kWrongNumber ? 30 : 3;
    Trace trace;
    trace.outputs = {Floats({2 + second})};
    if (!options.keep_nodes) return trace;
    trace.nodes = {{"conv", on("fuse") ? 9 : 0, Floats({on("fuse") ? 7.0F : 1.0F})},
                   {"body", 1, Floats({2})},
                   {"body", 1, Floats({second})},
                   {"sum", 2, trace.outputs[0]}};
    return trace;
  };
  return BisectPasses(tracer({"all"}, {}), {"fuse", "reorder", "pack"}, tracer).fault;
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
  const Tracer tracer = [&](const std::vector<std::string>& disabled, const TraceOptions& options) {
    ModelArguments arguments;
    arguments.path = SourcePath("examples/digits/model.pte");
    arguments.disabled_passes = disabled;
    const Model model = Open(arguments);
    Execution execution(model);
    const auto inputs = MakeUpInputs(model.FindMethod(), disabled.empty() && other_input ? 1 : 0);
    Trace trace = TraceCall(execution, model.FindMethod(), inputs, true, options);
    if (disabled.empty() && !other_input) trace.outputs[0] = Value::Zeros(PREHEAT_F32, {1, 10});
    return trace;
  };
  return BisectPasses(tracer({"all"}, {}), passes, tracer).fault;
}

TEST(BisectPasses, NamesANodeOfARealPlan) {
  EXPECT_THAT(BisectDigits(true),
              Optional(HasSubstr("at fault: " + AllPasses().back() + "\nfirst node that differs: node")));
}

TEST(BisectPasses, AccusesNoSoundNodeOfARealPlan) {
  EXPECT_THAT(BisectDigits(false), Optional(HasSubstr("no node that both")));
}

// Bisects a real int8 network whose optimized Plan has a fault planted in its first int8 convolution. The faulty
// result is written back into the arena, so the later layers compute from it.
Verdict BisectInt8(int (*damage)(int level, size_t index)) {
  const Tracer tracer = [&](const std::vector<std::string>& disabled, const TraceOptions& options) {
    ModelArguments arguments;
    arguments.path = SourcePath("tests/fixtures/rounding/deep_int8_xnnpack/model.pte");
    arguments.disabled_passes = disabled;
    const Model model = Open(arguments);
    Execution execution(model);
    const auto inputs = MakeUpInputs(model.FindMethod(), 0);
    if (!disabled.empty()) return TraceCall(execution, model.FindMethod(), inputs, true, options);

    struct Run {
      int (*damage)(int, size_t);
      Trace trace;
    } run{damage, {}};
    const auto observe = [](void* user, const preheat_node* node) {
      Run& seen = *static_cast<Run*>(user);
      Value value = Value::CopyOf(node->outputs[0]);
      if (seen.damage != nullptr && std::string_view(node->kernel).find("conv") != std::string_view::npos) {
        for (size_t i = 0; i < value.bytes.size(); ++i) {
          value.bytes[i] =
              static_cast<std::byte>(std::clamp(seen.damage(static_cast<int>(PartAt(value, i)), i), -128, 127));
        }
        value.CopyTo(node->outputs[0]);
        seen.damage = nullptr;
      }
      seen.trace.nodes.push_back({node->kernel, node->output_ids[0], value});
    };
    Check(preheat_set_observer(execution.get(), observe, &run));
    execution.Run(InputViews(inputs, model.FindMethod()));
    run.trace.outputs = CopyOutputs(execution);
    return run.trace;
  };
  return BisectPasses(tracer({"all"}, {}), {AllPasses().back()}, tracer);
}

TEST(BisectPasses, ExcusesSingleStepsThatAnInt8NetworkAmplifies) {
  const Verdict verdict = BisectInt8([](int level, size_t i) { return level + (i % 16 == 0 ? 1 : 0); });
  EXPECT_EQ(verdict.fault, std::nullopt);
  EXPECT_THAT(verdict.amplified_rounding, Optional(HasSubstr("numbers differ")));
}

TEST(BisectPasses, FindsSmallFaultsInAnInt8Network) {
  const auto is_found = Optional(HasSubstr("first pass at fault"));
  EXPECT_THAT(BisectInt8([](int level, size_t) { return level + 1; }).fault, is_found);
  EXPECT_THAT(BisectInt8([](int level, size_t i) { return level + (i % 16 == 0 ? 2 : 0); }).fault, is_found);
  EXPECT_THAT(BisectInt8([](int level, size_t) { return level + (level + 128) / 32; }).fault, is_found);
}

}  // namespace
}  // namespace preheat::cli
