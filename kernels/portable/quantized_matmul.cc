#include "kernels/portable/quantized_matmul.h"

#include <algorithm>

#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/strided_walk.h"

namespace preheat {
namespace {

Status InferQuantizedMatMul(const Call& call, Results& results) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  const auto matmul = call.attributes<QuantizedMatMulAttributes>();
  if (a.dtype != DType::kI8 || b.dtype != DType::kI8 || a.rank < 2 || b.rank < 2 ||
      !call.Agree(a.size(-1), b.size(-1))) {
    return Invalid("the operands must be matrices of i8 whose rows are equally long");
  }
  if (!IsInt8(matmul.a_zero_point) || !IsInt8(matmul.b_zero_point)) return Invalid("a zero point is not an int8");
  PREHEAT_TRY(CheckMultiplier(matmul.multiplier));
  PREHEAT_TRY(CheckRequantization(matmul.result));
  TensorType& type = results.Add(DType::kI8, a.shape());
  type.sizes[type.rank - 1] = b.size(-2);
  return BroadcastWith(call, LocalTensor(RowsOf(b)).InsertAxis(b.rank - 2).shape(), type);
}

// Multiplies one row of a by all rows of b, four at a time. The zero point of b is applied to the row's sum.
void MultiplyRow(const QuantizedMatMulAttributes& matmul, const int8_t* a, const int8_t* b, size_t b_stride,
                 size_t length, size_t columns, int8_t* out) {
  const Requantizer requantize(matmul.result);
  const auto multiplier = static_cast<float>(matmul.multiplier);
  const auto zero_point = static_cast<int32_t>(matmul.a_zero_point);
  uint32_t start = 0;
  for (size_t k = 0; k < length; ++k) start -= static_cast<uint32_t>(a[k] - zero_point);
  start *= static_cast<uint32_t>(matmul.b_zero_point);
  for (size_t first = 0; first < columns; first += 4) {
    const auto row = [&](size_t i) { return b + std::min(first + i, columns - 1) * b_stride; };
    const int8_t* rows[] = {row(0), row(1), row(2), row(3)};
    uint32_t sums[] = {start, start, start, start};
    for (size_t k = 0; k < length; ++k) {
      const int32_t factor = a[k] - zero_point;
      sums[0] += static_cast<uint32_t>(factor * rows[0][k]);
      sums[1] += static_cast<uint32_t>(factor * rows[1][k]);
      sums[2] += static_cast<uint32_t>(factor * rows[2][k]);
      sums[3] += static_cast<uint32_t>(factor * rows[3][k]);
    }
    for (size_t i = 0; i < std::min<size_t>(4, columns - first); ++i) {
      out[first + i] = requantize(static_cast<float>(static_cast<int32_t>(sums[i])) * multiplier);
    }
  }
}

Status RunQuantizedMatMul(const Call& call) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  const Tensor& out = call.output();
  const auto matmul = call.attributes<QuantizedMatMulAttributes>();
  const Tensor out_rows = RowsOf(out);
  const Tensor a_rows = RowsOf(a);
  const LocalTensor b_starts = LocalTensor(RowsOf(b)).Slice(b.rank - 2, 0, 1);
  const StridedWalk walk({&out_rows, &a_rows, &b_starts});
  walk.ForEachElement(0, walk.element_count(), [&](const int64_t* at) {
    MultiplyRow(matmul, a.as<int8_t>() + at[1], b.as<int8_t>() + at[2], static_cast<size_t>(b.stride(-2)),
                static_cast<size_t>(a.size(-1)), static_cast<size_t>(out.size(-1)), out.as<int8_t>() + at[0]);
  });
  return Ok();
}

}  // namespace

constexpr Kernel kQuantizedMatMul =
    Kernel("quantized_matmul")
        .Attributes<QuantizedMatMulAttributes>("a_zero_point b_zero_point multiplier:f " PREHEAT_REQUANTIZATION_FIELDS)
        .Inputs(2)
        .Infer(InferQuantizedMatMul)
        .NeedsUnitAxis(LastAxisOfEach)
        .Run(RunQuantizedMatMul);

}  // namespace preheat
