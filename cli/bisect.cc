#include "cli/bisect.h"

#include <map>
#include <stdexcept>

#include "cli/text.h"

namespace preheat::cli {
namespace {

// A node in a loop gives its tensor once in each iteration, so the nth of an id is compared with the nth.
std::optional<std::string> FirstNodeDifference(const Trace& plain, const Trace& other) {
  std::map<int32_t, std::vector<const Value*>> expected;
  for (const NodeOutput& output : plain.nodes) expected[output.id].push_back(&output.value);
  std::map<int32_t, size_t> seen;
  for (const NodeOutput& output : other.nodes) {
    const size_t iteration = seen[output.id]++;
    if (iteration >= expected[output.id].size()) continue;
    if (const auto difference = Difference(*expected[output.id][iteration], output.value, plain.precision)) {
      return output.node + ": " + *difference;
    }
  }
  return std::nullopt;
}

struct Fault {
  std::string text;
  bool ran = false;
};

std::optional<Fault> FaultWithout(const std::vector<std::string>& disabled, const Trace& plain, const Tracer& tracer) {
  try {
    const auto difference = Difference(plain.outputs, tracer(disabled, false).outputs, plain.precision);
    return difference ? std::optional(Fault{*difference, true}) : std::nullopt;
  } catch (const std::runtime_error& error) {
    return Fault{error.what(), false};
  }
}

}  // namespace

std::optional<std::string> BisectPasses(const Trace& plain, const std::vector<std::string>& passes,
                                        const Tracer& tracer) {
  const std::optional<Fault> full = FaultWithout({}, plain, tracer);
  if (!full) return std::nullopt;
  for (auto pass = passes.begin(); pass != passes.end(); ++pass) {
    const std::vector<std::string> later(pass + 1, passes.end());
    const std::optional<Fault> fault = FaultWithout(later, plain, tracer);
    if (!fault) continue;
    std::string text = full->text + "\nfirst pass at fault: " + *pass;
    if (!fault->ran) return fault->text == full->text ? text : text + ": " + fault->text;
    const auto node = FirstNodeDifference(tracer({"all"}, true), tracer(later, true));
    return text + (node ? "\nfirst node that differs: " + *node : "\nno node that both Plans have differs");
  }
  return full->text + "\nno pass is at fault: the result changes from one call to the next";
}

}  // namespace preheat::cli
