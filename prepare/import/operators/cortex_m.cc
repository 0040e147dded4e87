// Lowers the cortex_m:: operators, which ExecuTorch's backend for microcontrollers writes in place of int8 layers.
//
// They hold no scales, but only the ratios of scales, each as a 31-bit multiplier and a shift. So each is spelled as
// kernels/portable/quantize.h describes, with that ratio as the scale of one operand and with 1 as all other scales. An
// "offset" among their arguments is the negated zero point of an input, or the zero point of a result.
#include <algorithm>
#include <cmath>

#include "kernels/common/elements.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/pool.h"
#include "kernels/portable/quantized_elementwise.h"
#include "kernels/portable/softmax.h"
#include "prepare/graph/evaluate.h"
#include "prepare/import/operators/layers.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/movement.h"
#include "prepare/import/operators/selection.h"
#include "prepare/import/quantization.h"

namespace preheat {
namespace {

constexpr char kMinimumName[] = "cortex_m::minimum.out";

double Ratio(double multiplier, double shift) {
  return std::ldexp(multiplier, static_cast<int>(std::fmin(std::fmax(shift, -256), 256)) - 31);
}

// Reads a ratio from a multiplier in argument i and a shift in the next.
double RatioAt(OpCall& op, size_t i) { return Ratio(op.Double(i), op.Double(i + 1)); }

int64_t ZeroPointOfOffset(OpCall& op, size_t i) { return -std::max(op.Int(i), -INT64_MAX); }

Value* Reals(Builder& b, Value* numbers, int64_t zero_point, double scale = 1) {
  return Dequantize(b, numbers, AffineOf(b, scale, zero_point), DType::kF32);
}

Value* Int8s(Builder& b, Value* reals, int64_t zero_point, int64_t min = INT8_MIN, int64_t max = INT8_MAX) {
  return Quantize(b, reals, AffineOf(b, 1, zero_point), {DType::kI8, min, max, 0});
}

// The arguments are (x, zero point, multiplier, shift), the same for y, the result's (zero point, multiplier, shift),
// and from ExecuTorch 1.3 on its (min, max). Both operands are shifted left by 20 bits before they are scaled. A
// subtraction has a negative multiplier.
void LowerAdd(OpCall& op) {
  Builder& b = op.b;
  const bool has_range = op.argument_count() > 11;
  // ExecuTorch 1.0 shifts nothing and counts shifts to the right, and always writes the result's ratio of 1 like this.
  const bool is_first_release = !has_range && op.Int(9) == 1 << 30 && op.Int(10) == -1;
  const auto scale = [&](size_t i) {
    return is_first_release ? Ratio(op.Double(i), -op.Double(i + 1)) : RatioAt(op, i) * RatioAt(op, 9) * 0x1p20;
  };
  Value* x = Reals(b, op.Tensor(0), op.Int(1), scale(2));
  Value* y = Reals(b, op.Tensor(4), op.Int(5), std::fabs(scale(6)));
  Value* sum = Binary(b, scale(6) < 0 ? BinaryOp::kSubtract : BinaryOp::kAdd, x, y);
  op.Return(Int8s(b, sum, op.Int(8), has_range ? op.Int(11) : INT8_MIN, has_range ? op.Int(12) : INT8_MAX));
}

// The arguments are (x, zero point, y, zero point) and the result's (zero point, multiplier, shift).
//
// Hardswish is x times a minimum of x, whose zero point may be far beyond int8. That minimum is taken as LowerBound has
// it before quantizing, so that the passes make one table of it all.
void LowerMultiply(OpCall& op) {
  Builder& b = op.b;
  Value* x = Reals(b, op.Tensor(0), op.Int(1), RatioAt(op, 5));
  const Node* minimum = Producer(op.Tensor(2), kQuantize);
  const bool is_hardswish = minimum != nullptr && minimum->origin == kMinimumName && !IsInt8(op.Int(3));
  Value* y = is_hardswish ? Binary(b, BinaryOp::kSubtract, minimum->input(0), b.Real(op.Double(3), DType::kF32))
                          : Reals(b, op.Tensor(2), op.Int(3));
  op.Return(Int8s(b, Binary(b, BinaryOp::kMultiply, x, y), op.Int(4)));
}

// The arguments are (x, zero point, y, zero point) and the result's (zero point, ratio). They are i8 or i16, and a
// division by zero gives zero.
void LowerDivide(OpCall& op) {
  Builder& b = op.b;
  const DType dtype = op.Tensor(0)->type.dtype == DType::kI16 ? DType::kI16 : DType::kI8;
  Value* x = Reals(b, op.Tensor(0), op.Int(1));
  Value* y = Reals(b, op.Tensor(2), op.Int(3));
  Value* zero = b.Real(0, DType::kF32);
  Value* quotient = Where(b, Binary(b, BinaryOp::kEqual, y, zero), zero, Binary(b, BinaryOp::kDivide, x, y));
  Value* scaled = Binary(b, BinaryOp::kMultiply, quotient, b.Real(op.Double(5), DType::kF32));
  op.Return(Quantize(b, scaled, AffineOf(b, 1, op.Int(4)), {dtype, QuantizedMin(dtype), QuantizedMax(dtype), 0}));
}

// A bound that is one constant is compared as a real number, because the passes then make a table of the comparison.
template <BinaryOp kOp>
void LowerBound(OpCall& op) {
  Builder& b = op.b;
  Value* x = op.Tensor(0);
  Value* bound = op.Tensor(1);
  const bool is_scalar = bound->constant && bound->type.ElementCount() == 1 && bound->type.rank <= x->type.rank;
  if (!is_scalar || x->type.dtype != DType::kI8) return op.Return(Binary(b, kOp, x, Cast(b, bound, x->type.dtype)));
  op.Return(Int8s(b, Binary(b, kOp, Reals(b, x, 0), Cast(b, Reshape(b, bound, {}), DType::kF32)), 0));
}

// The arguments are (x, table), whose first entry is that for -128.
void LowerActivation(OpCall& op) {
  Builder& b = op.b;
  Value* table = Flatten(b, op.Tensor(1));
  Value* for_positive = Slice(b, table, 0, kLookUpEntries / 2, kEnd);
  op.Return(b.Add(kLookUp, {op.Tensor(0), Concat(b, {for_positive, Slice(b, table, 0, 0, kLookUpEntries / 2)}, 0)}));
}

// The arguments are (x, axis, zero point, the result's zero point, multiplier, shift, ...). The ratio is the input's
// scale with 26 fractional bits, and the result's scale is 1/256.
void LowerSoftmax(OpCall& op) {
  Builder& b = op.b;
  Value* x = Reals(b, op.Tensor(0), op.Int(2), RatioAt(op, 4) * 0x1p-26);
  Value* shares = b.Add(kSoftmax, {x}, SoftmaxAttributes{op.Axis(1, x), 0, 0});
  op.Return(Quantize(b, shares, AffineOf(b, 0x1p-8, op.Int(3)), {DType::kI8, INT8_MIN, INT8_MAX, 0}));
}

void LowerTranspose(OpCall& op) { op.Return(Permute(op.b, op.Tensor(0), op.Ints(1))); }

// The arguments are (x, before, after, value). Each list has four amounts, which are in the order NHWC if x could be
// channels-last. ExecuTorch 1.2 always has them in the order of the axes, which the result's declared shape reveals.
void LowerPad(OpCall& op) {
  Builder& b = op.b;
  Value* x = TensorOfRank(op, 0, 1, 4);
  const TensorType& type = x->type;
  const std::vector<int64_t> before = op.Ints(1);
  const std::vector<int64_t> after = op.Ints(2);
  if (before.size() != 4 || after.size() != 4) b.Fail(BadModel("there must be four amounts for each side"));
  if (!b.ok()) return;
  const auto padding = [&](bool is_nhwc) {
    PadAttributes pad{PadMode::kConstant, {type.rank, {}}, {type.rank, {}}};
    for (int axis = 0; axis < type.rank; ++axis) {
      const int place = !is_nhwc || axis == 0 ? 4 - type.rank + axis : axis == 1 ? 3 : axis - 1;
      pad.before.items[axis] = std::clamp(before[place], -kMaxBytes, kMaxBytes);
      pad.after.items[axis] = std::clamp(after[place], -kMaxBytes, kMaxBytes);
    }
    return pad;
  };
  const bool could_be_nhwc = type.rank == 4 && (type.sizes[1] == 1 || (type.sizes[2] == 1 && type.sizes[3] == 1) ||
                                                op.argument(0).dim_order == Axes{0, 2, 3, 1});
  const PadAttributes likely = padding(could_be_nhwc);
  bool fits = true;
  for (int axis = 0; axis < type.rank && type.is_static(); ++axis) {
    fits = fits && type.sizes[axis] + likely.before.items[axis] + likely.after.items[axis] == op.declared().sizes[axis];
  }
  op.Return(b.Add(kPad, {x, b.Integer(op.Int(3), type.dtype)}, fits ? likely : padding(false)));
}

// Returns argument i, which is a list of numbers or a constant row.
std::vector<double> NumbersAt(OpCall& op, size_t i) {
  if (op.argument(i).kind == Argument::Kind::kList) return op.Doubles(i);
  const Value* row = TensorOfRank(op, i, 1, 1);
  if (!row->constant) op.b.Fail(Unsupported("argument {} must be a constant", i));
  if (!op.b.ok()) return {};
  const Expected<Evaluated> evaluated = Evaluate(*row);
  if (!evaluated.ok()) op.b.Fail(evaluated.error());
  std::vector<double> numbers(op.b.ok() ? row->type.sizes[0] : 0);
  if (!numbers.empty()) LoadRun(evaluated->tensor, 0, evaluated->tensor.strides[0], row->type.sizes[0], numbers.data());
  return numbers;
}

// The weights and the bias of a conv or a linear layer as real numbers. Each filter has its ratio as its scale.
struct RealFilters {
  // Argument `ratios` holds the multipliers and the next one the shifts. There are as many as filters, or one.
  RealFilters(OpCall& op, Value* numbers, int64_t zero_point, Value* sums, size_t ratios) {
    Builder& b = op.b;
    const std::vector<double> multipliers = NumbersAt(op, ratios);
    const std::vector<double> shifts = NumbersAt(op, ratios + 1);
    if (multipliers.size() != shifts.size()) {
      b.Fail(BadModel("there are {} multipliers, but {} shifts", multipliers.size(), shifts.size()));
    }
    std::vector<float> scales;
    for (size_t i = 0; i < multipliers.size() && b.ok(); ++i) {
      scales.push_back(static_cast<float>(std::clamp(Ratio(multipliers[i], shifts[i]), -0x1p64, 0x1p64)));
    }
    const int64_t count[] = {static_cast<int64_t>(scales.size())};
    Value* scale = b.graph().AddLiteral(TensorType::Of(DType::kF32, count), scales.data());
    Dims along_filters(std::max(numbers->type.rank, 1), 1);
    along_filters[0] = count[0];
    weight =
        Dequantize(b, numbers, {Reshape(b, scale, along_filters), AffineOf(b, 1, zero_point).zero_point}, DType::kF32);
    if (sums != nullptr) bias = Dequantize(b, Flatten(b, sums), {scale, nullptr}, DType::kF32);
  }

