#include "prepare/targets/cpu/quantized_weights.h"

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/tasks.h"
#include "kernels/cpu/gemm/pack_dynamic.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/views.h"
#include "prepare/graph/evaluate.h"
#include "prepare/graph/ops.h"
#include "prepare/passes/fold_constants.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

// Smaller groups would be mostly padding and scales.
constexpr int64_t kMinGroupSize = 16;
constexpr size_t kMaxViews = 32;

int64_t ElementsBefore(const TensorType& type, int axis) {
  return TensorType::Of(type.dtype, type.shape().subspan(0, axis)).ElementCount();
}

// The axis of a view's input that is this axis of its result, or -1 if the view is of another kind or recuts the axis.
int SourceAxis(const Node& view, int axis) {
  if (!view.dynamic_words.empty()) return -1;
  if (view.Is(kPermute)) return static_cast<int>(view.attributes<PermuteAttributes>().axes.items[axis]);
  if (!view.Is(kReshape) && !view.Is(kUnsqueeze)) return -1;
  const TensorType& from = view.input(0)->type;
  const TensorType& to = view.output()->type;
  for (int source = 0; source < from.rank; ++source) {
    if (from.sizes[source] == to.sizes[axis] && ElementsBefore(from, source) == ElementsBefore(to, axis)) return source;
  }
  return -1;
}

bool AllWithin(const Value& constant, float low, float high) {
  const Expected<Evaluated> evaluated = Evaluate(constant);
  if (!evaluated.ok()) return false;
  const StridedWalk walk({&evaluated->tensor});
  bool within = true;
  for (int64_t first = 0; within && first < walk.element_count(); first += kRunCapacity) {
    const int64_t end = std::min(first + kRunCapacity, walk.element_count());
    walk.ForEachRun(first, end, kRunCapacity, [&](const int64_t* at, int64_t length) {
      float run[kRunCapacity];
      LoadRun(evaluated->tensor, at[0], walk.run_stride(0), length, run);
      within = within && std::all_of(run, run + length, [&](float x) { return x >= low && x <= high; });
    });
  }
  return within;
}

// The size of a broadcast operand along an axis of a tensor of this rank.
int64_t SizeAlong(const TensorType& operand, int axis, int rank) {
  return rank - axis <= operand.rank ? operand.size(axis - rank) : 1;
}

}  // namespace

std::optional<QuantizedWeights> QuantizedWeights::Match(const Value& weight, int channel_axis) {
  if (!weight.type.is_static() || weight.type.ElementCount() == 0) return std::nullopt;
  QuantizedWeights found;
  found.channel_axis_ = channel_axis;
  const Value* real = &weight;
  int axis = channel_axis;
  bool stays_a_matrix = true;
  while (real->producer != nullptr && !real->producer->Is(kDequantize)) {
    stays_a_matrix = stays_a_matrix && LongAxes(real->type.shape()).size() <= (real->type.sizes[axis] == 1 ? 1U : 2U);
    axis = SourceAxis(*real->producer, axis);
    if (axis < 0 || found.views_.size() == kMaxViews) return std::nullopt;
    found.views_.insert(found.views_.begin(), real->producer);
    real = real->producer->input(0);
  }
  found.dequantize_ = real->producer;
  if (found.dequantize_ == nullptr || !found.dequantize_->dynamic_words.empty()) return std::nullopt;
  const Value* integers = found.dequantize_->input(0);
  const Value* scales = found.dequantize_->input(1);
  const Value* zero_points = found.dequantize_->input(2);
  if (!integers->constant || !scales->constant || !IsFiniteConstant(scales)) return std::nullopt;
  if (zero_points != nullptr && !IsFiniteConstant(zero_points)) return std::nullopt;

  const auto stored = found.dequantize_->attributes<DequantizeAttributes>();
  const int rank = real->type.rank;
  const int64_t n = weight.type.sizes[channel_axis];
  const int64_t k = weight.type.ElementCount() / n;
  const auto groups_of = [&](const Value* parameter) {
    return parameter != nullptr ? parameter->type.ElementCount() / SizeAlong(parameter->type, axis, rank) : 1;
  };
  const int64_t groups = std::max(groups_of(scales), groups_of(zero_points));
  found.in_rows_ = stored.packed_bits != 0 || stored.group_size != 0;
  if (found.in_rows_ ? rank != 2 || axis != 0 || !stays_a_matrix : groups != 1) return std::nullopt;
  if (groups > 1 && k / groups < kMinGroupSize) return std::nullopt;
  const bool narrow_scales = groups > 1 && scales->type.dtype == DType::kBF16;
  found.format_ = {n, k, 4, k / groups, narrow_scales ? DType::kBF16 : DType::kF32};
  if (stored.packed_bits == 0 && !found.ChooseBits()) return std::nullopt;
  const auto shift = static_cast<float>(found.shift_);
  found.has_offsets_ = zero_points != nullptr ? !AllWithin(*zero_points, shift, shift) : shift != 0;
  return found;
}

