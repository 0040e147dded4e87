#include "kernels/cpu/gemm/float_panels.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/elements.h"
#include "kernels/common/local_tensor.h"
#include "kernels/common/strided_walk.h"
#include "kernels/cpu/features/hardware.h"
#include "kernels/cpu/gemm/microkernels.h"

namespace preheat {
namespace {

using Quad = float __attribute__((vector_size(16)));

Quad LoadQuad(const float* from) {
  Quad quad;
  std::memcpy(&quad, from, sizeof(quad));
  return quad;
}

void StoreQuad(float* to, Quad quad) { std::memcpy(to, &quad, sizeof(quad)); }

template <int... kLanes>
Quad Shuffle(Quad first, Quad second) {
#if defined(__clang__)
  return __builtin_shufflevector(first, second, kLanes...);
#else
  using Lanes = int32_t __attribute__((vector_size(16)));
  return __builtin_shuffle(first, second, Lanes{kLanes...});
#endif
}

void TransposeQuads(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  const Quad a = LoadQuad(from);
  const Quad b = LoadQuad(from + from_stride);
  const Quad c = LoadQuad(from + 2 * from_stride);
  const Quad d = LoadQuad(from + 3 * from_stride);
  const Quad ab_low = Shuffle<0, 4, 1, 5>(a, b);
  const Quad ab_high = Shuffle<2, 6, 3, 7>(a, b);
  const Quad cd_low = Shuffle<0, 4, 1, 5>(c, d);
  const Quad cd_high = Shuffle<2, 6, 3, 7>(c, d);
  StoreQuad(to, Shuffle<0, 1, 4, 5>(ab_low, cd_low));
  StoreQuad(to + to_stride, Shuffle<2, 3, 6, 7>(ab_low, cd_low));
  StoreQuad(to + 2 * to_stride, Shuffle<0, 1, 4, 5>(ab_high, cd_high));
  StoreQuad(to + 3 * to_stride, Shuffle<2, 3, 6, 7>(ab_high, cd_high));
}

// to[row * to_stride + column] = from[row * row_stride + column * column_stride], where `from` may be misaligned.
void CopyBlock(const float* from, int64_t row_stride, int64_t column_stride, int64_t rows, int64_t columns, float* to,
               int64_t to_stride) {
  const int64_t whole_columns = columns / 4 * 4;
  int64_t whole_rows = 0;
  if (column_stride == 1) {
    whole_rows = rows;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < whole_columns; column += 4) {
        StoreQuad(to + row * to_stride + column, LoadQuad(from + row * row_stride + column));
      }
    }
  } else if (row_stride == 1) {
    whole_rows = rows / 4 * 4;
    // A whole cache line of each column at a time, since the columns may all compete for one set of the cache.
    for (int64_t first = 0; first < whole_rows; first += 16) {
      const int64_t end = std::min(first + 16, whole_rows);
      for (int64_t column = 0; column < whole_columns; column += 4) {
        for (int64_t row = first; row < end; row += 4) {
          TransposeQuads(from + column * column_stride + row, column_stride, to + row * to_stride + column, to_stride);
        }
      }
    }
  }
  for (int64_t row = whole_columns == columns ? whole_rows : 0; row < rows; ++row) {
    for (int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      std::memcpy(to + row * to_stride + column, from + row * row_stride + column * column_stride, sizeof(float));
    }
  }
}

}  // namespace

int64_t DepthOf(const Tensor& weights) {
  int64_t depth = 1;
  for (int axis = 1; axis < weights.rank; ++axis) depth = SaturatingMultiply(depth, weights.sizes[axis]);
  return depth;
}

int64_t PanelFloats(int64_t depth, int64_t width) { return SaturatingMultiply(SaturatingAdd(depth, 1), width); }

int64_t PackedFloats(int64_t columns, int64_t depth, int64_t width) {
  return SaturatingMultiply(DivideRoundingUp(columns, width), PanelFloats(depth, width));
}

