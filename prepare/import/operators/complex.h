// Complex arithmetic, as real arithmetic on the parts.
#pragma once

#include "kernels/portable/complex.h"
#include "prepare/graph/ops.h"

namespace preheat {

struct Parts {
  // Of a complex value, or of a real one, whose imaginary part is null.
  static Parts Of(Builder& b, Value* x);
  Value* Join(Builder& b) const { return imaginary != nullptr ? b.Add(kComplex, {real, imaginary}) : real; }

  Value* real;
  Value* imaginary;
};

// Applies a linear function of real values to a value that may be complex.
template <typename Function>
Value* MapParts(Builder& b, Value* x, const Function& function) {
  const Parts parts = Parts::Of(b, x);
  return Parts{function(parts.real), parts.imaginary != nullptr ? function(parts.imaginary) : nullptr}.Join(b);
}

// Unary and Binary, for operands that may also be complex.
Value* ComplexUnary(Builder& b, UnaryOp op, Value* x);
Value* ComplexBinary(Builder& b, BinaryOp op, Value* x, Value* y);

}  // namespace preheat