// Sets the narrowest width that holds the integers after a shift. Returns false if there is none.
bool QuantizedWeights::ChooseBits() {
  // Four bits may be signed, unsigned, or unsigned and then moved down by use_signed_bytes.
  static constexpr std::pair<int64_t, int64_t> kBitsAndShifts[] = {{4, 0}, {4, 8}, {4, -120}, {8, 0}, {8, 128}};
  const Value& integers = *dequantize_->input(0);
  for (const auto& [bits, shift] : kBitsAndShifts) {
    const int64_t half = int64_t{1} << (bits - 1);
    format_.bits = bits;
    shift_ = shift;
    if (bits == 8 && integers.type.dtype == DType::kI8) return true;
    if (AllWithin(integers, static_cast<float>(shift - half), static_cast<float>(shift + half - 1))) return true;
  }
  return false;
}

// Returns the integers as pack_dynamic takes them, but in the dequantize's shape.
Value* QuantizedWeights::Integers(Builder& b) const {
  Value* integers = dequantize_->input(0);
  auto stored = dequantize_->attributes<DequantizeAttributes>();
  if (stored.packed_bits == 4 || (integers->type.dtype == DType::kI8 && shift_ == 0)) return integers;
  stored.dtype = DType::kF32;
  stored.group_size = 0;
  Value* shifted = b.Add(kDequantize, {integers, b.Real(1, DType::kF32), b.Integer(shift_, DType::kI32)}, stored);
  return FoldNewNode(b, Cast(b, FoldNewNode(b, shifted), DType::kI8));
}

// Returns scales or zero points in a shape that broadcasts to [N, groups].
Value* QuantizedWeights::ByChannel(Builder& b, Value* parameter) const {
  return in_rows_ ? parameter : FoldNewNode(b, Reshape(b, parameter, {parameter->type.ElementCount(), 1}));
}

Value* QuantizedWeights::Pack(Builder& b, const QuantizedWeightAttributes& packed, Value* bias) const {
  Value* integers = Integers(b);
  if (!in_rows_) {
    for (const Node* view : views_) integers = b.AddLike(*view, {integers})[0];
    integers = MoveAxis(b, integers, channel_axis_, 0);
    integers = Reshape(b, integers, {format_.n, format_.k});
  }
  const PackDynamicAttributes pack{packed, dequantize_->attributes<DequantizeAttributes>().high_first};
  return b.Add(kPackDynamic, {integers, ByChannel(b, dequantize_->input(1)), bias}, pack);
}

// An offset is what a packed weight of zero stands for.
Value* QuantizedWeights::Offsets(Builder& b) const {
  Value* zero_points = dequantize_->input(2) != nullptr ? ByChannel(b, dequantize_->input(2)) : nullptr;
  Value* zeros = FoldNewNode(b, Broadcast(b, b.Integer(shift_, DType::kI32), {format_.n, format_.groups()}));
  Value* offsets = b.Add(kDequantize, {zeros, ByChannel(b, dequantize_->input(1)), zero_points},
                         DequantizeAttributes{DType::kF32, 0, 0, 0, 0});
  return FoldNewNode(b, Transpose(b, FoldNewNode(b, offsets), 0, 1));
}

}  // namespace preheat
