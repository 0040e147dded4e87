// Lowers the quantized_decomposed:: operators.

#include <algorithm>

#include "kernels/portable/copy.h"
#include "kernels/portable/matmul.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/movement.h"
#include "prepare/import/operators/selection.h"
#include "prepare/import/quantization.h"

namespace preheat {
namespace {

// The file casts and reshapes scales and zero points that are chosen at run time. This returns the original output of
// the choose_quantization node, if it broadcasts to x in the same way, so that passes can match the pattern.
Value* AsChosen(Value* parameter, const Value* x) {
  if (parameter == nullptr) return nullptr;
  Value* chosen = parameter;
  if (const Node* cast = Producer(chosen, kCast); cast != nullptr && ElementBytes(chosen->type.dtype) == 8) {
    chosen = cast->input(0);
  }
  if (const Node* reshape = Producer(chosen, kReshape); reshape != nullptr && chosen->type.ElementCount() == 1) {
    chosen = reshape->input(0);
  }
  return Producer(chosen, kChooseQuantization) != nullptr && chosen->type.rank == x->type.rank ? chosen : parameter;
}

// Returns the zero points in argument i. Returns null if they are None or a constant of zeros, which is the form that
// an XNNPACK payload gives.
Value* ZeroPoints(OpCall& op, size_t i) {
  Value* given = op.OptionalTensor(i);
  if (given == nullptr || given->slot == nullptr) return given;
  const Bytes bytes = given->slot->bytes;
  return std::all_of(bytes.begin(), bytes.end(), [](std::byte byte) { return byte == std::byte{0}; }) ? nullptr : given;
}

// The scale and zero point that an operator reads from argument 1 on, and the index of the argument at which its (min,
// max) range follows.
struct Parameters {
  Affine affine;
  size_t range_argument;
};

Parameters FromNumbers(OpCall& op) { return {AffineOf(op.b, op.Double(1), op.Int(2)), 3}; }

// Reads the scales and zero points from tensor arguments, and reshapes each with `shape` unless it already has the
// input's rank.
template <typename Shape>
Affine FromTensors(OpCall& op, const Shape& shape) {
  Value* x = op.Tensor(0);
  Affine affine{op.Tensor(1), ZeroPoints(op, 2)};
  for (Value** parameter : {&affine.scale, &affine.zero_point}) {
    *parameter = AsChosen(*parameter, x);
    if (*parameter != nullptr && (*parameter)->type.rank != x->type.rank) *parameter = shape(*parameter);
  }
  return affine;
}

Parameters PerTensor(OpCall& op) {
  return {FromTensors(op, [&](Value* parameter) { return Reshape(op.b, parameter, {}); }), 3};
}

Parameters PerChannel(OpCall& op) {
  Value* x = op.Tensor(0);
  const int64_t axis = op.Axis(3, x);
  const auto along_axis = [&](Value* parameter) {
    Dims sizes(x->type.rank, 1);
    if (!sizes.empty()) sizes[axis] = SizeOf(op.b, Flatten(op.b, parameter), 0);
    return Reshape(op.b, parameter, sizes);
  };
  return {FromTensors(op, along_axis), 4};
}

Parameters PerToken(OpCall& op) {
  const auto per_row = [&](Value* parameter) {
    Dims sizes = ShapeOf(op.b, op.Tensor(0));
    if (!sizes.empty()) sizes.back() = 1;
    return Reshape(op.b, parameter, sizes);
  };
  return {FromTensors(op, per_row), 3};
}

QuantizeAttributes RangeAt(OpCall& op, size_t i) { return {op.declared().dtype, op.Int(i), op.Int(i + 1), 0}; }

template <Parameters (*kRead)(OpCall&)>
void LowerQuantize(OpCall& op) {
  const Parameters parameters = kRead(op);
  op.Return(Quantize(op.b, op.Tensor(0), parameters.affine, RangeAt(op, parameters.range_argument)));
}

template <Parameters (*kRead)(OpCall&)>
void LowerDequantize(OpCall& op) {
  op.Return(Dequantize(op.b, op.Tensor(0), kRead(op).affine, op.declared().dtype));
}

void LowerChoosePerTensor(OpCall& op) {
  const ChooseQuantizationAttributes choose{0, op.Int(1), op.Int(2), op.Double(3), 0};
  const Values chosen = op.b.AddAll(kChooseQuantization, {op.Tensor(0)}, choose);
  for (size_t i = 0; i < 2; ++i) {
    op.Return(Cast(op.b, Reshape(op.b, chosen[i], Dims(op.declared(i).rank, 1)), op.declared(i).dtype));
  }
}

void LowerChoosePerToken(OpCall& op) {
  const Affine chosen = ChoosePerToken(op.b, op.Tensor(0), NormalizeAxis(op.b, -1, op.Tensor(0)->type.rank));
  op.Return(Cast(op.b, chosen.scale, op.declared(0).dtype));
  op.Return(Cast(op.b, chosen.zero_point, op.declared(1).dtype));
}

void LowerAdd(OpCall& op) {
  Builder& b = op.b;
  const auto affine = [&](size_t i) { return AffineOf(b, op.Double(i), op.Int(i + 1)); };
  Value* x = Dequantize(b, op.Tensor(0), affine(1), DType::kF32);
  Value* y = Dequantize(b, op.Tensor(5), affine(6), DType::kF32);
  op.Return(Quantize(b, Binary(b, BinaryOp::kAdd, x, y), affine(10), RangeAt(op, 12)));
}

// A quantized weight matrix in argument `first`. The next two arguments hold a scale and an optional zero point for
// each row, or for each group within a row.
struct GroupedRows {
  GroupedRows(OpCall& op, size_t first, int64_t packed_bits)
      : weights(op.Tensor(first)), affine{op.Tensor(first + 1), ZeroPoints(op, first + 2)} {
    for (Value** parameter : {&affine.scale, &affine.zero_point}) {
      if (*parameter != nullptr && (*parameter)->type.rank == 1) *parameter = Unsqueeze(op.b, *parameter, 1);
    }
    if (weights->type.rank != 2 || affine.scale->type.rank != 2 || !weights->type.is_static()) {
      op.b.Fail(BadModel("scales of {} do not fit weights of {}", affine.scale->type, weights->type));
      return;
    }
    const int64_t columns = weights->type.sizes[1] * (packed_bits == 0 ? 1 : 8 / packed_bits);
    const int64_t groups = affine.scale->type.sizes[1];
    if (groups == 0 || columns % groups != 0) {
      op.b.Fail(BadModel("rows of {} do not divide into {} groups", columns, groups));
      return;
    }
    format = {op.declared().dtype, groups == 1 ? 0 : columns / groups, packed_bits, packed_bits == 0 ? 0 : columns,
              packed_bits == 4 ? 1 : 0};
  }

