#include "prepare/passes/recognize_quantization.h"

#include <cfloat>
#include <cmath>

#include "kernels/portable/conv.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/views.h"
#include "prepare/passes/fold_constants.h"
#include "prepare/passes/int8_encoding.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

constexpr int kMaxSteps = 8;

// Returns the constant of 8-bit integers whose elements `value` holds exactly, after casts and views. Otherwise null.
Value* IntegersOf(Builder& b, Value* value, int steps = kMaxSteps) {  // NOLINT(misc-no-recursion)
  const DType dtype = value->type.dtype;
  if (value->constant) return dtype == DType::kI8 || dtype == DType::kU8 ? value : nullptr;
  const Node* node = value->producer;
  if (node == nullptr || steps == 0 || !node->dynamic_words.empty()) return nullptr;
  const bool widens = node->Is(kCast) && (IsFloat(dtype) || dtype == DType::kI32 || dtype == DType::kI64);
  Value* integers = widens || MovesElements(*node) ? IntegersOf(b, node->input(0), steps - 1) : nullptr;
  return integers == nullptr || widens ? integers : FoldNewNode(b, b.AddLike(*node, {integers})[0]);
}

// Adds dequantize(integers, scales, zero_points) if levels = cast(integers) - zero_points, or just cast(integers).
Value* Dequantized(Builder& b, Value* levels, Value* scales) {
  const DequantizeAttributes to_floats{levels->type.dtype, 0, 0, 0, 0};
  if (Value* integers = IntegersOf(b, levels)) return b.Add(kDequantize, {integers, scales}, to_floats);
  const Node* cast = Producer(levels, kCast);
  const bool subtracts_integers = cast != nullptr && cast->input(0)->type.dtype == DType::kI32;
  const auto [minuend, subtrahend] = BinaryOperands(subtracts_integers ? cast->input(0) : levels, BinaryOp::kSubtract);
  Value* integers = minuend != nullptr ? IntegersOf(b, minuend) : nullptr;
  if (integers == nullptr) return nullptr;
  Value* zero_points = subtrahend->constant ? subtrahend : IntegersOf(b, subtrahend);
  return zero_points != nullptr ? b.Add(kDequantize, {integers, scales, zero_points}, to_floats) : nullptr;
}

// Whether the value's only use, after views, is as the weight of a matmul or conv.
bool IsWeight(const Value* value) {
  for (int step = 0; step < kMaxSteps && value->users.size() == 1; ++step) {
    const Node& user = *value->users[0];
    if (!MovesElements(user)) return (user.Is(kMatMul) || user.Is(kConv)) && user.input(1) == value;
    value = user.output();
  }
  return false;
}

Value* RecognizeWeights(Rewriter& b, Node& node) {
  Value* real = node.output();
  if (!IsFloat(real->type.dtype) || !real->type.is_static()) return nullptr;
  for (const auto [levels, scales] : EitherOrder(real, BinaryOp::kMultiply)) {
    if (scales != nullptr && scales->constant) return Dequantized(b, levels, scales);
  }
  const bool is_unscaled = (node.Is(kCast) || node.Is(kBinary)) && IsWeight(real);
  return is_unscaled ? Dequantized(b, real, b.Real(1, DType::kF32)) : nullptr;
}

const Node* DequantizeOfConstants(const Value* real) {
  const Node* node = Producer(real, kDequantize);
  if (node == nullptr || !node->dynamic_words.empty()) return nullptr;
  for (const Value* input : node->inputs) {
    if (input != nullptr && !input->constant) return nullptr;
  }
  return node;
}

