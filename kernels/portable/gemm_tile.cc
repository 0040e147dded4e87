#include "kernels/portable/gemm_tile.h"

#include "kernels/common/operands.h"
#include "kernels/common/shape_rules.h"

namespace preheat {

Status CheckGemmOperands(const Call& call, const UnaryAttributes& activation, const TensorType& result) {
  if (!IsReal(result.dtype)) return Invalid("the operands must be real");
  for (const Tensor& input : call.inputs) {
    if (input.present() && input.dtype != result.dtype) return Invalid("the operands must have one dtype");
  }
  const Tensor& bias = call.input(gemm_input::kBias);
  if (bias.present() && (bias.rank != 1 || !call.Agree(bias.sizes[0], result.size(-1)))) {
    return Invalid("the bias must be a vector of {} elements", result.size(-1));
  }
  PREHEAT_TRY(CheckBroadcastsTo(call, gemm_input::kResidual, result.dtype, result.shape()));
  if (activation.op == UnaryOp::kIdentity) return Ok();
  return IsFloat(result.dtype) ? CheckUnary(activation, result.dtype) : Invalid("only floats can have an activation");
}

}  // namespace preheat
