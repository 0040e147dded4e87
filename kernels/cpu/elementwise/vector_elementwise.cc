#include "kernels/cpu/elementwise/vector_elementwise.h"

#include "kernels/cpu/elementwise/activation.h"
#include "kernels/cpu/elementwise/blocked_copy.h"
#include "kernels/cpu/elementwise/blocks.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/portable/binary.h"
#include "kernels/portable/copy.h"

namespace preheat {
namespace {

using Block = Blocks::Block;

// Gives the microkernels each block as rows of floats. Operands that are not stored that way pass through buffers.
class Operands {
 public:
  // Inputs may have a stride of 0 along the columns only if `may_repeat`.
  Operands(const Call& call, bool may_repeat)
      : call_(call),
        may_repeat_(may_repeat),
        count_(1 + static_cast<int>(call.inputs.size())),
        walk_(count_ == 2 ? StridedWalk({&At(0), &At(1)}) : StridedWalk({&At(0), &At(1), &At(2)})),
        blocks_(walk_, count_, Capacity()) {}

  // Calls compute(block, where its result goes, that place's row stride) on any worker.
  template <typename Compute>
  void ForEachBlock(const Compute& compute) const {
    blocks_.ForEach(call_, [&](const Block& block) {
      const int64_t stride = blocks_.row_stride(0);
      if (IsDirect(0)) return compute(block, At(0).as<float>() + block.offsets[0], stride);
      RunBuffer buffer;
      compute(block, buffer.values, block.columns);
      for (int64_t row = 0; row < block.rows; ++row) {
        ConvertRunOut(buffer.values + row * block.columns, block.columns, At(0), block.offsets[0] + row * stride,
                      blocks_.column_stride(0));
      }
    });
  }

  FloatRows Fetch(int input, const Block& block, RunBuffer& buffer) const {
    const int operand = 1 + input;
    const Tensor& from = At(operand);
    const int64_t offset = block.offsets[operand];
    const int64_t row_stride = blocks_.row_stride(operand);
    const int64_t column_stride = blocks_.column_stride(operand);
    const bool repeats = may_repeat_ && column_stride == 0;
    if (IsDirect(operand)) return {from.as<float>() + offset, row_stride, repeats};
    const int64_t columns = repeats ? 1 : block.columns;
    if (from.dtype == DType::kF32) {
      CopyGrid({from.at(offset), row_stride, column_stride}, {reinterpret_cast<std::byte*>(buffer.values), columns, 1},
               block.rows, columns, sizeof(float));
    } else {
      for (int64_t row = 0; row < (row_stride == 0 ? 1 : block.rows); ++row) {
        ConvertRunIn(from, offset + row * row_stride, column_stride, columns, buffer.values + row * columns);
      }
    }
    return {buffer.values, row_stride == 0 ? 0 : columns, repeats};
  }

 private:
  const Tensor& At(int operand) const { return operand == 0 ? call_.output() : call_.inputs[operand - 1]; }

  bool IsDirect(int operand) const {
    const int64_t stride = walk_.run_stride(operand);
    return At(operand).dtype == DType::kF32 && (stride == 1 || (stride == 0 && may_repeat_ && operand > 0));
  }

  // Without buffers, as much as leaves the result in the level 1 cache for its activation.
  int64_t Capacity() const {
    for (int operand = 0; operand < count_; ++operand) {
      if (!IsDirect(operand)) return RunBuffer::kCapacity;
    }
    return 2048;
  }

  const Call& call_;
  bool may_repeat_;
  int count_;
  StridedWalk walk_;
  Blocks blocks_;
};

void ActivateRows(const UnaryAttributes& unary, const FloatRows& from, const Block& block, float* to, int64_t stride) {
  const int64_t together = from.stride == block.columns && stride == block.columns ? block.rows : 1;
  for (int64_t row = 0; row < block.rows; row += together) {
    ApplyActivation(unary, from.data + row * from.stride, together * block.columns, to + row * stride);
  }
}

Status Map(const Call& call, const UnaryAttributes& unary) {
  const Operands operands(call, /*may_repeat=*/false);
  operands.ForEachBlock([&](const Block& block, float* to, int64_t stride) {
    RunBuffer buffer;
    ActivateRows(unary, operands.Fetch(0, block, buffer), block, to, stride);
  });
  return Ok();
}

// With only a few channels, an operand that has one value for each is repeated, so that rows join into whole vectors.
void Combine(BinaryOp op, FloatRows a, FloatRows b, Block block, float* to, int64_t stride, RunBuffer& buffer_of_b) {
  constexpr int64_t kJoined = 16;
  const auto combine = HostVectorKernels().combine;
  const int64_t width = kJoined * block.columns;
  const bool dense = !a.repeats && a.stride == block.columns && stride == block.columns;
  if (dense && !b.repeats && b.stride == 0 && width < RunBuffer::kCapacity && block.rows >= 4 * kJoined) {
    for (int64_t i = 0; i < width; ++i)
      buffer_of_b.values[i] = i < block.columns ? b.data[i] : buffer_of_b.values[i - block.columns];
    const int64_t rows = block.rows / kJoined;
    combine(op, {a.data, width, false}, {buffer_of_b.values, 0, false}, rows, width, to, width);
    a.data += rows * width;
    to += rows * width;
    block.rows %= kJoined;
  }
  combine(op, a, b, block.rows, block.columns, to, stride);
}

Status InferBinary(const Call& call, Results& results) {
  if (HasVectorForm(call.attributes<BinaryAttributes>().op)) return InferAsReplacedInFloats(call, results);
  return Failure(Code::kUnsupported, "the operation has no vector form");
}

Status RunBinary(const Call& call) {
  const auto binary = call.attributes<BinaryAttributes>();
  const Operands operands(call, /*may_repeat=*/true);
  operands.ForEachBlock([&](const Block& block, float* to, int64_t stride) {
    RunBuffer buffers[2];
    Combine(binary.op, operands.Fetch(0, block, buffers[0]), operands.Fetch(1, block, buffers[1]), block, to, stride,
            buffers[1]);
    if (binary.activation.op != UnaryOp::kIdentity) {
      ActivateRows(binary.activation, {to, stride, false}, block, to, stride);
    }
  });
  return Ok();
}

}  // namespace

constexpr Kernel kVectorUnary = Kernel("vector_unary")
                                    .Replaces(kUnary)
                                    .Attributes<UnaryAttributes>(PREHEAT_UNARY_FIELDS("op"))
                                    .Inputs(1)
                                    .Infer(InferAsReplacedInFloats)
                                    .Run([](const Call& call) { return Map(call, call.attributes<UnaryAttributes>()); })
                                    .Elementwise();

constexpr Kernel kVectorBinary = Kernel("vector_binary")
                                     .Replaces(kBinary)
                                     .Attributes<BinaryAttributes>(PREHEAT_BINARY_FIELDS)
                                     .Inputs(2)
                                     .Infer(InferBinary)
                                     .Run(RunBinary)
                                     .Elementwise();

constexpr Kernel kVectorCast = Kernel("vector_cast")
                                   .Replaces(kCast)
                                   .Attributes<CastAttributes>("dtype:t")
                                   .Inputs(1)
                                   .Infer(InferAsReplacedInFloats)
                                   .Run([](const Call& call) { return Map(call, {}); })
                                   .Elementwise();

}  // namespace preheat
