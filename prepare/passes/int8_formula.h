#pragma once

#include <map>
#include <vector>

#include "prepare/graph/builder.h"

namespace preheat {

// Matches elementwise arithmetic on one dequantized int8 tensor and constant scalars, which a lookup table can replace.
class Int8Formula {
 public:
  Int8Formula(Graph& graph, const Value* result);

  bool is_valid() const { return is_valid_; }
  Value* x() const { return x_; }

  // Adds nodes that apply the formula to all 256 int8 values, in the order of their unsigned bytes.
  Value* Tabulate(Builder& b) const;

 private:
  bool Visit(const Value* value);

  Graph& graph_;
  Value* x_ = nullptr;
  std::vector<const Node*> nodes_;  // The formula's nodes, in topological order.
  std::map<const Value*, Value*> scalars_;
  int budget_ = 12;  // How many more nodes the formula may have.
  bool is_valid_ = false;
};

}  // namespace preheat
