#include "prepare/targets/cpu/fuse_dynamic_quantization.h"

#include <algorithm>
#include <cstddef>

#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/elementwise/quantize_dynamically.h"
#include "kernels/cpu/gemm/choose_by_size.h"
#include "kernels/cpu/matmul/packed_matmul.h"
#include "kernels/portable/views.h"
#include "prepare/passes/fold_constants.h"
#include "prepare/passes/int8_encoding.h"
#include "prepare/passes/match.h"
#include "prepare/targets/cpu/quantized_weights.h"
#include "prepare/targets/cpu/slice_quantized_rows.h"

namespace preheat {
namespace {

using Views = std::vector<const Node*>;  // In the order in which they apply.

// Stands for views(x), rounded to 8 bits with a scale for each block of x.
struct RoundedInput {
  Value* x;
  ChooseQuantizationAttributes choose;
  Views views;
};

// How many leading axes a permute leaves in place.
int64_t KeptAxes(const Node& permute) {
  const Axes axes = AxesOf(permute);
  int64_t kept = 0;
  while (kept < static_cast<int64_t>(axes.size()) && axes[kept] == kept) ++kept;
  return kept;
}

// Goes back through views that only rearrange the axes from `first_axis` on. These commute with quantization.
Value* BeforeViews(Value* value, int64_t first_axis, Views* views = nullptr) {
  constexpr int kMaxViews = 32;
  for (int i = 0; i < kMaxViews && value != nullptr && value->producer != nullptr; ++i) {
    const Node& node = *value->producer;
    const bool reshapes = node.Is(kReshape) || node.Is(kUnsqueeze);
    if (node.Is(kPermute) ? KeptAxes(node) < first_axis : !reshapes || first_axis > 0) break;
    if (views != nullptr) views->insert(views->begin(), &node);
    value = node.input(0);
  }
  return value;
}

int64_t ElementsFrom(const TensorType& type, int64_t axis) {
  return TensorType::Of(type.dtype, type.shape().subspan(axis, type.rank - axis)).ElementCount();
}

// Whether the views leave the blocks that share a scale in their order, each made of whole units: the last `unit_rank`
// axes of `real`. Sizes that vary and have one bound are taken to be equal, as the exporter has assumed.
bool KeepsBlocks(const RoundedInput& input, const TensorType& real, int unit_rank) {
  const int64_t first_axis = input.choose.first_axis;
  if (first_axis == 0) return true;
  const int64_t block = ElementsFrom(input.x->type, first_axis);
  for (const Node* view : input.views) {
    if (!view->Is(kPermute)) continue;
    const int64_t moved = ElementsFrom(view->input(0)->type, KeptAxes(*view));
    if (moved == 0 || block % moved != 0) return false;
  }
  const int64_t unit = ElementsFrom(real, real.rank - unit_rank);
  return unit != 0 && (real.is_static() ? block % unit == 0 : block == unit);
}

std::optional<RoundedInput> MatchInput(Value* real, int unit_rank) {
  Views views;
  const Node* dequantize = Producer(BeforeViews(real, 0, &views), kDequantize);
  const Node* choose =
      dequantize != nullptr ? Producer(BeforeViews(dequantize->input(1), 0), kChooseQuantization) : nullptr;
  if (choose == nullptr || !choose->dynamic_words.empty()) return std::nullopt;
  const auto range = choose->attributes<ChooseQuantizationAttributes>();
  const auto is_chosen = [&](const Node& node, size_t i) {
    return BeforeViews(node.input(1 + i), range.first_axis) == choose->output(i);
  };
  const auto uses_chosen = [&](const Node& node) {
    return node.dynamic_words.empty() && is_chosen(node, 0) && is_chosen(node, 1);
  };
  const Node* quantize = Producer(BeforeViews(dequantize->input(0), range.first_axis, &views), kQuantize);
  if (quantize == nullptr || !uses_chosen(*quantize) || !uses_chosen(*dequantize)) return std::nullopt;

  const auto to = quantize->attributes<QuantizeAttributes>();
  const auto from = dequantize->attributes<DequantizeAttributes>();
  Value* x = BeforeViews(quantize->input(0), range.first_axis, &views);
  const RoundedInput input{x, range, views};
  const bool matches = x == BeforeViews(choose->input(0), range.first_axis) && to.min == range.min &&
                       to.max == range.max && to.group_size == 0 && from.group_size == 0 && from.packed_bits == 0;
  return matches && KeepsBlocks(input, real->type, unit_rank) ? std::optional(input) : std::nullopt;
}

// An input as an integer kernel reads it.
struct IntegerInput {
  Value* levels;
  Value* scales;  // As quantize_dynamically gives them.
  Value* real;    // The floats that they stand for. It may be null if the weights have no offsets.
};

Value* Viewed(Builder& b, Value* value, const Views& views) {
  for (const Node* view : views) value = b.AddLike(*view, {value})[0];
  return value;
}

IntegerInput AddRounding(Builder& b, const RoundedInput& input, bool needs_floats) {
  const Values quantized = b.AddAll(
      kQuantizeDynamically, {IsHalf(input.x->type.dtype) ? input.x : Cast(b, input.x, DType::kF32)}, input.choose);
  IntegerInput integers{Viewed(b, quantized[0], input.views), quantized[1], nullptr};
  if (!needs_floats) return integers;
  Dims blocks = ShapeOf(b, input.x);
  std::fill(blocks.begin() + input.choose.first_axis, blocks.end(), 1);
  const auto parameter = [&](int64_t index) { return Reshape(b, Select(b, quantized[1], 1, index), blocks); };
  Value* real = b.Add(kDequantize, {quantized[0], parameter(0), Cast(b, parameter(1), DType::kI32)},
                      DequantizeAttributes{DType::kF32, 0, 0, 0, 0});
  integers.real = Viewed(b, real, input.views);
  return integers;
}

// Matches views(dequantize(i8)) with a constant scale and zero point.
std::optional<IntegerInput> MatchStaticInput(Builder& b, Value* real) {
  Views views;
  const std::optional<Int8Source> source = SourceOf(b.graph(), BeforeViews(real, 0, &views));
  if (!source) return std::nullopt;
  const float pair[] = {source->encoding.scale, static_cast<float>(source->encoding.zero_point)};
  const int64_t sizes[] = {1, 2};
  return IntegerInput{Viewed(b, source->numbers, views), b.graph().AddLiteral(TensorType::Of(DType::kF32, sizes), pair),
                      real};
}

// Sums x over the part of it that each result of the node multiplies by each group of weights.
Value* SumsOfGroups(Builder& b, const Node& node, Value* x, const WeightFormat& format) {
  if (node.Is(kMatMul)) {
    Dims sizes = ShapeOf(b, x);
    sizes.back() = format.groups();
    sizes.emplace_back(format.group_size);
    return Reduce(b, ReduceOp::kSum, Reshape(b, x, sizes), {-1}, /*keep_axes=*/false);
  }
  Dims window = DimsOf(node.input(1)->type.shape());
  window.front() = window.back() = 1;
  Dynamic<ConvAttributes> conv(node);
  conv.activation = {};
  Value* ones = FoldNewNode(b, Broadcast(b, b.Real(1, DType::kF32), window));
  return b.Add(kConv, {Reduce(b, ReduceOp::kSum, x, {-1}, /*keep_axes=*/true), ones}, conv);
}

// The node's residual, plus what the offsets of the weights add to its result.
Value* ResidualWithOffsets(Builder& b, const Node& node, Value* real, const QuantizedWeights& weights) {
  if (!weights.has_offsets()) return node.input(3);
  Value* sums = SumsOfGroups(b, node, Cast(b, real, DType::kF32), weights.format());
  Value* total =
      b.Add(kMatMul, {sums, weights.Offsets(b), nullptr, Cast(b, node.input(3), DType::kF32)}, MatMulAttributes{});
  return Cast(b, total, node.output()->type.dtype);
}

// A bias stays out of the pack if it would keep that from being folded, or if it is not finite: some of XNNPACK's
// microkernels for x86 lose a NaN.
Values PackedOperands(Builder& b, const Node& node, Value* x, Value* real, const QuantizedWeights& weights,
                      const QuantizedWeightAttributes& packed) {
  Value* bias = node.input(2);
  const bool packs_bias = bias != nullptr && IsFiniteConstant(bias);
  return {x, weights.Pack(b, packed, packs_bias ? bias : nullptr), packs_bias ? nullptr : bias,
          ResidualWithOffsets(b, node, real, weights)};
}

Value* AddDynamicGemm(Builder& b, const Node& node, const IntegerInput& input, const QuantizedWeights& weights,
                      CpuFeatures cpu) {
  const GemmKey key = GemmForSize(cpu, BestDynamicGemm(cpu, weights.format(), node.Is(kConv)),
                                  {weights.format(), node.output()->type.ElementCount()})
                          .key;
  const DynamicGemmAttributes gemm{QuantizedWeightAttributes::Of(weights.format(), key), node.output()->type.dtype};
  Values operands = PackedOperands(b, node, input.levels, input.real, weights, gemm.weights);
  operands.push_back(input.scales);
  if (node.Is(kMatMul)) {
    return b.Add(kDynamicMatMul, operands, DynamicMatMulAttributes{gemm, node.attributes<MatMulAttributes>()});
  }
  const Dynamic<ConvAttributes> conv(node);
  const TensorType& weight = node.input(1)->type;
  DynamicConvAttributes attributes{gemm, {}, node.attributes<ConvAttributes>()};
  std::copy(weight.sizes + 1, weight.sizes + weight.rank - 1, attributes.taps);
  std::vector<Binding> bindings = conv.bindings();
  for (Binding& binding : bindings) binding.word += offsetof(DynamicConvAttributes, conv) / sizeof(int64_t);
  return b.AddNode(kDynamicConv, operands, Words<DynamicConvAttributes>(attributes), bindings)[0];
}

std::optional<QuantizedWeights> WeightsOf(const Node& node) {
  const Value& weight = *node.input(1);
  const int rank = weight.type.rank;
  if (node.Is(kConv)) return QuantizedWeights::Match(weight, 0);
  const bool is_one_matrix =
      rank <= node.input(0)->type.rank && weight.type.ElementCount() == ElementsFrom(weight.type, rank - 2);
  return is_one_matrix && node.dynamic_words.empty() ? QuantizedWeights::Match(weight, rank - 1) : std::nullopt;
}

Value* FuseBothOperands(Rewriter& b, Node& node, CpuFeatures cpu) {
  if (!node.Is(kMatMul) && !node.Is(kConv)) return nullptr;
  const std::optional<RoundedInput> input =
      MatchInput(node.input(0), node.Is(kMatMul) ? 1 : node.input(0)->type.rank - 1);
  const std::optional<IntegerInput> fixed = input ? std::nullopt : MatchStaticInput(b, node.input(0));
  const std::optional<QuantizedWeights> weights = input || fixed ? WeightsOf(node) : std::nullopt;
  if (!weights) return nullptr;
  return AddDynamicGemm(b, node, input ? AddRounding(b, *input, weights->has_offsets()) : *fixed, *weights, cpu);
}

Value* FuseWeights(Rewriter& b, Node& node, CpuFeatures cpu) {
  // Weights that were small enough to be dequantized ahead of time are better off with the float kernel.
  if (!node.Is(kMatMul) || node.input(1)->constant) return nullptr;
  const std::optional<QuantizedWeights> weights = WeightsOf(node);
  if (!weights) return nullptr;
  const auto attributes = WeightOnlyMatMulAttributes::For(cpu, weights->format(), node.attributes<MatMulAttributes>());
  Value* x = node.input(0);
  return b.Add(kWeightOnlyMatMul, PackedOperands(b, node, x, x, *weights, attributes.weights), attributes);
}

// Weights that no integer kernel takes are dequantized ahead of time, so that they are packed only once too.
Value* DequantizeAhead(Rewriter& b, Node& node) {
  if ((!node.Is(kMatMul) && !node.Is(kConv)) || node.input(1)->constant) return nullptr;
  const Node* dequantize = Producer(BeforeViews(node.input(1), 0), kDequantize);
  if (dequantize == nullptr || !dequantize->input(0)->constant) return nullptr;
  Value* weight = AsConstant(b.graph(), node.input(1));
  return weight != nullptr ? b.AddLike(node, {node.input(0), weight, node.input(2), node.input(3)})[0] : nullptr;
}

}  // namespace

Error FuseDynamicQuantization(Graph& graph, Method& method, const PassContext& context) {
  if (!graph.MayHave({&kDequantize})) return {};
  return ApplyRules(graph, method, {},
                    {[&](Rewriter& b, Node& node) { return FuseBothOperands(b, node, context.cpu); },
                     [&](Rewriter& b, Node& node) { return FuseWeights(b, node, context.cpu); }, DequantizeAhead,
                     SliceQuantizedRows});
}

}  // namespace preheat
