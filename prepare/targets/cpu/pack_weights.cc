#include "prepare/targets/cpu/pack_weights.h"

#include <algorithm>
#include <cstddef>

#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/conv/int8_depthwise.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/conv/winograd_conv.h"
#include "kernels/cpu/gemm/pack_halves.h"
#include "kernels/cpu/matmul/pack_matmul.h"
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

// Adds a consumer that multiplies in a half type, for constant weights with this K and a constant bias.
template <typename PackAttributes, typename Attributes>
Value* AddInHalves(Builder& b, const Node& node, const Kernel& pack, const PackAttributes& packing, int64_t k,
                   GemmType type, const Kernel& consumer, const Attributes& attributes) {
  Value* panels = b.Add(pack, {node.input(1), node.input(2)}, packing);
  Value* halves = b.Add(kPackHalves, {panels},
                        PackHalvesAttributes{type == GemmType::kBf16 ? DType::kBF16 : DType::kF16, packing.nr, k});
  return b.Add(consumer, {node.input(0), halves, nullptr, node.input(3)}, attributes);
}

Value* AddMatMul(Builder& b, const Node& node, const GemmKey& key) {
  Dynamic<PackedMatMulAttributes> attributes;
  attributes.tile = FloatTile::Of(key);
  attributes.matmul = node.attributes<MatMulAttributes>();
  attributes.Set(attributes.n, SizeOf(b, node.input(1), -1));
  const PackMatMulAttributes packing{key.layout.nr};
  if (key.layout.type == GemmType::kF32) return AddPacked(b, node, kPackMatMul, packing, kPackedMatMul, attributes);
  return AddInHalves(b, node, kPackMatMul, packing, node.input(1)->type.size(-2), key.layout.type,
                     key.layout.type == GemmType::kBf16 ? kBf16MatMul : kF16MatMul, attributes);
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
  double lowest = 9 * pairs * (tiles(1) + kWeightCost);
  for (const int64_t size : {2, 4}) {
    const auto points = static_cast<double>((size + 2) * (size + 2));
    const double cost = points * (pairs * (tiles(size) + kWeightCost) + tiles(size) * channels * kTransformCost);
    if (cost < lowest) {
      lowest = cost;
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
  attributes.tile = FloatTile::Of(form.microkernel->key);
  attributes.conv = node.attributes<ConvAttributes>();
  for (int axis = 0; axis < weight->type.rank; ++axis)
    attributes.Set(attributes.weight_sizes[axis], SizeOf(b, weight, axis));
  for (int axis = 0; axis < kMaxSpatialRank; ++axis) {
    attributes.Set(attributes.conv.window.pad_before[axis], conv.Get(conv.window.pad_before[axis]));
    attributes.Set(attributes.conv.window.pad_after[axis], conv.Get(conv.window.pad_after[axis]));
  }

  if (IsDepthwise(node)) return AddPacked(b, node, kPackConv, DepthwisePacking(conv), kDepthwiseConv, attributes);
  if (const int64_t size = form.winograd_size; size != 0) {
    return AddPacked(b, node, kPackWinograd, PackWinogradAttributes{attributes.tile.nr, size},
                     size == 2 ? kWinogradConv2 : kWinogradConv4, attributes);
  }
  const PackConvAttributes packing = PackConvAttributes::For(conv, attributes.tile.nr);
  const GemmType type = form.microkernel->key.layout.type;
  if (type == GemmType::kF32) return AddPacked(b, node, kPackConv, packing, kPackedConv, attributes);
  return AddInHalves(b, node, kPackConv, packing, ColumnLength(LocalTensor(weight->type, nullptr)), type,
                     type == GemmType::kBf16 ? kBf16Conv : kF16Conv, attributes);
}

// Replaces a node by what `add` builds, and tells whether the kernels' shape rules accepted that.
template <typename Add>
bool ReplaceUnlessRefused(Graph& graph, Node& node, const Add& add) {
  const Node* last_before = node.previous;
  Builder b(graph, node);
  Value* result = add(b);
  if (!b.ok()) {
    while (node.previous != last_before) Graph::Erase(*node.previous);
    return false;
  }
  Graph::Replace(*node.output(), *result);
  Graph::Erase(node);
  return true;
}

template <typename Tile>
bool PackInt8(Graph& graph, Node& node, const Tile& tile, const Kernel& pack, const Kernel& consumer) {
  PackedInt8Attributes<Tile> attributes{tile, {}, node.attributes<QuantizedConvAttributes>()};
  std::copy_n(node.input(1)->type.sizes, node.input(1)->type.rank, attributes.weight_sizes);
  return ReplaceUnlessRefused(graph, node, [&](Builder& b) {
    Value* packed = b.Add(pack, {node.input(1), node.input(2), node.input(3)}, attributes);
    return b.Add(consumer, {node.input(0), packed}, attributes);
  });
}

}  // namespace

bool IsPackable(const Node& node) {
  return node.Is(kMatMul) ? node.dynamic_words.empty() : node.Is(kConv) && BindsOnlyPadding(node);
}

// With as many filters in a group as fill a vector, the group is a fair GEMM. Only a GEMM keeps the sum
// over a very long window accurate.
bool IsDepthwise(const Node& node) {
  if (!node.Is(kConv)) return false;
  const TensorType& weight = node.input(1)->type;
  const int64_t groups = node.attributes<ConvAttributes>().groups;
  return weight.is_static() && weight.size(-1) == 1 && groups > 1 && weight.sizes[0] / groups < kMaxLanes &&
         ColumnLength(LocalTensor(weight, nullptr)) <= kMaxPlainSum;
}

bool AllowsWinograd(const Node& node) {
  const TensorType& weight = node.input(1)->type;
  return node.Is(kConv) && node.input(1)->constant && weight.rank == 4 && weight.sizes[1] == 3 &&
         weight.sizes[2] == 3 && SuitsWinograd(node.attributes<ConvAttributes>());
}

GemmForm LikelyForm(const Node& node, CpuFeatures cpu) {
  const int64_t winograd_size = AllowsWinograd(node) ? WinogradSize(node) : 0;
  return {winograd_size != 0 ? &BestDirectGemm(cpu) : BestGemm(cpu, GemmType::kF32), winograd_size};
}

Value* AddPackedGemm(Builder& b, const Node& node, const GemmForm& form) {
  return node.Is(kMatMul) ? AddMatMul(b, node, form.microkernel->key) : AddConv(b, node, form);
}

void PackWeights(Graph& graph, Node& node, const GemmForm& form) {
  ReplaceUnlessRefused(graph, node, [&](Builder& b) { return AddPackedGemm(b, node, form); });
}

void PackInt8Weights(Graph& graph, Node& node, CpuFeatures cpu) {
  if (!node.Is(kQuantizedConv) || !node.dynamic_words.empty() || !node.input(1)->type.is_static()) return;
  const TensorType& weight = node.input(1)->type;
  if (weight.size(-1) == 1 && weight.sizes[0] > 1) {
    const int64_t taps = weight.ElementCount() / weight.sizes[0];
    const Int8DepthwiseMicrokernel* depthwise = BestInt8Depthwise(cpu, taps);
    if (depthwise != nullptr && PackInt8(graph, node, depthwise->TileFor(taps), kPackInt8Depthwise, kInt8Depthwise))
      return;
  }
  PackInt8(graph, node, Int8Tile::Of(BestGemm(cpu, GemmType::kInt8)->key), kPackInt8Conv, kInt8Conv);
}

}  // namespace preheat
