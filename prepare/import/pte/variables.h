// Converts mutable cells to SSA form, by tracking the value that each cell holds at the current point of lowering.
#pragma once

#include <map>
#include <vector>

#include "prepare/graph/builder.h"

namespace preheat::pte {

class Variables {
 public:
  using Scope = std::map<int, Value*>;

  explicit Variables(Builder& builder) : b_(builder) {}

  // Get and Peek return a cell's current value, or null if it has none on this path. Get also makes the cell a carry of
  // each enclosing loop, which is required before it is set there.
  Value* Get(int cell);
  Value* Peek(int cell) const;
  void Set(int cell, Value* value);
  bool InLoop() const;

  // EnterBranch continues lowering in `branch`. A cell that either branch changes becomes a result of the cond in
  // FinishCond.
  void EnterBranch(Region& branch);
  Scope LeaveBranch();
  void FinishCond(Node& cond, const Scope& if_true, const Scope& if_false);

  // Continues lowering in the body of `loop`, which must have no carries yet. A cell that the body changes becomes a
  // carry.
  void EnterLoop(Node& loop);
  // Makes a cell that is new to the innermost loop one of its carries, and gives what it holds as an iteration begins.
  Value* AddCarry(int cell, Value* initial, const TensorType& type);
  void FinishLoop();

 private:
  struct Carried {
    int cell;
    Value* initial;
    Value* parameter;
    bool is_new;
  };
  struct Frame {
    Scope values;
    Node* loop = nullptr;
    std::vector<Carried> carried;
  };

  Value* Carry(Frame& frame, Carried carried, const TensorType& type);

  Builder& b_;
  std::vector<Value*> outermost_;  // What each cell holds outside all branches and loops, or null.
  std::vector<Frame> frames_;      // The open branches and loops.
};

// Returns the type with a row-major dim order, which is how the graph's values are typed.
TensorType LogicalType(const TensorType& type);

}  // namespace preheat::pte
