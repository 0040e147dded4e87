// Finds out which values depend on no input, so that code may branch on them or take sizes from them.
#pragma once

#include <unordered_map>

#include "prepare/import/eager/heap.h"

namespace preheat::eager {

class KnownValues {
 public:
  KnownValues(Graph& graph, Heap& heap) : graph_(graph), heap_(heap) {}

  // Returns a constant that equals `value`, or null if it depends on an input. A small constant is evaluated at once
  // unless that would be costly.
  Value* Constant(Value* value);

 private:
  struct Known {
    Value* constant = nullptr;
    int64_t cost = 0;  // The number of elements that evaluating the constant would touch.
  };

  const Known* Find(Value* value);
  void Fold(const Node& node);

  Graph& graph_;
  Heap& heap_;
  std::unordered_map<const Value*, Known> known_;
};

}  // namespace preheat::eager