  Value* Reals(Builder& b) const { return b.Add(kDequantize, {weights, affine.scale, affine.zero_point}, format); }

  Value* weights;
  Affine affine;
  DequantizeAttributes format{};
};

template <int64_t kPackedBits>
void LowerEmbedding(OpCall& op) {
  GroupedRows rows(op, 0, kPackedBits);
  for (Value** table : {&rows.weights, &rows.affine.scale, &rows.affine.zero_point}) {
    if (*table != nullptr) *table = Take(op.b, *table, 0, op.Tensor(5));
  }
  op.Return(rows.Reals(op.b));
}

void MultiplyByWeights(OpCall& op, bool transposed) {
  Builder& b = op.b;
  Value* weights = GroupedRows(op, 1, 0).Reals(b);
  Value* x = Cast(b, op.Tensor(0), op.declared().dtype);
  op.Return(b.Add(kMatMul, {x, transposed ? Transpose(b, weights, 0, 1) : weights}, MatMulAttributes{}));
}

void LowerMixedMm(OpCall& op) { MultiplyByWeights(op, false); }

void LowerMixedLinear(OpCall& op) { MultiplyByWeights(op, true); }

constexpr Operator kOperators[] = {
    {"cortex_m::dequantize_per_tensor.out", LowerDequantize<FromNumbers>},
    {"cortex_m::quantize_per_tensor.out", LowerQuantize<FromNumbers>},
    {"quantized_decomposed::add.out", LowerAdd},
    {"quantized_decomposed::choose_qparams.Tensor_out", LowerChoosePerTensor},
    {"quantized_decomposed::choose_qparams_per_token_asymmetric.out", LowerChoosePerToken},
    {"quantized_decomposed::dequantize_per_channel.out", LowerDequantize<PerChannel>},
    {"quantized_decomposed::dequantize_per_tensor.Tensor_out", LowerDequantize<PerTensor>},
    {"quantized_decomposed::dequantize_per_tensor.out", LowerDequantize<FromNumbers>},
    {"quantized_decomposed::dequantize_per_token.out", LowerDequantize<PerToken>},
    {"quantized_decomposed::embedding_2bit.dtype_out", LowerEmbedding<2>},
    {"quantized_decomposed::embedding_2bit.out", LowerEmbedding<2>},
    {"quantized_decomposed::embedding_4bit.dtype_out", LowerEmbedding<4>},
    {"quantized_decomposed::embedding_4bit.out", LowerEmbedding<4>},
    {"quantized_decomposed::embedding_byte.dtype_out", LowerEmbedding<0>},
    {"quantized_decomposed::embedding_byte.out", LowerEmbedding<0>},
    {"quantized_decomposed::mixed_linear.out", LowerMixedLinear},
    {"quantized_decomposed::mixed_mm.out", LowerMixedMm},
    {"quantized_decomposed::quantize_per_channel.out", LowerQuantize<PerChannel>},
    {"quantized_decomposed::quantize_per_tensor.Tensor_out", LowerQuantize<PerTensor>},
    {"quantized_decomposed::quantize_per_tensor.out", LowerQuantize<FromNumbers>},
    {"quantized_decomposed::quantize_per_token.out", LowerQuantize<PerToken>},
};

}  // namespace

OperatorTable QuantizedOperators() { return Selected<kOperators>(); }

}  // namespace preheat
