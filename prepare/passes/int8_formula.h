#pragma once

#include <map>
#include <vector>

#include "prepare/graph/builder.h"

namespace preheat {

// Elementwise arithmetic on one dequantized tensor and constant scalars, which has only 256 results.
class Int8Formula {
 public:
  Int8Formula(Graph& graph, const Value* result);

  bool is_valid() const { return is_valid_; }
  Value* x() const { return x_; }

  // Adds the nodes that apply it to every int8, in the order of their bytes.
  Value* Tabulate(Builder& b) const;

 private:
  bool Visit(const Value* value);

  Graph& graph_;
  Value* x_ = nullptr;
  std::vector<const Node*> nodes_;  // Each after those that it reads.
  std::map<const Value*, Value*> scalars_;
  int budget_ = 12;  // Of nodes.
  bool is_valid_ = false;
};

}  // namespace preheat
