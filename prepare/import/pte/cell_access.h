// Reads and writes a method's cells as graph values, resolving aliases. Errors are recorded in the builder.
#pragma once

#include <vector>

#include "prepare/import/pte/aliases.h"
#include "prepare/import/pte/variables.h"

namespace preheat::pte {

class CellAccess {
 public:
  CellAccess(Builder& builder, const MethodCode& code, const Aliases& aliases, const StoredData& data)
      : variables(builder),
        b_(builder),
        cells_(code.cells),
        owners_(aliases.owners),
        data_(data),
        constants_(cells_.size()),
        updated_(cells_.size()) {}

  Variables variables;

  // Returns the current value of a cell that is a tensor or a number.
  Value* Read(int index);
  Argument ReadArgument(int index);

  // Stores an instruction's result in a cell.
  void Define(int index, Value* value);
  // Stores an instruction's result in a cell, and merges a tensor cell's declared type into the result's type.
  void DefineAsDeclared(int index, Value* value);
  // Stores a view that an instruction produced. The cell takes its shape from `view`, and its elements from its owner.
  void DefineView(int index, Value* view);
  // Replaces the contents of a tensor, and so those of all its aliases.
  void Update(int index, Value* contents);

 private:
  Value* ReadNumber(int index);
  Value* ReadOwner(int index);
  Value* Constant(int index);
  Value* Declared(Value* value, const TensorType& type);
  Value* Unwritten(int index);

  Builder& b_;
  const Cells& cells_;
  const Indices& owners_;
  const StoredData& data_;
  Values constants_;
  std::vector<bool> updated_;
};

// Reshapes `x` to the run-time shape of `like`.
Value* ReshapeLike(Builder& b, Value* x, Value* like);
// Reshapes `x` to the sizes of a static type.
Value* ReshapeTo(Builder& b, Value* x, const TensorType& type);

}  // namespace preheat::pte
