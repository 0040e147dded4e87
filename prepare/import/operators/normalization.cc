// Lowers softmax and the norms. A norm's mean and rstd are separate nodes, which are removed if nothing reads them.
#include <limits>
#include <numeric>

#include "kernels/portable/normalize.h"
#include "kernels/portable/softmax.h"
#include "prepare/import/operators/layers.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

// The arguments begin with (input, dim). The softmax is computed in the result's declared dtype.
template <bool kLogarithm, bool kZeroMaskedRows = false>
void LowerSoftmax(OpCall& call) {
  Builder& b = call.b;
  Value* x = Cast(b, call.Tensor(0), call.declared().dtype);
  Value* y = b.Add(kSoftmax, {RaiseRank(b, x, 1)}, SoftmaxAttributes{call.Axis(1, x), kLogarithm, kZeroMaskedRows});
  call.Return(x->type.rank == 0 ? Select(b, y, 0, 0) : y);
}

// Adds a norm node. A half-precision input with f32 parameters is normalized in f32, so that the parameters are not
// rounded.
Value* Normalize(Builder& b, Value* x, Value* scale, Value* bias, const NormalizeAttributes& normalize) {
  DType dtype = x->type.dtype;
  for (const Value* parameter : {scale, bias}) {
    if (parameter != nullptr && parameter->type.dtype != x->type.dtype) dtype = OpMathType(dtype);
  }
  Value* y = b.Add(kNormalize, {Cast(b, x, dtype), Cast(b, scale, dtype), Cast(b, bias, dtype)}, normalize);
  return Cast(b, y, x->type.dtype);
}

// Reduces x over `first_axis` and all later axes, in at least f32.
Value* Statistic(Builder& b, ReduceOp op, Value* x, int64_t first_axis, bool keep_axes, double correction = 0) {
  Axes axes(std::max<int64_t>(x->type.rank - first_axis, 0));
  std::iota(axes.begin(), axes.end(), first_axis);
  return Reduce(b, op, Cast(b, x, OpMathType(x->type.dtype)), axes, keep_axes, correction);
}

Value* InverseDeviation(Builder& b, Value* variance, double epsilon) {
  return Unary(b, UnaryOp::kRsqrt, Binary(b, BinaryOp::kAdd, variance, b.Real(epsilon, variance->type.dtype)));
}

void ReturnStatistics(OpCall& call, Value* x, const NormalizeAttributes& normalize, bool keep_axes) {
  Builder& b = call.b;
  // PyTorch gives 0 as the mean of an empty row here, and a row may turn out to be empty only at run time.
  const ReduceOp op = x->type.ElementCount() == 0 ? ReduceOp::kSum : ReduceOp::kMean;
  Value* mean = Statistic(b, op, x, normalize.first_axis, keep_axes);
  for (int64_t axis = normalize.first_axis; axis < x->type.rank; ++axis) {
    const Dim size = SizeOf(b, x, axis);
    if (!size.known()) mean = Where(b, Cast(b, size.value, DType::kBool), mean, b.Real(0, mean->type.dtype));
  }
  ReturnAuxiliary(call, mean);
  Value* variance = Statistic(b, ReduceOp::kVariance, x, normalize.first_axis, keep_axes);
  ReturnAuxiliary(call, InverseDeviation(b, variance, normalize.epsilon));
}

// Returns the first of the trailing axes of x that argument 1, normalized_shape, covers.
int64_t FirstNormalizedAxis(OpCall& call, const Value* x) {
  const auto count = static_cast<int64_t>(call.GetDims(1).size());
  if (count >= 1 && count <= x->type.rank) return x->type.rank - count;
  call.b.Fail(BadModel("{} axes of {} cannot be normalized", count, x->type));
  return 0;
}

// The arguments are (input, normalized_shape, weight?, bias?, eps).
void LowerLayerNorm(OpCall& call) {
  Value* x = call.Tensor(0);
  const NormalizeAttributes normalize{FirstNormalizedAxis(call, x), call.Double(4), 0};
  call.Return(Normalize(call.b, x, call.OptionalTensor(2), call.OptionalTensor(3), normalize));
  ReturnStatistics(call, x, normalize, true);
}

// The arguments are (input, normalized_shape, weight?, eps?).
void LowerRmsNorm(OpCall& call) {
  Value* x = call.Tensor(0);
  const double default_epsilon =
      x->type.dtype == DType::kF64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const NormalizeAttributes normalize{FirstNormalizedAxis(call, x), call.IsNone(3) ? default_epsilon : call.Double(3),
                                      1};
  call.Return(Normalize(call.b, x, call.OptionalTensor(2), nullptr, normalize));
}

// The arguments are (input, weight?, bias?, N, C, HxW, groups, eps).
void LowerGroupNorm(OpCall& call) {
  Builder& b = call.b;
  Value* x = TensorOfRank(call, 0, 2, kMaxRank);
  const int64_t groups = call.Int(6);
  if (groups < 1) b.Fail(BadModel("there cannot be {} groups", groups));
  const Dim channels = Compute(b, BinaryOp::kFloorDivide, call.GetDim(4), groups);
  const auto grouped = [&](Value* parameter) {
    return parameter == nullptr ? nullptr : Reshape(b, parameter, {groups, channels, 1});
  };
  Value* weight = grouped(call.OptionalTensor(1));
  Value* bias = grouped(call.OptionalTensor(2));
  Value* rows = Reshape(b, x, {call.GetDim(3), groups, channels, call.GetDim(5)});
  const NormalizeAttributes normalize{2, call.Double(7), 0};
  Value* y = Normalize(b, rows, weight, bias, normalize);
  call.Return(Reshape(b, y, ShapeOf(b, x)));
  ReturnStatistics(call, rows, normalize, false);
}

