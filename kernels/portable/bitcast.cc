#include "kernels/portable/bitcast.h"

#include "kernels/common/elements.h"
#include "kernels/common/local_tensor.h"

namespace preheat {
namespace {

bool KeepsShape(const Call& call) {
  return ElementBytes(call.input(0).dtype) == ElementBytes(call.attributes<CastAttributes>().dtype);
}

Status InferBitcast(const Call& call, Results& results) {
  const Tensor& x = call.input(0);
  const DType dtype = call.attributes<CastAttributes>().dtype;
  TensorType& type = results.Add(dtype, x.shape());
  if (!IsValid(dtype) || KeepsShape(call)) return Ok();
  if (x.rank == 0) return Invalid("a tensor of rank 0 must keep the size of its element");
  const int64_t row_bytes = SaturatingMultiply(x.size(-1), ElementBytes(x.dtype));
  type.sizes[x.rank - 1] = row_bytes / ElementBytes(dtype);
  if (call.Agree(row_bytes % ElementBytes(dtype), 0)) return Ok();
  return Invalid("rows of {} bytes do not divide into elements of {}", row_bytes, ElementBytes(dtype));
}

int AxisOfBytes(const Call& call, size_t /*operand*/) { return KeepsShape(call) ? kAnyAxis : call.input(0).rank - 1; }

// Shows a tensor's bytes as elements of a dtype that is no wider than its own.
LocalTensor InPieces(const Tensor& tensor, DType dtype) {
  const int64_t pieces = ElementBytes(tensor.dtype) / ElementBytes(dtype);
  LocalTensor result(tensor);
  result.dtype = dtype;
  if (pieces == 1) return result;
  for (int axis = 0; axis < result.rank; ++axis) result.own_strides[axis] *= result.sizes[axis] > 1 ? pieces : 0;
  result.own_sizes[result.rank - 1] *= pieces;
  result.own_strides[result.rank - 1] = 1;
  return result;
}

Status RunBitcast(const Call& call) {
  const Tensor& x = call.input(0);
  const Tensor& out = call.output();
  const DType narrower = ElementBytes(x.dtype) < ElementBytes(out.dtype) ? x.dtype : out.dtype;
  CopyElements(InPieces(x, narrower), InPieces(out, narrower));
  return Ok();
}

}  // namespace

constexpr Kernel kBitcast = Kernel("bitcast")
                                .Attributes<CastAttributes>("dtype:t")
                                .Inputs(1)
                                .Infer(InferBitcast)
                                .NeedsUnitAxis(AxisOfBytes)
                                .Run(RunBitcast)
                                .KeepsDimOrder();

}  // namespace preheat