// reshape(dequantize(q[..., g], scales[..., 1])) -> dequantize(reshape(q), reshape(scales)) with groups of g, if the
// reshape joins whole groups.
Value* JoinGroups(Rewriter& b, Node& node) {
  const Node* dequantize = node.Is(kReshape) ? DequantizeOfConstants(node.input(0)) : nullptr;
  if (dequantize == nullptr || !node.dynamic_words.empty()) return nullptr;
  auto attributes = dequantize->attributes<DequantizeAttributes>();
  const TensorType& from = node.input(0)->type;
  const TensorType& to = node.output()->type;
  if (attributes.group_size != 0 || attributes.packed_bits != 0 || from.rank < 2 || to.rank == 0 ||
      from.ElementCount() == 0 || to.size(-1) == from.size(-1) || to.size(-1) % from.size(-1) != 0) {
    return nullptr;
  }
  attributes.group_size = from.size(-1);
  Dims sizes = DimsOf(to.shape());
  Values operands = {Reshape(b, dequantize->input(0), sizes)};
  sizes.back() = to.size(-1) / attributes.group_size;
  for (Value* parameter : {dequantize->input(1), dequantize->input(2)}) {
    const int64_t count = parameter != nullptr ? parameter->type.ElementCount() : 0;
    const bool is_shared_zero_point = operands.size() == 2 && count <= 1;
    const bool is_for_each_group =
        count == from.ElementCount() / attributes.group_size && count > 1 && parameter->type.size(-1) == 1;
    if (!is_shared_zero_point && !is_for_each_group) return nullptr;
    operands.push_back(count == 0 ? nullptr : Reshape(b, parameter, count == 1 ? Dims() : sizes));
  }
  for (Value*& operand : operands) {
    if (operand != nullptr) operand = FoldNewNode(b, operand);
  }
  return attributes.group_size > 1 ? b.Add(kDequantize, operands, attributes) : nullptr;
}

Value* GatherFirst(Rewriter& b, Node& node) {
  const Node* dequantize = node.Is(kGather) ? DequantizeOfConstants(node.input(0)) : nullptr;
  if (dequantize == nullptr || node.inputs.size() != 2) return nullptr;
  const auto indexing = node.attributes<Indexing>();
  const int rank = node.input(0)->type.rank;
  if (indexing.axis != 0 || indexing.per_element != 0 || rank < 2) return nullptr;
  Values operands = dequantize->inputs;
  for (Value*& operand : operands) {
    const bool has_rows = operand != nullptr && operand->type.rank == rank;
    if (!has_rows) continue;
    const bool is_shared = operand != operands[0] && operand->type.sizes[0] == 1;
    operand = is_shared ? Select(b, operand, 0, 0) : b.AddLike(node, {operand, node.input(1)})[0];
  }
  return b.AddLike(*dequantize, operands)[0];
}

// Goes back through the nodes that only change the shape of a value.
Value* BeforeReshapes(Value* value) {
  for (int step = 0; step < kMaxSteps && value != nullptr && !value->constant && value->producer != nullptr; ++step) {
    if (!value->producer->Is(kReshape) && !value->producer->Is(kUnsqueeze)) break;
    value = value->producer->input(0);
  }
  return value;
}

// Matches value = cast(cast(clamp(x, min, max), integers), f32), where the integers hold that range.
struct Levels {
  explicit Levels(Value* value) {
    const Node* to_floats = Producer(BeforeReshapes(value), kCast);
    const Node* to_integers = to_floats != nullptr ? Producer(BeforeReshapes(to_floats->input(0)), kCast) : nullptr;
    if (to_integers == nullptr) return;
    dtype = to_integers->output()->type.dtype;
    Value* clamped = to_integers->input(0);
    if (!IsInteger(dtype) || ElementBytes(dtype) > 4 || UnaryOperand(clamped, UnaryOp::kClamp) == nullptr) return;
    const auto clamp = clamped->producer->attributes<UnaryAttributes>();
    const auto is_level = [&](double bound) {
      return bound == std::trunc(bound) && bound >= static_cast<double>(QuantizedMin(dtype)) &&
             bound <= static_cast<double>(QuantizedMax(dtype));
    };
    if (!is_level(clamp.alpha) || !is_level(clamp.beta)) return;
    x = clamped->producer->input(0);
    min = static_cast<int64_t>(clamp.alpha);
    max = static_cast<int64_t>(clamp.beta);
  }

  Value* x = nullptr;
  DType dtype = DType::kNone;
  int64_t min = 0;
  int64_t max = 0;
};

// Whether value = op(reduce(x), 0), with a reduction of the same kind over the last axis.
bool IsEndOfRange(Value* value, BinaryOp op, ReduceOp reduction, Value* x) {
  for (const auto [end, zero] : EitherOrder(value, op)) {
    const Node* reduce = Producer(end, kReduce);
    if (reduce == nullptr || !IsFilledWith(zero, 0)) continue;
    const auto attributes = reduce->attributes<ReduceAttributes>();
    const TensorType& rows = reduce->input(0)->type;
    return attributes.op == reduction && rows.rank > 0 && attributes.axes == int64_t{1} << (rows.rank - 1) &&
           rows.size(-1) == x->type.size(-1) && value->type.ElementCount() == end->type.ElementCount() &&
           BeforeReshapes(reduce->input(0)) == BeforeReshapes(x);
  }
  return false;
}

