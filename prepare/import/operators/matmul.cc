// Lowers matrix and vector multiplications.
#include "kernels/portable/matmul.h"

#include "prepare/import/operators/layers.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

// Whether the addend has one number for each column and is the same for all rows, so that it can be a matmul's bias.
bool IsRowBias(const TensorType& addend, const TensorType& right) {
  return addend.is_static() && addend.rank >= 1 && addend.rank <= right.rank && addend.size(-1) == right.size(-1) &&
         addend.ElementCount() == addend.size(-1);
}

// Computes torch.matmul(left, right) + addend on real operands. The addend is null or broadcasts to the result.
Value* RealMatMulAdd(Builder& b, Value* left, Value* right, Value* addend) {
  if (right->type.rank == 1) {
    if (addend != nullptr) addend = Unsqueeze(b, addend, -1);
    return Select(b, RealMatMulAdd(b, left, Unsqueeze(b, right, 1), addend), -1, 0);
  }
  if (left->type.rank == 1) return Select(b, RealMatMulAdd(b, Unsqueeze(b, left, 0), right, addend), -2, 0);
  if (addend != nullptr && IsRowBias(addend->type, right->type)) {
    return b.Add(kMatMul, {left, right, Reshape(b, addend, {addend->type.size(-1)})}, MatMulAttributes{});
  }
  return b.Add(kMatMul, {left, right, nullptr, addend}, MatMulAttributes{});
}

Value* MatMulAdd(Builder& b, Value* left, Value* right, Value* addend = nullptr) {
  return MultiplyAddParts(b, left, right, addend,
                          [&](Value* x, Value* y, Value* z) { return RealMatMulAdd(b, x, y, z); });
}

// The arguments are (left, right). They are multiplied in the result's declared dtype.
void LowerMatMul(OpCall& call) {
  const DType dtype = call.declared().dtype;
  Value* left = Cast(call.b, call.Tensor(0), dtype);
  call.Return(MatMulAdd(call.b, left, Cast(call.b, call.Tensor(1), dtype)));
}

// The arguments are (addend, left, right, beta, alpha), and the result is beta * addend + alpha * (left @ right). If
// beta is 0 the addend is ignored, even if it holds NaN.
void LowerAddMatMul(OpCall& call) {
  Builder& b = call.b;
  const Operand beta = Operand::Of(call, 3);
  const Operand alpha = Operand::Of(call, 4);
  Value* addend = beta.Is(0) ? nullptr : call.Tensor(0);
  if (alpha.Is(1) && (addend == nullptr || beta.Is(1))) {
    return call.Return(MatMulAdd(b, call.Tensor(1), call.Tensor(2), addend));
  }
  const DType dtype = call.declared().dtype;
  const auto widen = [&](Value* x) { return Convert(b, x, OpMathType(dtype)); };
  const auto scale = [&](Value* x, const Operand& factor) {
    return factor.Is(1) ? x : ComplexBinary(b, BinaryOp::kMultiply, x, widen(factor.value));
  };
  Value* left = widen(call.Tensor(1));
  Value* sum = scale(MatMulAdd(b, left, widen(call.Tensor(2))), alpha);
  if (addend != nullptr) sum = ComplexBinary(b, BinaryOp::kAdd, sum, scale(widen(addend), beta));
  call.Return(Cast(b, sum, dtype));
}

// The arguments are (input, weight, bias?).
void LowerLinear(OpCall& call) {
  Value* weight = Transpose(call.b, TensorOfRank(call, 1, 1, 2), 0, -1);
  call.Return(MatMulAdd(call.b, call.Tensor(0), weight, call.OptionalTensor(2)));
}

// clang-format off
constexpr Operator kOperators[] = {
    {"aten::_int_mm.out", LowerMatMul},
    {"aten::addmm.out", LowerAddMatMul},
    {"aten::addmv.out", LowerAddMatMul},
    {"aten::baddbmm.out", LowerAddMatMul},
    {"aten::bmm.dtype_out", LowerMatMul},
    {"aten::bmm.out", LowerMatMul},
    {"aten::dot.out", LowerMatMul},
    {"aten::linear.out", LowerLinear},
    {"aten::matmul.out", LowerMatMul},
    {"aten::mm.dtype_out", LowerMatMul},
    {"aten::mm.out", LowerMatMul},
    {"aten::mv.out", LowerMatMul},
};
// clang-format on

}  // namespace

OperatorTable MatMulOperators() { return Selected<kOperators>(); }

}  // namespace preheat
