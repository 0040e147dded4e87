// PyTorch's type promotion, for the lowerings that mix tensors and Python numbers.
#pragma once

#include <initializer_list>

#include "prepare/import/operators/op_call.h"

namespace preheat {

// An argument that may be a tensor or a number.
struct Operand {
  static Operand Of(OpCall& call, size_t i);

  DType dtype() const { return value->type.dtype; }
  bool known() const { return value->estimate && value->estimate->exact; }
  bool Is(double number) const { return known() && value->estimate->real == number; }

  Value* value;
  bool is_number = false;
};

// Implements torch.promote_types.
DType PromoteTypes(DType a, DType b);
// Implements torch.result_type. A tensor of rank 0 promotes the result only if its category is higher than that of the
// other tensors, and a number promotes it only to its category's default dtype.
DType CommonType(std::initializer_list<Operand> operands);
// Returns the dtype that the operator's result must have.
DType ResultType(OpCall& call);
// Returns the dtype in which a formula of several steps is computed so that it rounds only once: f32 for the half
// types, like PyTorch's opmath type.
constexpr DType OpMathType(DType dtype) { return IsHalf(dtype) ? DType::kF32 : dtype; }

// Works like Cast, except that a constant scalar becomes a literal and that a complex value can be converted to bool.
Value* Convert(Builder& b, Value* x, DType dtype);

}  // namespace preheat
