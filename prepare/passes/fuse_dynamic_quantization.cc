#include "prepare/passes/fuse_dynamic_quantization.h"

#include <algorithm>
#include <cstddef>

#include "kernels/portable/views.h"
#include "kernels/xnnpack/dynamic/conv.h"
#include "kernels/xnnpack/dynamic/matmul.h"
#include "kernels/xnnpack/dynamic/quantize.h"
#include "prepare/passes/match.h"
#include "prepare/passes/quantized_weights.h"

namespace preheat {
namespace {

// views(dequantize(views(quantize(x)))), with the parameters that `choose` gives for x.
struct RoundedInput {
  Node* choose = nullptr;
  std::vector<const Node*> views;  // From the quantize on.
};

bool Rearranges(const Node& node) { return node.Is(kReshape) || node.Is(kUnsqueeze) || node.Is(kPermute); }

Value* BeforeViews(Value* value, std::vector<const Node*>& views) {
  for (; value->producer != nullptr && Rearranges(*value->producer); value = value->producer->input(0)) {
    views.insert(views.begin(), value->producer);
  }
  return value;
}

// Whether the node converts with the chosen scale and zero point, each applied to the block that it was chosen for.
bool UsesChosen(const Node& node, const Node& choose) {
  const bool single = choose.attributes<ChooseQuantizationAttributes>().first_axis == 0;
  for (size_t i = 0; i < 2; ++i) {
    std::vector<const Node*> views;
    Value* parameter = node.input(1 + i);
    if (parameter == nullptr || (single ? BeforeViews(parameter, views) : parameter) != choose.output(i)) return false;
  }
  return node.bound_words.empty();
}

int64_t ElementsFrom(const TensorType& type, int64_t axis) {
  return TensorType::Of(type.dtype, type.shape().subspan(axis, type.rank - axis)).ElementCount();
}

// Whether the views leave the blocks that share a scale in their order, each made of whole units: the last `unit_rank`
// axes of `real`. Sizes that vary and have one bound are taken to be equal, as the exporter has assumed.
bool KeepsBlocks(const RoundedInput& input, const TensorType& real, int unit_rank) {
  const int64_t first_axis = input.choose->attributes<ChooseQuantizationAttributes>().first_axis;
  if (first_axis == 0) return true;
  const int64_t block = ElementsFrom(input.choose->input(0)->type, first_axis);
  for (const Node* view : input.views) {
    if (!view->Is(kPermute)) continue;
    const Axes axes = AxesOf(*view);
    int64_t kept = 0;
    while (kept < static_cast<int64_t>(axes.size()) && axes[kept] == kept) ++kept;
    const int64_t moved = ElementsFrom(view->input(0)->type, kept);
    if (moved == 0 || block % moved != 0) return false;
  }
  const int64_t unit = ElementsFrom(real, real.rank - unit_rank);
  return unit != 0 && (real.is_static() ? block % unit == 0 : block == unit);
}

std::optional<RoundedInput> MatchInput(Value* real, int unit_rank) {
  RoundedInput input;
  const Node* dequantize = Producer(BeforeViews(real, input.views), kDequantize);
  if (dequantize == nullptr) return std::nullopt;
  const size_t outer_views = input.views.size();
  const Node* quantize = Producer(BeforeViews(dequantize->input(0), input.views), kQuantize);
  if (quantize == nullptr) return std::nullopt;
  std::vector<const Node*> ignored;
  input.choose = Producer(BeforeViews(quantize->input(1), ignored), kChooseQuantization);
  if (input.choose == nullptr || !input.choose->bound_words.empty()) return std::nullopt;

  const auto choose = input.choose->attributes<ChooseQuantizationAttributes>();
  const auto to = quantize->attributes<QuantizeAttributes>();
  const auto from = dequantize->attributes<DequantizeAttributes>();
  // With one scale for all, it makes no difference which side of a view a conversion is on.
  const bool single = choose.first_axis == 0;
  if (!single && input.views.size() != outer_views) return std::nullopt;
  Value* x = quantize->input(0);
  if (single && x != input.choose->input(0)) x = BeforeViews(x, input.views);
  if (x != input.choose->input(0) || !UsesChosen(*quantize, *input.choose) || !UsesChosen(*dequantize, *input.choose) ||
      to.min != choose.min || to.max != choose.max || to.group_size != 0 || from.group_size != 0 ||
      from.packed_bits != 0 || !KeepsBlocks(input, real->type, unit_rank)) {
    return std::nullopt;
  }
  return input;
}

Value* AddProduct(Builder& b, const Node& node, const RoundedInput& input, const QuantizedWeights& weights) {
  const Values quantized = b.AddAll(kQuantizeDynamically, {Cast(b, input.choose->input(0), DType::kF32)},
                                    input.choose->attributes<ChooseQuantizationAttributes>());
  Value* levels = quantized[0];
  for (const Node* view : input.views) levels = b.AddLike(*view, {levels})[0];

  const dynamic::ProductAttributes product{dynamic::BestLayout(weights.format()), node.output()->type.dtype};
  Value* bias = node.input(2);
  const bool packs_bias = bias != nullptr && bias->constant;
  const Values operands = {levels, weights.Pack(b, product.layout, packs_bias ? bias : nullptr),
                           packs_bias ? nullptr : bias, node.input(3), quantized[1]};
  if (node.Is(kMatMul)) {
    return b.Add(kDynamicMatMul, operands, DynamicMatMulAttributes{product, node.attributes<MatMulAttributes>()});
  }
  const Bound<ConvAttributes> conv(node);
  const TensorType& weight = node.input(1)->type;
  DynamicConvAttributes attributes{product, {}, node.attributes<ConvAttributes>()};
  std::copy(weight.sizes + 1, weight.sizes + weight.rank - 1, attributes.taps);
  std::vector<Binding> bindings = conv.bindings();
  for (Binding& binding : bindings) binding.word += offsetof(DynamicConvAttributes, conv) / sizeof(int64_t);
  return b.AddNode(kDynamicConv, operands, Words<DynamicConvAttributes>(attributes), bindings)[0];
}

Value* Fuse(Rewriter& b, Node& node) {
  const bool is_matmul = node.Is(kMatMul) && node.bound_words.empty();
  if (!is_matmul && !node.Is(kConv)) return nullptr;
  const TensorType& x = node.input(0)->type;
  const TensorType& weight = node.input(1)->type;
  if (is_matmul && (weight.rank > x.rank || weight.ElementCount() != ElementsFrom(weight, weight.rank - 2)))
    return nullptr;
  const std::optional<RoundedInput> input = MatchInput(node.input(0), is_matmul ? 1 : x.rank - 1);
  if (!input) return nullptr;
  const auto weights = QuantizedWeights::Match(*node.input(1), is_matmul ? weight.rank - 1 : 0);
  return weights ? AddProduct(b, node, *input, *weights) : nullptr;
}

}  // namespace

Error FuseDynamicQuantization(Graph& graph, Method& method) { return ApplyRules(graph, method, {}, {Fuse}); }

}  // namespace preheat
