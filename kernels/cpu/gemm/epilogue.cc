#include "kernels/cpu/gemm/epilogue.h"
#include "kernels/common/operands.h"

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/tasks.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/gemm/operands.h"

namespace preheat {
namespace {

// Adds columns [column, column + count) of the row that begins `offset` elements past `data`, which lies in `tensor`.
void AddRun(const Tensor& tensor, const void* data, int64_t offset, int64_t column, int64_t count, float* sums) {
  if (!tensor.present()) return;
  const int64_t stride = tensor.size(-1) > 1 ? tensor.stride(-1) : 0;
  InRuns(count, [&](int64_t first, int64_t length) {
    float run[kRunCapacity];
    const std::byte* from =
        static_cast<const std::byte*>(data) + (offset + (column + first) * stride) * ElementBytes(tensor.dtype);
    ConvertToF32(tensor.dtype, from, stride == 0 ? 1 : length, run);
    for (int64_t i = 0; i < length; ++i) sums[first + i] += run[i * stride];
  });
}

}  // namespace

int64_t Epilogue::ScratchBytes(const Call& call) {
  return RoundUp(std::min(kBlockCapacity, call.output().ElementCount()) * int64_t{sizeof(float)}, kAlignment);
}

Epilogue::Epilogue(const Call& call, const UnaryAttributes& activation)
    : out_(call.output()),
      bias_(call.input(gemm_input::kBias)),
      residual_(call.input(gemm_input::kResidual)),
      activation_(activation) {
  residual_.BroadcastTo(out_.shape());
  in_place_ = out_.dtype == DType::kF32 && !bias_.present() &&
              (!residual_.present() || residual_.stride(-1) == 1 || out_.size(-1) == 1);
  if (HasFormula(call)) formula_.emplace(call);
}

void Epilogue::Stage(const Rows& rows, int64_t column, int64_t columns, float* block, FloatOutput& to) const {
  to.data = block;
  to.stride = to.addend_stride = columns;
  if (!bias_.present() && !residual_.present()) return;
  to.addend = block;
  if (!bias_.present() && residual_.stride(-1) == 1) {
    for (int64_t row = 0; row < rows.count; ++row) {
      const std::byte* from = rows.residual + (row * rows.residual_stride + column) * ElementBytes(residual_.dtype);
      ConvertToF32(residual_.dtype, from, columns, block + row * columns);
    }
    return;
  }
  std::fill_n(block, rows.count * columns, 0.0F);
  for (int64_t row = 0; row < rows.count; ++row) {
    AddRun(bias_, bias_.data, rows.bias, column, columns, block + row * columns);
    AddRun(residual_, rows.residual, row * rows.residual_stride, column, columns, block + row * columns);
  }
}

void Epilogue::Unstage(const Rows& rows, int64_t column, int64_t columns, const FloatOutput& to) const {
  activation_.Finish(to, rows.count, columns);
  for (int64_t row = 0; row < rows.count; ++row) {
    ConvertFromF32(to.data + row * columns, columns, out_.dtype,
                   rows.out + (row * rows.out_stride + column) * ElementBytes(out_.dtype));
  }
}

}  // namespace preheat
