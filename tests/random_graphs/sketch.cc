#include "tests/random_graphs/sketch.h"

#include "support/error.h"

namespace preheat::random_graphs {

std::string Joined(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : ", ") + item;
  return text;
}

std::string Sketch::Text() const {
  std::string text;
  std::vector<std::string> parameters;
  std::vector<std::string> types;
  std::vector<std::string> results;
  for (const std::string& constant : constants) text += constant + "\n";
  for (const Named& input : inputs) parameters.push_back(input.name + ": " + input.type);
  for (const Named& output : outputs) {
    types.push_back(output.type);
    results.push_back(output.name);
  }
  for (const State& state : states) {
    const std::string name = "@" + state.parameter.name.substr(1);
    text += Format("{}: {} = state({}) ''\n", name, state.parameter.type, state.initial);
    parameters.push_back(state.parameter.name + ": " + name);
    results.push_back(state.result);
  }
  text += Format("method({}) -> ({}) {\n", Joined(parameters), Joined(types));
  size_t depth = 1;
  for (const std::string& line : body) {
    if (line.front() == '}') --depth;
    text += std::string(2 * depth, ' ') + line + "\n";
    if (line.back() == '{') ++depth;
  }
  return text + Format("  yield({})\n}\n", Joined(results));
}

}  // namespace preheat::random_graphs
