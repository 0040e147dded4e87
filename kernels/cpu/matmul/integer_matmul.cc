#include "kernels/cpu/matmul/integer_matmul.h"

#include "kernels/common/local_tensor.h"
#include "kernels/common/operands.h"
#include "kernels/common/shape_rules.h"
#include "kernels/cpu/axis/lines.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/matmul.h"

namespace preheat {
namespace {

Status InferIntegerMatMul(const Call& call, Results& results) {
  PREHEAT_TRY(InferAsReplaced(call, results));
  const bool is_plain = !call.input(gemm_input::kBias).present() && !call.input(gemm_input::kResidual).present() &&
                        call.attributes<MatMulAttributes>().activation.op == UnaryOp::kIdentity;
  if (call.input(0).dtype == DType::kI32 && is_plain) return Ok();
  return Failure(Code::kUnsupported, "it multiplies only i32, without an epilogue");
}

Status RunIntegerMatMul(const Call& call) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  const Tensor& out = call.output();
  const Tensor out_rows = RowsOf(out);
  const Tensor a_rows = RowsOf(a);
  const LocalTensor b_starts = LocalTensor(RowsOf(b)).Slice(b.rank - 2, 0, 1);
  const StridedWalk walk({&out_rows, &a_rows, &b_starts});
  const auto multiply_row = HostLoops<IntegerMatMulLoops>().multiply_row;
  ForEachGroup(call, walk, 1, a.size(-1) * out.size(-1) / 8, [&](const int64_t* offsets, int64_t, std::byte*) {
    multiply_row(a.as<uint32_t>() + offsets[1], b.as<uint32_t>() + offsets[2], b.stride(-2), a.size(-1), out.size(-1),
                 out.as<uint32_t>() + offsets[0]);
  });
  return Ok();
}

}  // namespace

constexpr Kernel kIntegerMatMul = Kernel("integer_matmul")
                                      .Replaces(kMatMul)
                                      .Attributes<MatMulAttributes>(PREHEAT_UNARY_FIELDS("activation"))
                                      .Inputs(2, 2)
                                      .Infer(InferIntegerMatMul)
                                      .Run(RunIntegerMatMul)
                                      .NeedsUnitAxis(LastAxisOfEach);

}  // namespace preheat
