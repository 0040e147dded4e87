// A graph's text (tests/support/parse_graph.h) in parts that are easy to write and to take away.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace preheat::random_graphs {

// In a dynamic input, exactly the axes with these sizes vary, and those with the same one vary together. The text alone
// thus says which calls a graph can take.
inline constexpr int64_t kVaryingSizes[] = {7, 11};
// An i64 input of rank 0, such as a loop's count, is from 0 to this.
inline constexpr int64_t kMaxCount = 3;

struct Named {
  std::string name;
  std::string type;
};

struct Sketch {
  struct State {
    Named parameter;
    std::string initial;  // The name of a constant, or empty for zeros.
    std::string result;
  };

  std::vector<std::string> constants;  // Each item is one statement.
  std::vector<Named> inputs;
  std::vector<State> states;
  // Each item is one statement. A region is a line that ends in "{", its statements, a yield, and a line that starts
  // with "}".
  std::vector<std::string> body;
  std::vector<Named> outputs;

  std::string Text() const;
};

// Joins the items with commas.
std::string Joined(const std::vector<std::string>& items);

}  // namespace preheat::random_graphs