void PackPanels(const Tensor& weights, const Tensor& bias, int64_t width, float* panels) {
  // One column of the weights, and the rows of a panel that its elements go to.
  const Tensor column{nullptr, weights.dtype, weights.rank - 1, weights.sizes + 1, weights.strides + 1};
  const LocalTensor rows(TensorType::Of(column), nullptr);
  const StridedWalk walk({&column, &rows});
  const int64_t panel_floats = PanelFloats(walk.element_count(), width);
  const int64_t row_stride = walk.run_stride(0);
  const int64_t to_stride = walk.run_stride(1) * width;
  for (int64_t first = 0; first < weights.sizes[0]; first += width, panels += panel_floats) {
    const int64_t columns = std::min(width, weights.sizes[0] - first);
    std::fill_n(panels, columns < width ? panel_floats : width, 0.0F);
    if (bias.present()) LoadRun(bias, first * bias.strides[0], bias.strides[0], columns, panels);
    walk.ForEachRun([&](const int64_t* offsets, int64_t length) {
      const int64_t from = first * weights.strides[0] + offsets[0];
      float* to = panels + (1 + offsets[1]) * width;
      if (weights.dtype == DType::kF32) {
        CopyBlock(weights.as<float>() + from, row_stride, weights.strides[0], length, columns, to, to_stride);
        return;
      }
      for (int64_t row = 0; row < length; ++row) {
        LoadRun(weights, from + row * row_stride, weights.strides[0], columns, to + row * to_stride);
      }
    });
  }
}

void PackPanels(const Call& call, const Tensor& weights, const Tensor& bias, int64_t width, float* panels) {
  constexpr int64_t kTaskFloats = int64_t{1} << 15;
  const int64_t columns = weights.sizes[0];
  const int64_t panel_floats = PanelFloats(DepthOf(weights), width);
  const int64_t task_panels = DivideRoundingUp(kTaskFloats, panel_floats);
  call.ParallelFor(DivideRoundingUp(columns, task_panels * width), [&](int64_t task, std::byte* /*scratch*/) {
    const int64_t first = task * task_panels * width;
    const int64_t count = std::min(task_panels * width, columns - first);
    LocalTensor part_of_bias(bias);
    if (bias.present()) part_of_bias.Slice(0, first, count);
    PackPanels(LocalTensor(weights).Slice(0, first, count), part_of_bias, width,
               panels + task * task_panels * panel_floats);
  });
}

Status CheckPackOperands(const Call& call, int64_t columns, int64_t width) {
  const Tensor& bias = call.input(1);
  PREHEAT_TRY(CheckCpu());
  if (!ComputesInF32(call.input(0).dtype)) return Invalid("only f32, f16 and bf16 weights can be packed");
  if (bias.present() && (bias.dtype != call.input(0).dtype || bias.rank != 1 || !call.Agree(bias.sizes[0], columns))) {
    return Invalid("the bias must be {} numbers of the weights' dtype", columns);
  }
  if (width < 4 || kMaxTileColumns % width != 0)
    return Failure(Code::kUnsupported, "no panel has a width of {}", width);
  return Ok();
}

Status CheckPacked(const Call& call, DType dtype, int64_t count) {
  const Tensor& packed = call.input(1);
  if (!ComputesInF32(call.input(0).dtype)) return Invalid("takes only f32, f16 and bf16");
  if (packed.dtype != dtype || packed.rank == 0) return Invalid("the packed weights have the wrong dtype or rank");
  if (call.Agree(packed.size(-1), count)) return Ok();
  return Invalid("the weights do not fit the input: packed, they are {} numbers rather than {}", packed.size(-1),
                 count);
}

Status CheckHalfOperand(const Tensor& x, int64_t piece_depth) {
  return x.dtype == DType::kF32 && piece_depth % 2 == 0 ? Ok() : Invalid("takes only f32 with an even depth");
}

Status InferUnpacked(const Call& call, const Kernel& primitive, const Tensor& weights, Span<const int64_t> words,
                     Results& results) {
  const Tensor inputs[] = {call.input(0), weights, call.input(2), call.input(3)};
  Call unpacked = call;
  unpacked.kernel = &primitive;
  unpacked.inputs = inputs;
  unpacked.attribute_words = words;
  return primitive.infer(unpacked, results);
}

Status CheckPackedAlignment(const Tensor& packed, int64_t width) {
  if (packed.dtype != DType::kF32) return Ok();  // They are widened into scratch.
  auto addresses = reinterpret_cast<uintptr_t>(packed.data);
  for (int axis = 0; axis + 1 < packed.rank; ++axis) {
    if (packed.sizes[axis] > 1) addresses |= packed.strides[axis] * sizeof(float);
  }
  const uintptr_t boundary = std::min<uintptr_t>(width * sizeof(float), kAlignment);
  return addresses % boundary == 0 ? Ok() : Failure(Code::kInvalidModel, "packed weights are not aligned");
}

int LastAxisOfResult(const Call& call, size_t operand) {
  return operand < call.inputs.size() ? kAnyAxis : call.output().rank - 1;
}

}  // namespace preheat
