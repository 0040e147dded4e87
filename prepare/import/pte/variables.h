// Turns mutable cells into immutable values: what each cell holds at the point that lowering has reached.
#pragma once

#include <map>
#include <vector>

#include "prepare/graph/builder.h"

namespace preheat::pte {

class Variables {
 public:
  using Scope = std::map<int, Value*>;

  explicit Variables(Builder& builder) : b_(builder), frames_(1) {}

  // Null if the cell holds nothing on this path. Only a tensor that is read with Get can be set again inside a loop.
  Value* Get(int cell);
  Value* Peek(int cell) const;
  void Set(int cell, Value* value);
  bool InLoop() const;

  // Lowering goes on in the given region. A cell that a region changes is changed after it too, as a result of the cond
  // or a carry of the loop.
  void EnterBranch(Region& branch);
  Scope LeaveBranch();
  void FinishCond(Node& cond, const Scope& if_true, const Scope& if_false);

  // `loop` has no carries yet.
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
  std::vector<Frame> frames_;
};

// A type without its dim order, as the graph's values have.
TensorType LogicalType(const TensorType& type);

}  // namespace preheat::pte