  Value* weight;
  Value* bias = nullptr;
};

// The arguments are (x, weight, bias?, kernel_sum?, the offsets of x, the weight and the result, multipliers, shifts,
// max, min). For cores with Helium, kernel_sum replaces the bias, and includes all that the offset of x adds.
void LowerLinear(OpCall& op) {
  Builder& b = op.b;
  const bool is_summed = !op.IsNone(3);
  Value* x = op.Tensor(0);
  const RealFilters filters(op, TensorOfRank(op, 1, 2, 2), ZeroPointOfOffset(op, 5),
                            op.OptionalTensor(is_summed ? 3 : 2), 7);
  Value* rows = Reals(b, RaiseRank(b, x, 2), is_summed ? 0 : ZeroPointOfOffset(op, 4));
  Value* sums = b.Add(kMatMul, {rows, Transpose(b, filters.weight, 0, 1), filters.bias}, MatMulAttributes{});
  Value* result = Int8s(b, sums, op.Int(6), op.Int(10), op.Int(9));
  op.Return(x->type.rank == 1 ? Select(b, result, 0, 0) : result);
}

// The arguments are (x, offset, transposed y, offset) and the result's (zero point, multiplier, shift).
void LowerBatchMatMul(OpCall& op) {
  Builder& b = op.b;
  Value* x = Reals(b, op.Tensor(0), ZeroPointOfOffset(op, 1), RatioAt(op, 5));
  Value* y = Reals(b, Transpose(b, op.Tensor(2), -2, -1), ZeroPointOfOffset(op, 3));
  op.Return(Int8s(b, b.Add(kMatMul, {x, y}, MatMulAttributes{}), op.Int(4)));
}

// The operators whose names end in _nhwc take and give images in that order of axes, and the others in NCHW.
bool IsNhwc(const OpCall& op) { return std::string_view(op.op().name).find("_nhwc") != std::string_view::npos; }

Value* Images(OpCall& op) {
  Value* x = TensorOfRank(op, 0, 4, 4);
  return IsNhwc(op) ? x : ChannelsLast(op.b, x);
}

void ReturnImages(OpCall& op, Value* images) { op.Return(IsNhwc(op) ? images : ChannelsFirst(op.b, images)); }

void ReadPair(OpCall& op, size_t i, int64_t* pair) {
  const std::vector<int64_t> items = op.Ints(i);
  if (items.empty() || items.size() > 2) op.b.Fail(BadModel("argument {} must have one or two items", i));
  if (!op.b.ok()) return;
  pair[0] = items.front();
  pair[1] = items.back();
}

// Reads a stride from argument i and a padding from the next, which may be (top, left, bottom, right).
Window WindowAt(OpCall& op, size_t i) {
  Window window = kPointwiseWindow;
  ReadPair(op, i, window.stride);
  if (const std::vector<int64_t> padding = op.Ints(i + 1); padding.size() == 4) {
    std::copy_n(padding.begin(), 2, window.pad_before);
    std::copy_n(padding.begin() + 2, 2, window.pad_after);
  } else {
    ReadPair(op, i + 1, window.pad_before);
    ReadPair(op, i + 1, window.pad_after);
  }
  return window;
}

// The arguments of all convs begin with (x, weight, bias?, stride, padding). From argument `offsets` on, they are the
// offsets of x and the result, multipliers, shifts, min and max. `weight` is [filter, height, width, channel].
void Convolve(OpCall& op, Value* weight, ConvAttributes conv, size_t offsets) {
  Builder& b = op.b;
  Value* x = Images(op);
  if (!b.ok()) return;
  conv.groups = x->type.sizes[3] / std::max<int64_t>(weight->type.sizes[3], 1);
  const RealFilters filters(op, weight, 0, op.OptionalTensor(2), offsets + 2);
  Value* sums = b.Add(kConv, {Reals(b, x, ZeroPointOfOffset(op, offsets)), filters.weight, filters.bias}, conv);
  ReturnImages(op, Int8s(b, sums, op.Int(offsets + 1), op.Int(offsets + 4), op.Int(offsets + 5)));
}

ConvAttributes ConvWithDilationAt(OpCall& op, size_t i) {
  ConvAttributes conv{WindowAt(op, 3), 1, {}, 0};
  ReadPair(op, i, conv.window.dilation);
  return conv;
}

void LowerConv(OpCall& op) { Convolve(op, TensorOfRank(op, 1, 4, 4), ConvWithDilationAt(op, 5), 6); }

// The weight is [1, height, width, filter]. The shapes repeat the depth multiplier, which is argument 6.
void LowerDepthwiseConv(OpCall& op) {
  Convolve(op, Transpose(op.b, TensorOfRank(op, 1, 4, 4), 0, 3), ConvWithDilationAt(op, 5), 7);
}

// Argument 5 is the output padding.
void LowerTransposedConv(OpCall& op) {
  ConvAttributes conv = ConvWithDilationAt(op, 6);
  conv.transposed = 1;
  int64_t extra[2] = {};
  ReadPair(op, 5, extra);
  for (const int axis : {0, 1}) {
    conv.window.pad_after[axis] = Compute(op.b, BinaryOp::kSubtract, conv.window.pad_after[axis], extra[axis]).estimate;
  }
  Convolve(op, TensorOfRank(op, 1, 4, 4), conv, 7);
}

// The arguments of both pools begin with (x, size, stride, padding). The result has the scale of x.
PoolAttributes PoolOf(OpCall& op, PoolOp kind) {
  PoolAttributes pool{};
  pool.op = kind;
  pool.window = WindowAt(op, 2);
  ReadPair(op, 1, pool.size);
  return pool;
}

// Then come ceil_mode, from ExecuTorch 1.4 on, and (zero point, multiplier, shift). Padding is not counted.
void LowerAveragePool(OpCall& op) {
  PoolAttributes pool = PoolOf(op, PoolOp::kAverage);
  const bool has_ceil_mode = op.Number(4)->type.dtype == DType::kBool;
  pool.ceil_mode = has_ceil_mode && op.Bool(4) ? 1 : 0;
  const int64_t zero_point = op.Int(has_ceil_mode ? 5 : 4);
  ReturnImages(op, Int8s(op.b, op.b.Add(kPool, {Reals(op.b, Images(op), zero_point)}, pool), zero_point));
}

// Then come (dilation, ceil_mode, the zero points of x and the result, min, max).
void LowerMaxPool(OpCall& op) {
  PoolAttributes pool = PoolOf(op, PoolOp::kMaximum);
  ReadPair(op, 4, pool.window.dilation);
  pool.ceil_mode = op.Bool(5) ? 1 : 0;
  Value* maxima = op.b.Add(kPool, {Reals(op.b, Images(op), op.Int(6))}, pool);
  ReturnImages(op, Int8s(op.b, maxima, op.Int(7), op.Int(8), op.Int(9)));
}

// quantized.cc has quantize_per_tensor and dequantize_per_tensor.
constexpr Operator kOperators[] = {
    {"cortex_m::maximum.out", LowerBound<BinaryOp::kMaximum>},
    {kMinimumName, LowerBound<BinaryOp::kMinimum>},
    {"cortex_m::pad.out", LowerPad},
    {"cortex_m::quantized_activation.out", LowerActivation},
    {"cortex_m::quantized_add.out", LowerAdd},
    {"cortex_m::quantized_avg_pool2d.out", LowerAveragePool},
    {"cortex_m::quantized_avg_pool2d_nhwc.out", LowerAveragePool},
    {"cortex_m::quantized_batch_matmul.out", LowerBatchMatMul},
    {"cortex_m::quantized_conv2d.out", LowerConv},
    {"cortex_m::quantized_conv2d_nhwc.out", LowerConv},
    {"cortex_m::quantized_depthwise_conv2d.out", LowerDepthwiseConv},
    {"cortex_m::quantized_depthwise_conv2d_nhwc.out", LowerDepthwiseConv},
    {"cortex_m::quantized_div.out", LowerDivide},
    {"cortex_m::quantized_linear.out", LowerLinear},
    {"cortex_m::quantized_max_pool2d.out", LowerMaxPool},
    {"cortex_m::quantized_max_pool2d_nhwc.out", LowerMaxPool},
    {"cortex_m::quantized_mul.out", LowerMultiply},
    {"cortex_m::quantized_transpose_conv2d.out", LowerTransposedConv},
    {"cortex_m::quantized_transpose_conv2d_nhwc.out", LowerTransposedConv},
    {"cortex_m::softmax.out", LowerSoftmax},
    {"cortex_m::transpose.out", LowerTranspose},
};

}  // namespace

OperatorTable CortexMOperators() { return Selected<kOperators>(); }

}  // namespace preheat
