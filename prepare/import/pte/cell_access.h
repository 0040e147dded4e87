// Reads and writes a method's cells as graph values, seeing through their aliases. Failures go to the builder.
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

  // A tensor or a number.
  Value* Read(int index);
  Argument ReadArgument(int index);

  // Gives a cell an instruction's result.
  void Define(int index, Value* value);
  // The same, and merges the declared type into a tensor's.
  void DefineAsDeclared(int index, Value* value);
  // For an alias that is an instruction's result, and takes its shape from that.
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

// `x` with the shape that `like` has while running.
Value* ReshapeLike(Builder& b, Value* x, Value* like);
// `x` with the sizes of a static type.
Value* ReshapeTo(Builder& b, Value* x, const TensorType& type);

}  // namespace preheat::pte
