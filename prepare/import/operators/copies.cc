// Copies and casts. Values are immutable and have no dim order, so a copy that keeps the dtype is its input.
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

void LowerConvert(OpCall& call) { call.Return(Convert(call.b, call.Tensor(0), ResultType(call))); }

// Lowers copy(destination, source) to the source, converted to the destination's dtype and broadcast to its shape.
void LowerCopyInto(OpCall& call) {
  Value* destination = call.Tensor(0);
  Value* source = Convert(call.b, Operand::Of(call, 1).value, destination->type.dtype);
  call.Return(Broadcast(call.b, source, ShapeOf(call.b, destination)));
}

constexpr Operator kOperators[] = {
    {"aten::_to_copy.out", LowerConvert},
    {"aten::alias_copy.out", LowerConvert},
    {"aten::clone.out", LowerConvert},
    {"aten::copy.out", LowerCopyInto},
    {"aten::copy_", LowerCopyInto, Operator::Form::kInPlace},
    {"aten::detach_copy.out", LowerConvert},
    {"aten::lift_fresh_copy.out", LowerConvert},
    {"dim_order_ops::_clone_dim_order.out", LowerConvert},
    {"dim_order_ops::_to_dim_order_copy.out", LowerConvert},
    {"et_copy::_d2h_copy.out", LowerConvert},
    {"et_copy::_h2d_copy.out", LowerConvert},
};

}  // namespace

OperatorTable CopyOperators() { return Selected<kOperators>(); }

}  // namespace preheat
