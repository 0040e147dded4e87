// Calls the lowerings that all importers share. They expect a .pte's declarations of their results, which are made
// here.
#include <algorithm>

#include "kernels/portable/complex.h"
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/promotion.h"

namespace preheat::eager {
namespace {

DType AsFloat(DType dtype) { return IsFloat(PartType(dtype)) ? dtype : DType::kF32; }

DType Promoted(CompositeCall& call) {
  if (call[0].kind != Datum::Kind::kList) {
    const Operand first = Operand::Of(call, 0);
    return call.IsNone(1) ? CommonType({first}) : CommonType({first, Operand::Of(call, 1)});
  }
  DType common = DType::kBool;
  for (const Datum& item : call[0].items) common = PromoteTypes(common, call.TensorIn(item)->type.dtype);
  return common;
}

DType ResultDType(CompositeCall& call, DTypeRule dtype_rule, size_t result) {
  const int chosen = call.signature().Find("dtype");
  if (chosen >= 0 && !call.IsNone(chosen)) return call.ScalarType(chosen);
  const DType same = call[0].value != nullptr ? CommonType({Operand::Of(call, 0)}) : DType::kF32;
  switch (dtype_rule) {
    case DTypeRule::kSame:
      return same;
    case DTypeRule::kFloat:
      return AsFloat(same);
    case DTypeRule::kReal:
      return PartType(same);
    case DTypeRule::kComplex:
      return ComplexType(PartType(AsFloat(same)));
    case DTypeRule::kTotal:
      return IsFloat(PartType(same)) ? same : DType::kI64;
    case DTypeRule::kPromoted:
      return Promoted(call);
    case DTypeRule::kPromotedFloat:
      return AsFloat(Promoted(call));
    case DTypeRule::kBool:
      return DType::kBool;
    case DTypeRule::kIndex:
      return DType::kI64;
    case DTypeRule::kSameAndIndex:
      return result == 0 ? same : DType::kI64;
    case DTypeRule::kDefault:
      break;
  }
  return DType::kF32;
}

// Makes up the declared type of a result. Its sizes only bound those that depend on data, and the input's sizes are the
// best guess. It is never empty, because that would mark the result as unwanted.
TensorType Declared(const Datum& input, DType dtype) {
  const int64_t one[] = {1};
  TensorType type = TensorType::Of(dtype, input.kind == Datum::Kind::kTensor ? input.value->type.shape() : one);
  for (int axis = 0; axis < type.rank; ++axis) type.sizes[axis] = std::max<int64_t>(type.sizes[axis], 1);
  type.dynamism = Dynamism::kBounded;
  return type;
}

}  // namespace

std::string Shared::FullName(const Signature& caller) const {
  if (name[0] == '*') return caller.name.substr(0, caller.name.find('.')) + (name + 1);
  return std::string_view(name).find("::") != std::string_view::npos ? name : Format("aten::{}", name);
}

Datum InvokeShared(CompositeCall& call, const Shared& shared) {
  const std::string name = shared.FullName(call.signature());
  const Operator* op = FindOperator(name);
  if (op == nullptr) return call.Fail(Unsupported("there is no lowering of {}", name));
  call.b.graph().lowerings.insert(op->name);
  const size_t count = call.signature().result_count;
  std::vector<TensorType> declared;
  for (size_t i = 0; i < (shared.dtype_rule == DTypeRule::kSameAndIndex ? 2 : count); ++i) {
    declared.push_back(Declared(call[0], ResultDType(call, shared.dtype_rule, i)));
  }
  std::vector<Argument> arguments;
  for (size_t i = 0; i < call.argument_count(); ++i) arguments.push_back(call.argument(i));
  OpCall inner(call.b, *op, std::move(arguments), std::move(declared));
  if (call.b.ok()) op->lower(inner);
  if (!call.b.ok() || inner.results().size() < count) return call.Fail(BadModel("{} gives too few results", name));
  Data results;
  for (size_t i = 0; i < count; ++i) {
    results.push_back(inner.results()[i] != nullptr ? Datum::Tensor(inner.results()[i]) : Datum());
  }
  return count == 1 ? results[0] : Datum::List(std::move(results));
}

}  // namespace preheat::eager
