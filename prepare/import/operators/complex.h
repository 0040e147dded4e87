// Lowers complex arithmetic to real arithmetic on the real and imaginary parts.
#pragma once

#include "kernels/portable/complex.h"
#include "prepare/graph/ops.h"

namespace preheat {

struct Parts {
  // Splits a complex value into its parts. For a real value, `imaginary` is null.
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

// ComplexUnary and ComplexBinary work like Unary and Binary, but also accept complex operands.
Value* ComplexUnary(Builder& b, UnaryOp op, Value* x);
Value* ComplexBinary(Builder& b, BinaryOp op, Value* x, Value* y);

}  // namespace preheat
