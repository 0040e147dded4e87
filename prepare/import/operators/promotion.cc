#include "prepare/import/operators/promotion.h"

#include "prepare/import/operators/complex.h"

namespace preheat {
namespace {

bool IsUnsigned(DType t) { return t == DType::kU8 || t == DType::kU16 || t == DType::kU32 || t == DType::kU64; }

// Ranks a dtype's category for promotion: bool, then integer, float and complex.
int KindOf(DType t) { return IsComplex(t) ? 4 : IsFloat(t) ? 3 : IsInteger(t) ? 2 : t == DType::kBool ? 1 : 0; }

// Combines the dtypes of a higher-priority and a lower-priority operand. `weak` matters only if its category is higher.
DType Outrank(DType strong, DType weak) {
  if (KindOf(weak) <= KindOf(strong)) return strong;
  return IsFloat(strong) ? ComplexType(strong) : weak;
}

}  // namespace

Operand Operand::Of(OpCall& call, size_t i) {
  const bool is_number = call.argument(i).kind == Argument::Kind::kNumber;
  return {is_number ? call.Number(i) : call.Tensor(i), is_number};
}

DType PromoteTypes(DType a, DType b) {
  if (a == b) return a;
  if (KindOf(a) < KindOf(b) || (KindOf(a) == KindOf(b) && ElementBytes(a) < ElementBytes(b))) std::swap(a, b);
  if (IsComplex(a)) return ComplexType(PromoteTypes(PartType(a), PartType(b)));
  if (KindOf(a) != KindOf(b)) return a;
  if (IsFloat(a)) return IsHalf(a) ? DType::kF32 : a;
  if (IsUnsigned(a) == IsUnsigned(b) || (!IsUnsigned(a) && ElementBytes(a) > ElementBytes(b))) return a;
  return ElementBytes(a) == 1 ? DType::kI16 : ElementBytes(a) == 2 ? DType::kI32 : DType::kI64;
}

DType CommonType(std::initializer_list<Operand> operands) {
  DType dimensioned = DType::kNone;
  DType rank_zero = DType::kNone;
  DType number = DType::kNone;
  for (const Operand& operand : operands) {
    DType& common = operand.is_number ? number : operand.value->type.rank == 0 ? rank_zero : dimensioned;
    common = PromoteTypes(common, operand.is_number && IsFloat(operand.dtype()) ? DType::kF32 : operand.dtype());
  }
  return Outrank(dimensioned, Outrank(rank_zero, number));
}

DType ResultType(OpCall& call) {
  return call.op().form == Operator::Form::kInPlace ? call.Tensor(0)->type.dtype : call.declared().dtype;
}

Value* Convert(Builder& b, Value* x, DType dtype) {
  const DType from = x->type.dtype;
  if (from == dtype) return x;
  if (IsComplex(from) && dtype == DType::kBool) return ComplexBinary(b, BinaryOp::kNotEqual, x, b.Integer(0, from));
  if (!Operand{x}.known() || from == DType::kU64) return Cast(b, x, dtype);
  return IsFloat(from) ? b.Real(x->estimate->real, dtype) : b.Integer(x->estimate->integer, dtype);
}

}  // namespace preheat
