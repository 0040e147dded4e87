#include "prepare/targets/cpu/recognize_experts.h"

#include <algorithm>

#include "kernels/cpu/matmul/expert_matmul.h"
#include "kernels/cpu/matmul/pack_matmul.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/quantize.h"
#include "prepare/graph/infer.h"
#include "prepare/passes/fold_constants.h"
#include "prepare/passes/match.h"
#include "prepare/targets/cpu/quantized_weights.h"

namespace preheat {
namespace {

constexpr size_t kMaxViews = 16;
// The packed form of a narrower matrix would be mostly padding.
constexpr int64_t kMinColumns = 16;

// The constants that a gather chooses matrices from.
struct Stack {
  // Sets the stack from `chosen`, which is gather(floats), or a gather before or after the dequantizing of integers.
  bool Match(Builder& b, Value* chosen) {
    if (const Node* outer = GatherOf(chosen)) {
      gather = outer;
      chosen = outer->input(0);
      is_gathered = true;
    }
    if (chosen->constant) return (weights = Source(chosen)) != nullptr;
    if (const Node* dequantize = Producer(chosen, kDequantize)) {
      format = dequantize->attributes<DequantizeAttributes>();
      weights = Source(dequantize->input(0));
      scales = Source(dequantize->input(1));
      zero_points = dequantize->input(2) != nullptr ? Source(dequantize->input(2)) : nullptr;
      return weights != nullptr && scales != nullptr && (zero_points != nullptr) == (dequantize->input(2) != nullptr);
    }
    format.dtype = chosen->type.dtype;
    scales = b.Real(1, DType::kF32);
    for (const auto [levels, factors] : EitherOrder(chosen, BinaryOp::kMultiply)) {
      if (Producer(levels, kCast) == nullptr) continue;
      chosen = levels;
      scales = Source(factors);
      break;
    }
    const Node* cast = Producer(chosen, kCast);
    weights = cast != nullptr && ElementBytes(cast->input(0)->type.dtype) == 1 ? Source(cast->input(0)) : nullptr;
    return weights != nullptr && scales != nullptr;
  }

  static const Node* GatherOf(const Value* value) {
    const Node* node = Producer(value, kGather);
    if (node == nullptr || node->inputs.size() != 2 || node->input(0)->type.rank != 3) return nullptr;
    const auto indexing = node->attributes<Indexing>();
    return indexing.axis == 0 && indexing.per_element == 0 ? node : nullptr;
  }

  // Returns the constant that holds an operand for all experts, or null.
  Value* Source(Value* operand) {
    if (operand->constant) return is_gathered || operand->type.rank < 3 ? operand : nullptr;
    const Node* own = is_gathered ? nullptr : GatherOf(operand);
    if (own == nullptr || !own->input(0)->constant) return nullptr;
    if (gather == nullptr) gather = own;
    return own->input(1) == gather->input(1) && own->attribute_words == gather->attribute_words ? own->input(0)
                                                                                                : nullptr;
  }