// Matches scale = clamp((max - min) / steps, least), and zero = clamp(lowest - round(min / scale)), of the rows of x.
std::optional<ChooseQuantizationAttributes> MatchChoice(Value* x, Value* scale, const Levels& zero) {
  const auto [span, steps] = NumberOperand(UnaryOperand(scale, UnaryOp::kClamp), BinaryOp::kDivide);
  const auto [high, low] = BinaryOperands(span, BinaryOp::kSubtract);
  const auto [lowest, rounded] = BinaryOperands(zero.x, BinaryOp::kSubtract);
  if (high == nullptr || steps != static_cast<double>(zero.max - zero.min) ||
      Number(lowest) != static_cast<double>(zero.min) ||
      BinaryOperands(UnaryOperand(rounded, UnaryOp::kRound), BinaryOp::kDivide) != Pair{low, scale} ||
      !IsEndOfRange(low, BinaryOp::kMinimum, ReduceOp::kMinimum, x) ||
      !IsEndOfRange(high, BinaryOp::kMaximum, ReduceOp::kMaximum, x) ||
      !SameShape(low->type.shape(), high->type.shape())) {
    return std::nullopt;
  }
  const auto limits = scale->producer->attributes<UnaryAttributes>();
  if (!(limits.alpha >= FLT_MIN && limits.beta >= FLT_MAX)) return std::nullopt;
  return ChooseQuantizationAttributes{x->type.rank - 1, zero.min, zero.max, limits.alpha, 0};
}

// Whether a parameter has one number for each row of x.
bool IsForEachRow(const Value& parameter, const Value& x) {
  TensorType rows = x.type;
  if (rows.rank == 0) return false;
  rows.sizes[rows.rank - 1] = 1;
  return SameShape(parameter.type.shape(), rows.shape());
}

// (levels(round(x * (1 / scale)) + zero) - zero) * scale, where the scale and the zero point are chosen for each row.
Value* RecognizeRounding(Rewriter& b, Node& node) {
  const auto [centered, scale] = BinaryOperands(node.output(), BinaryOp::kMultiply);
  const auto [cast_levels, zero] = BinaryOperands(centered, BinaryOp::kSubtract);
  if (zero == nullptr || node.output()->type.dtype != DType::kF32) return nullptr;
  const Levels levels(cast_levels);
  const auto [rounded, added_zero] = BinaryOperands(levels.x, BinaryOp::kAdd);
  const auto [x, inverse] = BinaryOperands(UnaryOperand(rounded, UnaryOp::kRound), BinaryOp::kMultiply);
  if (x == nullptr || x->type.dtype != DType::kF32) return nullptr;
  const Levels zero_point(zero);
  if (zero_point.x == nullptr || Levels(added_zero).x != zero_point.x || zero_point.min != levels.min ||
      zero_point.max != levels.max || Levels(added_zero).min != levels.min || Levels(added_zero).max != levels.max ||
      BeforeReshapes(UnaryOperand(inverse, UnaryOp::kReciprocal)) != BeforeReshapes(scale)) {
    return nullptr;
  }
  for (const Value* parameter : {scale, zero, added_zero, inverse}) {
    if (!IsForEachRow(*parameter, *x)) return nullptr;
  }
  const std::optional<ChooseQuantizationAttributes> choice = MatchChoice(x, BeforeReshapes(scale), zero_point);
  if (!choice) return nullptr;
  const Values chosen = b.AddAll(kChooseQuantization, {x}, *choice);
  Value* integers =
      b.Add(kQuantize, {x, chosen[0], chosen[1]}, QuantizeAttributes{levels.dtype, levels.min, levels.max, 0});
  return b.Add(kDequantize, {integers, chosen[0], chosen[1]}, DequantizeAttributes{DType::kF32, 0, 0, 0, 0});
}

}  // namespace

Error RecognizeQuantization(Graph& graph, Method& method) {
  if (!graph.MayHave({&kCast, &kDequantize})) return {};
  return ApplyRules(graph, method, {}, {RecognizeWeights, JoinGroups, GatherFirst, RecognizeRounding});
}

}  // namespace preheat
