#include "prepare/targets/cpu/pack_weights.h"

#include <algorithm>
#include <cstddef>

#include "kernels/cpu/conv/conv_loops.h"
#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/conv/dot_conv.h"
#include "kernels/cpu/conv/int8_depthwise.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/conv/winograd_conv.h"
#include "kernels/cpu/gemm/pack_halves.h"
#include "kernels/cpu/gemm/pack_pairs.h"
#include "kernels/cpu/matmul/pack_matmul.h"
#include "kernels/cpu/matmul/packed_matmul.h"
#include "prepare/graph/ops.h"
#include "prepare/targets/cpu/conv_costs.h"
#include "prepare/targets/cpu/gemm_for_node.h"

namespace preheat {
namespace {

bool PacksBias(const Node& node) {
  return node.input(2) == nullptr || node.input(2)->constant || !node.input(1)->constant;
}

// The length of each sum.
int64_t TermsOf(const Node& node) {
  const TensorType& weight = node.input(1)->type;
  return node.Is(kMatMul) ? weight.size(-2) : ColumnLength(LocalTensor(weight, nullptr));
}

// Adds consumer(x, pack(weight, bias), _, residual). A bias that would keep the pack from being folded stays out of it.
template <typename PackAttributes, typename Attributes>
Value* AddPacked(Builder& b, const Node& node, const WeightLayout& layout, const Kernel& pack,
                 const PackAttributes& packing, const Kernel& consumer, const Attributes& attributes) {
  const GemmType type = layout.type;
  Value* weight = node.input(1);
  Value* bias = node.input(2);
  Value* packed = b.Add(pack, {weight, PacksBias(node) ? bias : nullptr}, packing);
  if (type == GemmType::kBf16) {
    packed = b.Add(kPackHalves, {packed}, PackHalvesAttributes{DType::kBF16, packing.nr, TermsOf(node)});
  } else if (type == GemmType::kF16 && node.Is(kConv)) {
    packed = PanelsInF16(b, packed);
  }
  if (type == GemmType::kF16 && layout.kr == 2)
    packed = b.Add(kPackPairs, {packed}, PackPairsAttributes{packing.nr, TermsOf(node)});
  return b.Add(consumer, {node.input(0), packed, PacksBias(node) ? nullptr : bias, node.input(3)}, attributes);
}

Value* AddMatMul(Builder& b, const Node& node, const GemmKey& key) {
  Dynamic<PackedMatMulAttributes> attributes;
  attributes.tile = FloatTile::Of(key);
  attributes.matmul = node.attributes<MatMulAttributes>();
  attributes.Set(attributes.n, SizeOf(b, node.input(1), -1));
  const GemmType type = key.layout.type;
  return AddPacked(b, node, key.layout, kPackMatMul, PackMatMulAttributes{key.layout.nr},
                   type == GemmType::kF32    ? kPackedMatMul
                   : type == GemmType::kBf16 ? kBf16MatMul
                                             : kF16MatMul,
                   attributes);
}

// The packs rely on every attribute but the padding.
bool BindsOnlyPadding(const Node& node) {
  constexpr size_t kBegin = offsetof(ConvAttributes, window.pad_before) / sizeof(int64_t);
  return std::all_of(node.dynamic_words.begin(), node.dynamic_words.end(),
                     [](uint32_t word) { return word >= kBegin && word < kBegin + 2 * kMaxSpatialRank; });
}

// Describes a conv in `packed`, which lies within `attributes`.
template <typename Attributes>
void Describe(Builder& b, const Node& node, const GemmKey& key, Dynamic<Attributes>& attributes,
              PackedConvAttributes& packed) {
  const Dynamic<ConvAttributes> conv(node);
  Value* weight = node.input(1);
  packed.tile = FloatTile::Of(key);
  packed.conv = node.attributes<ConvAttributes>();
  for (int axis = 0; axis < weight->type.rank; ++axis)
    attributes.Set(packed.weight_sizes[axis], SizeOf(b, weight, axis));
  for (int axis = 0; axis < kMaxSpatialRank; ++axis) {
    attributes.Set(packed.conv.window.pad_before[axis], conv.Get(conv.window.pad_before[axis]));
    attributes.Set(packed.conv.window.pad_after[axis], conv.Get(conv.window.pad_after[axis]));
  }
}

Value* AddWinogradConv(Builder& b, const Node& node, const GemmForm& form) {
  const WeightLayout& layout = form.microkernel->key.layout;
  const int64_t size = form.winograd_size;
  Dynamic<WinogradAttributes> attributes;
  Describe(b, node, form.microkernel->key, attributes, attributes.packed);
  attributes.blocks = CheapestWinogradBlocks(node, form);
  attributes.pieces = form.pieces;
  const Kernel& in_f32 = size == 2 ? kWinogradConv2 : kWinogradConv4;
  const Kernel& in_f16 = size == 2 ? kF16WinogradConv2 : kF16WinogradConv4;
  return AddPacked(b, node, layout, kPackWinograd, attributes.Packing(size),
                   layout.type == GemmType::kF16 ? in_f16 : in_f32, attributes);
}

Value* AddConv(Builder& b, const Node& node, const GemmForm& form) {
  if (form.winograd_size != 0) return AddWinogradConv(b, node, form);
  const WeightLayout& layout = form.microkernel->key.layout;
  const GemmType type = layout.type;
  Dynamic<PackedConvAttributes> attributes;
  Describe(b, node, form.microkernel->key, attributes, attributes);
  if (form.is_dot)
    return AddPacked(b, node, layout, kPackDotConv, PackConvAttributes::For(attributes.conv, 0), kDotConv, attributes);
  if (IsDepthwise(node)) {
    return AddPacked(b, node, layout, kPackConv, DepthwisePacking(attributes.conv),
                     type == GemmType::kF16 ? kF16DepthwiseConv : kDepthwiseConv, attributes);
  }
  return AddPacked(b, node, layout, kPackConv, PackConvAttributes::For(attributes.conv, attributes.tile.nr),
                   type == GemmType::kF32    ? kPackedConv
                   : type == GemmType::kBf16 ? kBf16Conv
                                             : kF16Conv,
                   attributes);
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
  return weight.is_static() && weight.size(-1) == 1 && groups > 1 && weight.sizes[0] / groups < kDepthwisePanelWidth &&
         ColumnLength(LocalTensor(weight, nullptr)) <= kMaxPlainSum;
}

bool AllowsF16Arithmetic(const Node& node) {
  // A depthwise conv adds all its terms one after another, whereas a GEMM adds them in chunks.
  constexpr int64_t kMaxDepthwiseTaps = 64;
  if (!IsPackable(node) || node.output()->type.dtype != DType::kF16 || !PacksBias(node)) return false;
  if (node.Is(kConv) && !node.input(1)->constant) return false;
  return TermsOf(node) <= (IsDepthwise(node) ? kMaxDepthwiseTaps : kMaxF16Sum);
}

GemmForm LikelyForm(const Node& node, CpuFeatures cpu, GemmType type) { return FormsByCost(node, cpu, type).front(); }

Value* PanelsInF16(Builder& b, Value* panels) {
  return b.Add(kPackHalves, {panels}, PackHalvesAttributes{DType::kF16, 0, 0});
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
  PackInt8(graph, node, Int8Tile::Of(GemmForNode(node, cpu, GemmType::kInt8).key), kPackInt8Conv, kInt8Conv);
}

}  // namespace preheat
