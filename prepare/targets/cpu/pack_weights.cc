#include "prepare/targets/cpu/pack_weights.h"

#include <algorithm>
#include <cstddef>

#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/conv/winograd_conv.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/pack_halves.h"
#include "kernels/cpu/matmul/packed_matmul.h"
#include "prepare/graph/ops.h"

namespace preheat {
namespace {

// The costs, in multiply-adds, of fetching one weight from memory and of transforming one number.
constexpr double kWeightCost = 16;
constexpr double kTransformCost = 10;

// Adds consumer(x, pack(weight, bias), _, residual). A bias that would keep the pack from being folded stays out of it.
template <typename PackAttributes, typename Attributes>
Value* AddPacked(Builder& b, const Node& node, const Kernel& pack, const PackAttributes& packing,
                 const Kernel& consumer, const Attributes& attributes) {
  Value* weight = node.input(1);
  Value* bias = node.input(2);
  const bool packs_bias = bias != nullptr && (bias->constant || !weight->constant);
  Value* packed = b.Add(pack, {weight, packs_bias ? bias : nullptr}, packing);
  return b.Add(consumer, {node.input(0), packed, packs_bias ? nullptr : bias, node.input(3)}, attributes);
}

// The same with products in a half type, for constant weights of this depth and a constant bias.
template <typename PackAttributes, typename Attributes>
Value* AddInHalves(Builder& b, const Node& node, const Kernel& pack, const PackAttributes& packing, int64_t depth,
                   DType arithmetic, const Kernel& consumer, const Attributes& attributes) {
  Value* panels = b.Add(pack, {node.input(1), node.input(2)}, packing);
  Value* halves = b.Add(kPackHalves, {panels}, PackHalvesAttributes{arithmetic, packing.width, depth});
  return b.Add(consumer, {node.input(0), halves, nullptr, node.input(3)}, attributes);
}

Value* AddMatMul(Builder& b, const Node& node, const Microkernels& set) {
  Dynamic<PackedMatMulAttributes> attributes;
  attributes.tile = set.tile;
  attributes.matmul = node.attributes<MatMulAttributes>();
  attributes.Set(attributes.columns, SizeOf(b, node.input(1), -1));
  const PackMatMulAttributes packing{set.tile.columns};
  if (set.arithmetic == DType::kF32) return AddPacked(b, node, kPackMatMul, packing, kPackedMatMul, attributes);
  return AddInHalves(b, node, kPackMatMul, packing, node.input(1)->type.size(-2), set.arithmetic,
                     set.arithmetic == DType::kBF16 ? kBf16MatMul : kF16MatMul, attributes);
}

// The size of the Winograd tile that makes a conv cheapest, or 0 if none beats the direct form.
int64_t WinogradSize(const Node& node) {
  const TensorType& weight = node.input(1)->type;
  const TensorType& out = node.output()->type;
  const auto pairs = static_cast<double>(weight.sizes[0] * weight.sizes[3]);
  const auto channels = static_cast<double>(weight.sizes[0] + weight.sizes[3]);
  const auto tiles = [&](int64_t size) {
    return static_cast<double>(out.sizes[0] * DivideRoundingUp(out.sizes[1], size) *
                               DivideRoundingUp(out.sizes[2], size));
  };
  int64_t best = 0;
  double least = 9 * pairs * (tiles(1) + kWeightCost);
  for (const int64_t size : {2, 4}) {
    const auto points = static_cast<double>((size + 2) * (size + 2));
    const double cost = points * (pairs * (tiles(size) + kWeightCost) + tiles(size) * channels * kTransformCost);
    if (cost < least) {
      least = cost;
      best = size;
    }
  }
  return best;
}

// The packs rely on every attribute but the padding.
bool BindsOnlyPadding(const Node& node) {
  constexpr size_t kBegin = offsetof(ConvAttributes, window.pad_before) / sizeof(int64_t);
  return std::all_of(node.dynamic_words.begin(), node.dynamic_words.end(),
                     [](uint32_t word) { return word >= kBegin && word < kBegin + 2 * kMaxSpatialRank; });
}

Value* AddConv(Builder& b, const Node& node, const GemmForm& form) {
  const Dynamic<ConvAttributes> conv(node);
  Value* weight = node.input(1);
  Dynamic<PackedConvAttributes> attributes;
  attributes.tile = form.microkernels->tile;
  attributes.conv = node.attributes<ConvAttributes>();
  for (int axis = 0; axis < weight->type.rank; ++axis)
    attributes.Set(attributes.weight_sizes[axis], SizeOf(b, weight, axis));
  for (int axis = 0; axis < kMaxSpatialRank; ++axis) {
    attributes.Set(attributes.conv.window.pad_before[axis], conv.Get(conv.window.pad_before[axis]));
    attributes.Set(attributes.conv.window.pad_after[axis], conv.Get(conv.window.pad_after[axis]));
  }

  if (IsDepthwise(node)) return AddPacked(b, node, kPackConv, DepthwisePacking(conv), kDepthwiseConv, attributes);
  if (const int64_t size = form.winograd_size; size != 0) {
    return AddPacked(b, node, kPackWinograd, PackWinogradAttributes{attributes.tile.columns, size},
                     size == 2 ? kWinogradConv2 : kWinogradConv4, attributes);
  }
  const PackConvAttributes packing = PackConvAttributes::For(conv, attributes.tile);
  const DType arithmetic = form.microkernels->arithmetic;
  if (arithmetic == DType::kF32) return AddPacked(b, node, kPackConv, packing, kPackedConv, attributes);
  return AddInHalves(b, node, kPackConv, packing, DepthOf(LocalTensor(weight->type, nullptr)), arithmetic,
                     arithmetic == DType::kBF16 ? kBf16Conv : kF16Conv, attributes);
}

}  // namespace

bool IsPackable(const Node& node) {
  return node.Is(kMatMul) ? node.dynamic_words.empty() : node.Is(kConv) && BindsOnlyPadding(node);
}

// With as many filters in a group as fill a vector, the group is a fair matrix product.
bool IsDepthwise(const Node& node) {
  if (!node.Is(kConv)) return false;
  const TensorType& weight = node.input(1)->type;
  const int64_t groups = node.attributes<ConvAttributes>().groups;
  return weight.is_static() && weight.size(-1) == 1 && groups > 1 && weight.sizes[0] / groups < kMaxLanes;
}

bool AllowsWinograd(const Node& node) {
  const TensorType& weight = node.input(1)->type;
  return node.Is(kConv) && node.input(1)->constant && weight.rank == 4 && weight.sizes[1] == 3 &&
         weight.sizes[2] == 3 && SuitsWinograd(node.attributes<ConvAttributes>());
}

GemmForm LikelyForm(const Node& node) { return {&BestMicrokernels(), AllowsWinograd(node) ? WinogradSize(node) : 0}; }

Value* AddPackedGemm(Builder& b, const Node& node, const GemmForm& form) {
  return node.Is(kMatMul) ? AddMatMul(b, node, *form.microkernels) : AddConv(b, node, form);
}

void PackWeights(Graph& graph, Node& node, const GemmForm& form) {
  const Node* last_before = node.previous;
  Builder b(graph, node);
  Value* result = AddPackedGemm(b, node, form);
  if (b.ok()) {
    Graph::Replace(*node.output(), *result);
    Graph::Erase(node);
  } else {
    while (node.previous != last_before) Graph::Erase(*node.previous);
  }
}

}  // namespace preheat
