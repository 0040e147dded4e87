#include "kernels/portable/matmul.h"

#include <algorithm>

#include "kernels/common/local_tensor.h"
#include "kernels/common/operands.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"
#include "kernels/portable/gemm_tile.h"

namespace preheat {
namespace {

// Returns the offset of the operand's matrix that is broadcast to matrix `number` of the result's batch.
int64_t MatrixOffset(const Tensor& operand, const Tensor& result, int64_t number) {
  int64_t offset = 0;
  for (int axis = -3; axis >= -operand.rank; --axis) {
    if (operand.size(axis) != 1) offset += number % result.size(axis) * operand.stride(axis);
    number /= result.size(axis);
  }
  return offset;
}

template <typename Working>
void MultiplyTile(const Tensor& a, const Tensor& b, const PortableEpilogue& epilogue, int64_t matrix, int64_t first_row,
                  int64_t first_column) {
  const Tensor& result = epilogue.result;
  const int64_t rows = std::min(kPortableTile, result.size(-2) - first_row);
  const int64_t columns = std::min(kPortableTile, result.size(-1) - first_column);
  const auto first_row_of = [&](const Tensor& operand) {
    return MatrixOffset(operand, result, matrix) + first_row * operand.stride(-2);
  };
  const int64_t a_offset = first_row_of(a);
  const int64_t b_offset = MatrixOffset(b, result, matrix) + first_column * b.stride(-1);

  PortableGemmTile<Working> tile;
  for (int64_t k = 0; k < a.size(-1); k += kPortableTile) {
    const int64_t k_count = std::min(kPortableTile, a.size(-1) - k);
    tile.LoadRight(b, b_offset + k * b.stride(-2), k_count, b.stride(-2), columns, b.stride(-1));
    for (int64_t row = 0; row < rows; ++row) {
      tile.AddRow(row, a, a_offset + row * a.stride(-2) + k * a.stride(-1), k_count, a.stride(-1));
    }
    tile.sums.EndTerm();
  }
  tile.sums.Finish();
  const int64_t result_offset = first_row_of(result);
  const int64_t residual_offset = first_row_of(epilogue.residual);
  for (int64_t row = 0; row < rows; ++row) {
    epilogue.Store(tile.Row(row), first_column, columns, result_offset + row * result.stride(-2),
                   residual_offset + row * epilogue.residual.stride(-2));
  }
}

Status RunMatMul(const Call& call) {
  const Tensor& a = call.input(0);
  const Tensor& result = call.output();
  LocalTensor residual(call.input(gemm_input::kResidual));
  residual.BroadcastTo(result.shape());
  const PortableEpilogue epilogue{result, call.input(gemm_input::kBias), residual,
                                  call.attributes<MatMulAttributes>().activation};
  const auto multiply = WithWorkingType(result.dtype, [](auto zero) { return &MultiplyTile<decltype(zero)>; });

  const int64_t matrices = result.ElementCount() / (result.size(-2) * result.size(-1));
  const int64_t down = DivideRoundingUp(result.size(-2), kPortableTile);
  const int64_t across = DivideRoundingUp(result.size(-1), kPortableTile);
  ForEachRange(call, matrices * down * across, a.size(-1) * kPortableTile, [&](int64_t begin, int64_t end, std::byte*) {
    for (int64_t tile = begin; tile < end; ++tile) {
      multiply(a, call.input(1), epilogue, tile / across / down, tile / across % down * kPortableTile,
               tile % across * kPortableTile);
    }
  });
  return Ok();
}

}  // namespace

Status InferMatMul(const Call& call, Results& results) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  if (a.rank < 2 || b.rank < 2) return Invalid("matrices need rank 2 or more, not {} and {}", a.rank, b.rank);
  if (!call.Agree(a.size(-1), b.size(-2))) {
    return Invalid("a matrix of {} columns cannot be multiplied by one of {} rows", a.size(-1), b.size(-2));
  }
  TensorType& type = results.Add(a.dtype, a.shape().subspan(0, a.rank - 2));
  PREHEAT_TRY(BroadcastWith(call, b.shape().subspan(0, b.rank - 2), type));
  type.sizes[type.rank++] = a.size(-2);
  type.sizes[type.rank++] = b.size(-1);
  return CheckGemmOperands(call, call.attributes<MatMulAttributes>().activation, type);
}

constexpr Kernel kMatMul = Kernel("matmul")
                               .Attributes<MatMulAttributes>(PREHEAT_UNARY_FIELDS("activation"))
                               .Inputs(2, 2)
                               .Infer(InferMatMul)
                               .Run(RunMatMul);

}  // namespace preheat
