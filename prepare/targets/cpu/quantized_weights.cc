#include "prepare/targets/cpu/quantized_weights.h"

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/tasks.h"
#include "kernels/cpu/gemm/pack_dynamic.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/views.h"
#include "prepare/graph/evaluate.h"
#include "prepare/graph/ops.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

// Smaller groups would be mostly padding and scales.
constexpr int64_t kMinGroupSize = 16;
constexpr size_t kMaxViews = 32;

int64_t ElementsBefore(const TensorType& type, int axis) {
  return TensorType::Of(type.dtype, type.shape().subspan(0, axis)).ElementCount();
}

int64_t LongAxes(const TensorType& type) {
  return std::count_if(type.sizes, type.sizes + type.rank, [](int64_t size) { return size != 1; });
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
    stays_a_matrix = stays_a_matrix && LongAxes(real->type) <= (real->type.sizes[axis] == 1 ? 1 : 2);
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
  if (zero_points != nullptr && !(zero_points->constant && AllWithin(*zero_points, 0, 0))) return std::nullopt;

  const auto stored = found.dequantize_->attributes<DequantizeAttributes>();
  const bool paired = stored.packed_bits == 4;
  if (!paired && (stored.packed_bits != 0 || integers->type.dtype != DType::kI8)) return std::nullopt;
  const int rank = real->type.rank;
  const int64_t n = weight.type.sizes[channel_axis];
  const int64_t k = weight.type.ElementCount() / n;
  const int64_t groups = scales->type.ElementCount() / SizeAlong(scales->type, axis, rank);
  found.in_rows_ = paired || stored.group_size != 0;
  if (found.in_rows_ ? rank != 2 || axis != 0 || !stays_a_matrix : groups != 1) return std::nullopt;
  if (groups > 1 && k / groups < kMinGroupSize) return std::nullopt;
  const bool narrow_scales = groups > 1 && scales->type.dtype == DType::kBF16;
  found.format_ = {n, k, paired || AllWithin(*integers, -8, 7) ? 4 : 8, k / groups,
                   narrow_scales ? DType::kBF16 : DType::kF32};
  return found;
}

Value* QuantizedWeights::Pack(Builder& b, const QuantizedWeightAttributes& packed, Value* bias) const {
  Value* integers = dequantize_->input(0);
  Value* scales = dequantize_->input(1);
  if (!in_rows_) {
    for (const Node* view : views_) integers = b.AddLike(*view, {integers})[0];
    integers = MoveAxis(b, integers, channel_axis_, 0);
    integers = Reshape(b, integers, {format_.n, format_.k});
    scales = Reshape(b, scales, {scales->type.ElementCount(), 1});
  }
  const PackDynamicAttributes pack{packed, dequantize_->attributes<DequantizeAttributes>().high_first};
  return b.Add(kPackDynamic, {integers, scales, bias}, pack);
}

}  // namespace preheat
