#include "kernels/xnnpack/delivery.h"

#include <algorithm>

#include "kernels/elements.h"
#include "kernels/portable/tasks.h"
#include "kernels/xnnpack/activation.h"

namespace preheat {
namespace {

Tensor Moved(Tensor tensor, std::byte* data) {
  tensor.data = data;
  return tensor;
}

void AddRun(const Tensor& from, int64_t offset, int64_t column, int64_t count, float* sums) {
  if (!from.present()) return;
  InRuns(count, [&](int64_t first, int64_t length) {
    float run[kRunCapacity];
    LoadRun(from, offset + (column + first) * from.stride(-1), from.stride(-1), length, run);
    for (int64_t i = 0; i < length; ++i) sums[first + i] += run[i];
  });
}

}  // namespace

LocalTensor Widened(const Tensor& tensor, std::byte* scratch) {
  if (tensor.dtype == DType::kF32) return LocalTensor(tensor);
  const LocalTensor wide(TensorType::Of(DType::kF32, tensor.shape()), scratch);
  CopyElements(tensor, wide);
  return wide;
}

int64_t WidenedBytes(const Tensor& tensor) {
  return tensor.dtype == DType::kF32 ? 0 : SaturatingMultiply(tensor.ElementCount(), sizeof(float));
}

int LastAxisOfEach(const Call& call, size_t operand) {
  const int rank = operand < call.inputs.size() ? call.inputs[operand].rank : call.output().rank;
  return rank > 0 ? rank - 1 : kAnyAxis;
}

int64_t Delivery::ScratchBytes(const Call& call) {
  return RoundUp(std::min(kBlockCapacity, call.output().ElementCount()) * int64_t{sizeof(float)}, kAlignment);
}

Delivery::Delivery(const Call& call, const UnaryAttributes& activation)
    : out_(call.output()), bias_(call.input(2)), residual_(call.input(3)), activation_(activation) {
  residual_.BroadcastTo(out_.shape());
  if (activation.op == UnaryOp::kClamp && activation.alpha <= activation.beta) {
    bounds_.low = static_cast<float>(activation.alpha);
    bounds_.high = static_cast<float>(activation.beta);
    activation_ = {};
  }
  in_place_ = out_.dtype == DType::kF32 && !bias_.present() &&
              (!residual_.present() || residual_.stride(-1) == 1 || out_.size(-1) == 1);
}

void Delivery::Stage(const Rows& rows, int64_t column, int64_t columns, float* block, Destination& to) const {
  to.out = block;
  to.out_stride = to.addend_stride = columns;
  if (!bias_.present() && !residual_.present()) return;
  to.addend = block;
  std::fill_n(block, rows.count * columns, 0.0F);
  for (int64_t row = 0; row < rows.count; ++row) {
    AddRun(bias_, rows.bias, column, columns, block + row * columns);
    AddRun(Moved(residual_, rows.residual), row * rows.residual_stride, column, columns, block + row * columns);
  }
}

void Delivery::Finish(const Rows& rows, int64_t column, int64_t columns, const Destination& to) const {
  if (activation_.op != UnaryOp::kIdentity) {
    const int64_t together = to.out_stride == columns ? rows.count : 1;
    for (int64_t row = 0; row < rows.count; row += together) {
      ApplyActivation(activation_, to.out + row * to.out_stride, together * columns);
    }
  }
  if (in_place_) return;
  for (int64_t row = 0; row < rows.count; ++row) {
    StoreRun(to.out + row * columns, columns, Moved(out_, rows.out), row * rows.out_stride + column, 1);
  }
}

}  // namespace preheat
