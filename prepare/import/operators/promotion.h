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

// torch.promote_types.
DType PromoteTypes(DType a, DType b);
// torch.result_type: a rank-0 tensor widens only a lower kind of dtype, and a number widens it only to the default one.
DType CommonType(std::initializer_list<Operand> operands);
// The dtype that the operator must give.
DType ResultType(OpCall& call);
// The dtype for a formula of several steps, which must round only at its end.
constexpr DType Widened(DType dtype) { return IsHalf(dtype) ? DType::kF32 : dtype; }

// Like Cast, but a known scalar becomes a literal, and a complex value can become bool.
Value* Convert(Builder& b, Value* x, DType dtype);

}  // namespace preheat