  const Node* gather = nullptr;
  bool is_gathered = false;  // The gather comes last.
  Value* weights = nullptr;
  Value* scales = nullptr;  // Null for floats.
  Value* zero_points = nullptr;
  DequantizeAttributes format{};
};

// Goes back through the views that keep every element. Returns them in the order in which they apply.
std::vector<const Node*> ViewsBefore(Value*& value) {
  std::vector<const Node*> views;
  while (views.size() < kMaxViews && !value->constant && value->producer != nullptr) {
    const Node& node = *value->producer;
    if (node.kernel->view == nullptr || node.Is(kSlice) ||
        node.input(0)->type.ElementCount() != value->type.ElementCount()) {
      break;
    }
    views.insert(views.begin(), &node);
    value = node.input(0);
  }
  return views;
}

// Applies the views to row-major elements at their bounds. Returns nothing if one of them would need a copy.
std::optional<LocalTensor> LayoutAfter(const Value& source, const std::vector<const Node*>& views) {
  LocalTensor layout(TensorType::Of(source.type.dtype, source.type.shape()), nullptr);
  for (const Node* view : views) {
    NodeCall operands(*view);
    operands.call.inputs = {&layout, 1};
    ViewLayout found;
    if (!view->kernel->view(operands.call, found)) return std::nullopt;
    layout = LocalTensor(view->output()->type, nullptr);
    std::copy_n(found.strides, layout.rank, layout.own_strides);
  }
  return layout;
}

// How the matrices of a matmul's operand are made of the chosen ones.
struct Arrangement {
  bool sums_rows;   // The sums run along the rows of the stored matrices.
  int64_t experts;  // How many chosen matrices lie side by side in one, as einsum arranges them.
};

std::optional<Arrangement> ArrangementOf(const TensorType& chosen, const Tensor& operand, int sum_axis, int free_axis) {
  const int64_t rows = chosen.size(-2);
  const int64_t length = chosen.size(-1);
  const bool sums_rows = operand.stride(sum_axis) == 1;
  const int64_t columns = sums_rows ? rows : length;
  const int64_t experts = operand.size(free_axis) / columns;
  if (operand.size(sum_axis) != (sums_rows ? length : rows) || operand.stride(sum_axis) != (sums_rows ? 1 : length) ||
      operand.stride(free_axis) != (sums_rows ? length : 1) || operand.size(free_axis) != experts * columns ||
      (experts > 1 && !sums_rows) || columns < kMinColumns) {
    return std::nullopt;
  }
  int64_t stride = experts * rows * length;
  for (int axis = operand.rank - 3; axis >= 0; stride *= operand.sizes[axis--]) {
    if (operand.sizes[axis] != 1 && operand.strides[axis] != stride) return std::nullopt;
  }
  return Arrangement{sums_rows, experts};
}

// Returns the sizes of the weights' batch without asking the weights, which are not to be computed.
std::optional<Dims> BatchSizes(Rewriter& b, Value* weights, Value* x) {
  Dims sizes;
  for (int axis = -weights->type.rank; axis < -2; ++axis) {
    const int64_t bound = weights->type.size(axis);
    const bool is_shared = -axis <= x->type.rank && x->type.size(axis) == bound;
    sizes.push_back(bound == 1 || b.sizes.Of(weights, axis).known() ? bound : is_shared ? SizeOf(b, x, axis) : -1);
  }
  const auto is_inferred = [](const Dim& size) { return size.Is(-1); };
  return std::count_if(sizes.begin(), sizes.end(), is_inferred) <= 1 ? std::optional(sizes) : std::nullopt;
}

Value* AddFloatExperts(Builder& b, const Stack& stack, bool sums_rows, Value* x, Value* ids, CpuFeatures cpu) {
  Value* matrices = sums_rows ? FoldNewNode(b, Transpose(b, stack.weights, 1, 2)) : stack.weights;
  const FloatTile tile = FloatTile::Of(BestGemm(cpu, GemmType::kF32)->key);
  return b.Add(
      kExpertMatMul, {x, b.Add(kPackMatMul, {matrices}, PackMatMulAttributes{tile.nr}), ids},
      ExpertMatMulAttributes{{tile, matrices->type.size(-1), {}}, stack.gather->attributes<Indexing>().allow_negative});
}

Value* AddQuantizedExperts(Builder& b, const Stack& stack, Value* x, Value* ids, CpuFeatures cpu) {
  const int64_t experts = stack.weights->type.size(0);
  const int64_t columns = stack.weights->type.size(1);
  if (columns % kMaxDirectNr != 0) return nullptr;  // Each expert must have whole panels on every CPU.
  const auto stacked = [&](Value* operand) -> Value* {
    if (operand == nullptr || operand->type.rank == 0) return operand;
    const int64_t length = operand->type.size(-1);
    Value* whole = FoldNewNode(b, Broadcast(b, operand, {experts, columns, length}));
    return FoldNewNode(b, Reshape(b, whole, {experts * columns, length}));
  };
  Value* real =
      b.Add(kDequantize, {stacked(stack.weights), stacked(stack.scales), stacked(stack.zero_points)}, stack.format);
  const std::optional<QuantizedWeights> weights = b.ok() ? QuantizedWeights::Match(*real, 0) : std::nullopt;
  if (!weights || weights->has_offsets()) return nullptr;
  const auto all = WeightOnlyMatMulAttributes::For(cpu, weights->format(), {});
  return b.Add(kWeightOnlyExpertMatMul, {x, weights->Pack(b, all.weights, nullptr), ids},
               WeightOnlyExpertMatMulAttributes{all, experts, stack.gather->attributes<Indexing>().allow_negative});
}

Value* Recognize(Rewriter& b, Node& node, size_t side, CpuFeatures cpu) {
  if (!node.Is(kMatMul) || node.inputs.size() != 2 ||
      node.attributes<MatMulAttributes>().activation.op != UnaryOp::kIdentity) {
    return nullptr;
  }
  Value* chosen = node.input(side);
  const std::vector<const Node*> views = ViewsBefore(chosen);
  Stack stack;
  if (chosen->constant || chosen->type.ElementCount() == 0 || !stack.Match(b, chosen) || stack.gather == nullptr ||
      stack.weights->type.rank != 3) {
    return nullptr;
  }
  const bool is_left = side == 0;
  const std::optional<LocalTensor> layout = LayoutAfter(*chosen, views);
  const std::optional<Arrangement> arrangement =
      layout ? ArrangementOf(chosen->type, *layout, is_left ? -1 : -2, is_left ? -2 : -1) : std::nullopt;
  if (!arrangement || (stack.scales != nullptr && !arrangement->sums_rows)) return nullptr;

  Value* x = is_left ? Transpose(b, node.input(1), -2, -1) : node.input(0);
  std::optional<Dims> sizes = BatchSizes(b, node.input(side), x);
  if (!sizes || (arrangement->experts > 1 && x->type.size(-2) != 1)) return nullptr;
  sizes->emplace_back(arrangement->experts);
  Value* ids = Reshape(b, stack.gather->input(1), *sizes);
  Value* y = stack.scales != nullptr ? AddQuantizedExperts(b, stack, x, ids, cpu)
                                     : AddFloatExperts(b, stack, arrangement->sums_rows, x, ids, cpu);
  if (y == nullptr || !b.ok()) return nullptr;
  if (arrangement->experts > 1) {
    Dims joined = ShapeOf(b, y);
    joined.end()[-2] = 1;
    joined.back() = arrangement->experts * y->type.size(-1);
    y = Reshape(b, y, joined);
  }
  return is_left ? Transpose(b, y, -2, -1) : y;
}

}  // namespace

Error RecognizeExperts(Graph& graph, Method& method, const PassContext& context) {
  if (!graph.MayHave({&kGather})) return {};
  return ApplyRules(graph, method, {},
                    {[&](Rewriter& b, Node& node) { return Recognize(b, node, 1, context.cpu); },
                     [&](Rewriter& b, Node& node) { return Recognize(b, node, 0, context.cpu); }});
}

}  // namespace preheat