// Every batch norm's arguments begin with (input, weight?, bias?). The running mean and variance, if any, come next.
constexpr size_t kRunningMean = 3;
constexpr size_t kRunningVariance = 4;

// Computes x * scale + shift. Scale and shift depend only on the parameters, so they fold into constants and then into
// a preceding conv.
void NormalizeByRunningStatistics(OpCall& call, double epsilon) {
  Builder& b = call.b;
  Value* x = TensorOfRank(call, 0, 2, kMaxRank);
  const DType dtype = OpMathType(x->type.dtype);
  const auto parameter = [&](size_t i) { return Cast(b, TensorOfRank(call, i, 1, 1), dtype); };
  Value* mean = parameter(kRunningMean);
  Value* inverse_deviation = InverseDeviation(b, parameter(kRunningVariance), epsilon);
  Value* scale = call.IsNone(1) ? inverse_deviation : Binary(b, BinaryOp::kMultiply, inverse_deviation, parameter(1));
  Value* bias = call.IsNone(2) ? b.Real(0, dtype) : parameter(2);
  Value* shift = Binary(b, BinaryOp::kSubtract, bias, Binary(b, BinaryOp::kMultiply, mean, scale));
  Value* scaled = Binary(b, BinaryOp::kMultiply, Cast(b, ChannelsLast(b, x), dtype), scale);
  call.Return(ChannelsFirst(b, Cast(b, Binary(b, BinaryOp::kAdd, scaled, shift), x->type.dtype)));
  // The saved mean and inverse deviation are declared empty if the model was traced on a CPU.
  for (Value* statistic : {mean, inverse_deviation}) {
    const TensorType& declared = call.declared(call.results().size());
    ReturnAuxiliary(call, declared.ElementCount() == 0 ? Broadcast(b, b.Real(0, declared.dtype), {0}) : statistic);
  }
}

// Normalizes by the statistics of this batch. Returns the input with its channel axis moved to the front.
Value* NormalizeByBatchStatistics(OpCall& call, double epsilon) {
  Builder& b = call.b;
  Value* rows = Transpose(b, TensorOfRank(call, 0, 2, kMaxRank), 0, 1);
  const auto per_row = [&](size_t i) {
    Value* parameter = call.IsNone(i) ? nullptr : TensorOfRank(call, i, 1, 1);
    for (int axis = 1; parameter != nullptr && axis < rows->type.rank; ++axis) parameter = Unsqueeze(b, parameter, -1);
    return parameter;
  };
  Value* weight = per_row(1);
  Value* bias = per_row(2);
  const NormalizeAttributes normalize{1, epsilon, 0};
  call.Return(Transpose(b, Normalize(b, rows, weight, bias, normalize), 0, 1));
  ReturnStatistics(call, rows, normalize, false);
  return rows;
}

void UpdateRunningStatistic(OpCall& call, size_t i, Value* statistic, double momentum) {
  Builder& b = call.b;
  const DType dtype = statistic->type.dtype;
  Value* running = TensorOfRank(call, i, 1, 1);
  Value* kept = Binary(b, BinaryOp::kMultiply, Cast(b, running, dtype), b.Real(1 - momentum, dtype));
  Value* added = Binary(b, BinaryOp::kMultiply, statistic, b.Real(momentum, dtype));
  call.Mutate(i, Cast(b, Binary(b, BinaryOp::kAdd, kept, added), running->type.dtype));
}

// The arguments are (input, weight?, bias?, running_mean?, running_var?, training, momentum, eps).
void LowerBatchNorm(OpCall& call) {
  if (!call.Bool(5)) return NormalizeByRunningStatistics(call, call.Double(7));
  Value* rows = NormalizeByBatchStatistics(call, call.Double(7));
  if (!call.IsNone(kRunningMean)) {
    UpdateRunningStatistic(call, kRunningMean, Statistic(call.b, ReduceOp::kMean, rows, 1, false), call.Double(6));
  }
  if (!call.IsNone(kRunningVariance)) {
    Value* unbiased = Statistic(call.b, ReduceOp::kVariance, rows, 1, false, 1);
    UpdateRunningStatistic(call, kRunningVariance, unbiased, call.Double(6));
  }
}

// The arguments are (input, weight?, bias?, running_mean, running_var, momentum, eps).
void LowerInferenceBatchNorm(OpCall& call) { NormalizeByRunningStatistics(call, call.Double(6)); }

// The arguments are (input, weight?, bias?, training, momentum, eps).
void LowerBatchNormWithoutStatistics(OpCall& call) {
  if (!call.Bool(3)) call.b.Fail(BadModel("a batch norm that is not training needs running statistics"));
  NormalizeByBatchStatistics(call, call.Double(5));
}

constexpr Operator kOperators[] = {
    {"aten::_log_softmax.out", LowerSoftmax<true>},
    {"aten::_native_batch_norm_legit.no_stats_out", LowerBatchNormWithoutStatistics},
    {"aten::_native_batch_norm_legit.out", LowerBatchNorm},
    {"aten::_native_batch_norm_legit_no_training.out", LowerInferenceBatchNorm},
    {"aten::_safe_softmax.out", LowerSoftmax<false, true>},
    {"aten::_softmax.out", LowerSoftmax<false>},
    {"aten::log_softmax.int_out", LowerSoftmax<true>},
    {"aten::native_batch_norm.out", LowerBatchNorm},
    {"aten::native_group_norm.out", LowerGroupNorm},
    {"aten::native_layer_norm.out", LowerLayerNorm},
    {"aten::rms_norm.out", LowerRmsNorm},
    {"aten::softmax.int_out", LowerSoftmax<false>},
};

}  // namespace

OperatorTable NormalizationOperators() { return Selected<kOperators>(); }

}  // namespace preheat
