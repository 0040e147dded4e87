#include "cli/bisect.h"

#include <map>
#include <stdexcept>

#include "cli/text.h"

namespace preheat::cli {
namespace {

// Describes the first node whose tensor differs. A node in a loop is compared iteration by iteration.
std::optional<std::string> FirstNodeDifference(const Trace& plain, const Trace& other) {
  std::map<int32_t, std::vector<const Value*>> expected;
  for (const NodeOutput& output : plain.nodes) expected[output.id].push_back(&output.value);
  std::map<int32_t, size_t> seen;
  for (const NodeOutput& output : other.nodes) {
    if (output.id < 0) continue;
    const size_t iteration = seen[output.id]++;
    if (iteration >= expected[output.id].size()) continue;
    if (const auto difference = Difference(*expected[output.id][iteration], output.value, plain.precision)) {
      return output.node + ": " + *difference;
    }
  }
  return std::nullopt;
}

// How the Plan without some passes compares with the plain one.
struct Comparison {
  enum class Result : uint8_t { kAgrees, kAmplifiesRounding, kDiffers, kFails };

  bool is_fault() const { return result == Result::kDiffers || result == Result::kFails; }

  Result result = Result::kAgrees;
  std::string text = {};
  std::optional<std::string> first_node = {};
};

Comparison CompareWithout(const std::vector<std::string>& disabled, const Trace& plain, const Tracer& tracer) {
  using Result = Comparison::Result;
  try {
    const auto difference = Difference(plain.outputs, tracer(disabled, {}).outputs, plain.precision);
    if (!difference) return {};
    const Trace optimized = tracer(disabled, {/*keep_nodes=*/true});
    const Trace guided = tracer({"all"}, {/*keep_nodes=*/true, &optimized});
    if (!Difference(guided.outputs, optimized.outputs, plain.precision))
      return {Result::kAmplifiesRounding, *difference};
    return {Result::kDiffers, *difference, FirstNodeDifference(guided, optimized)};
  } catch (const std::runtime_error& error) {
    return {Result::kFails, error.what()};
  }
}

}  // namespace

Verdict BisectPasses(const Trace& plain, const std::vector<std::string>& passes, const Tracer& tracer) {
  using Result = Comparison::Result;
  const Comparison full = CompareWithout({}, plain, tracer);
  if (full.result == Result::kAgrees) return {};
  if (full.result == Result::kAmplifiesRounding) return {std::nullopt, full.text};
  for (auto pass = passes.begin(); pass != passes.end(); ++pass) {
    const Comparison part = CompareWithout({pass + 1, passes.end()}, plain, tracer);
    if (!part.is_fault()) continue;
    std::string text = full.text + "\nfirst pass at fault: " + *pass;
    if (part.result == Result::kDiffers) {
      text +=
          part.first_node ? "\nfirst node that differs: " + *part.first_node : "\nno node that both Plans have differs";
    } else if (part.text != full.text) {
      text += ": " + part.text;
    }
    return {text, std::nullopt};
  }
  return {full.text + "\nno pass is at fault: the result changes from one call to the next", std::nullopt};
}

}  // namespace preheat::cli
