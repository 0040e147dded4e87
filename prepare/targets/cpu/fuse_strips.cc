#include "prepare/targets/cpu/fuse_strips.h"

#include <algorithm>

#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/conv/strip_conv.h"
#include "kernels/cpu/features/caches.h"
#include "prepare/passes/match.h"
#include "prepare/targets/cpu/pack_weights.h"
#include "prepare/targets/f16.h"

namespace preheat {
namespace {

// Fusing pays if the tensors between the convs would not stay in the level 2 cache. All the weights must stay there,
// since each line meets them all.
struct StripLimits {
  int64_t min_expanded_bytes;
  int64_t max_weight_bytes;  // For each conv.
};

StripLimits LimitsOf(CpuFeatures cpu) {
  if (!cpu.Has(isa::kNeon)) return {384 << 10, 128 << 10};  // These were timed.
  const int64_t cache = CachesOf(cpu).level2_bytes;
  return {cache * 3 / 8, cache * 5 / 16};
}

bool HasFixedFilters(const Node* conv) {
  return conv != nullptr && conv->Is(kConv) && conv->dynamic_words.empty() && conv->input(1)->constant &&
         conv->input(1)->type.rank == 4 && (conv->input(2) == nullptr || conv->input(2)->constant);
}

bool Projects(const Node* conv) {
  return HasFixedFilters(conv) && IsProjection(conv->input(1)->type.sizes, conv->attributes<ConvAttributes>());
}

PackedConvAttributes AttributesOf(const Node& conv, const FloatTile& tile) {
  PackedConvAttributes attributes{tile, {}, conv.attributes<ConvAttributes>()};
  std::copy_n(conv.input(1)->type.sizes, 4, attributes.weight_sizes);
  return attributes;
}

Value* Pack(Builder& b, const Node& conv, const FloatTile& tile, GemmType type) {
  const auto attributes = conv.attributes<ConvAttributes>();
  Value* panels =
      b.Add(kPackConv, {conv.input(1), conv.input(2)},
            IsDepthwise(conv) ? DepthwisePacking(attributes) : PackConvAttributes::For(attributes, tile.nr));
  return type == GemmType::kF16 ? PanelsInF16(b, panels) : panels;
}

// Adds the fused node if these convs and the one before them suit it. `last` may be null.
Value* AddChain(Builder& b, const Node* depthwise, const Node* last, CpuFeatures cpu, GemmType type) {
  if (!HasFixedFilters(depthwise) || !IsDepthwise(*depthwise) || depthwise->input(3) != nullptr) return nullptr;
  const Node* first = ExclusiveProducer(depthwise->input(0), kConv);
  if (!HasFixedFilters(first) || first->input(3) != nullptr || LikelyForm(*first, cpu, type).winograd_size != 0 ||
      first->output()->type.ByteSize() < LimitsOf(cpu).min_expanded_bytes) {
    return nullptr;
  }
  for (const Node* conv : {first, depthwise, last}) {
    if (conv == nullptr) continue;
    const bool has_type =
        type == GemmType::kF16 ? AllowsF16Arithmetic(*conv) : conv->output()->type.dtype == DType::kF32;
    if (!has_type || conv->input(1)->type.ByteSize() > LimitsOf(cpu).max_weight_bytes) return nullptr;
  }
  // The fused kernel multiplies with NEON, which loses more against SME2 than fusing gains.
  if (LikelyForm(*first, cpu, type).microkernel->uses_sme()) return nullptr;
  const FloatTile tile = FloatTile::Of(BestDirectGemm(cpu, type).key);
  StripConvAttributes attributes{AttributesOf(*first, tile), AttributesOf(*depthwise, tile), 0, {}};
  Values operands = {first->input(0), Pack(b, *first, tile, type), Pack(b, *depthwise, tile, type)};
  if (last != nullptr) {
    attributes.last_filters = last->input(1)->type.sizes[0];
    attributes.last_activation = last->attributes<ConvAttributes>().activation;
    operands.insert(operands.end(), {Pack(b, *last, tile, type), last->input(3)});
  }
  return b.Add(type == GemmType::kF16 ? kF16StripConv : kStripConv, operands, attributes);
}

// `type` is the arithmetic, kF32 or kF16, and only convs of that dtype are fused.
Error FuseStripsIn(GemmType type, Graph& graph, Method& method, const PassContext& context) {
  if (!graph.MayHave({&kConv})) return {};
  const Rule fuse_three = [&](Rewriter& b, Node& node) {
    return Projects(&node) ? AddChain(b, ExclusiveProducer(node.input(0), kConv), &node, context.cpu, type) : nullptr;
  };
  const Rule fuse_two = [&](Rewriter& b, Node& node) { return AddChain(b, &node, nullptr, context.cpu, type); };
  PREHEAT_TRY(ApplyRules(graph, method, {}, {fuse_three}));
  return ApplyRules(graph, method, {}, {fuse_two});
}

}  // namespace

Error FuseStrips(Graph& graph, Method& method, const PassContext& context) {
  return FuseStripsIn(GemmType::kF32, graph, method, context);
}

Error FuseF16Strips(Graph& graph, Method& method, const PassContext& context) {
  return HasF16Arithmetic(context.cpu) ? FuseStripsIn(GemmType::kF16, graph, method, context) : Error();
}

}  // namespace preheat
