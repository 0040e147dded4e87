#include "prepare/targets/cpu/fuse_int8_strips.h"

#include <algorithm>

#include "kernels/cpu/conv/int8_depthwise.h"
#include "kernels/cpu/conv/int8_strip_conv.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/features/caches.h"
#include "prepare/passes/match.h"
#include "prepare/targets/cpu/fuse_strips.h"

namespace preheat {
namespace {

constexpr int64_t kCacheBytes = CachesOf(isa::kArm64).level2_bytes;
// A smaller tensor stays in the cache anyway.
constexpr int64_t kMinExpandedBytes = kCacheBytes * 3 / 4;
// The lines of a strip stay in the cache together with all the weights, and are enough to pay for starting three
// kernels.
constexpr int64_t kStripBytes = kCacheBytes * 3 / 8;
constexpr int64_t kMaxWeightBytes = kCacheBytes / 4;

bool HasFewFilters(const Node* conv) {
  return conv != nullptr && conv->dynamic_words.empty() && conv->output()->type.rank == 4 &&
         conv->input(1)->type.ByteSize() <= kMaxWeightBytes;
}

// The SME unit needs longer products than those of a strip.
bool SuitsStrips(const Node* conv) {
  return HasFewFilters(conv) && !DescribeGemm(conv->attributes<Int8ConvAttributes>().tile.key())->uses_sme();
}

// Adds the fused node if these convs and the one before them suit it. `last` may be null.
Value* AddChain(Builder& b, const Node* depthwise, const Node* last) {
  if (!HasFewFilters(depthwise)) return nullptr;
  const Node* first = ExclusiveProducer(depthwise->input(0), kInt8Conv);
  if (!SuitsStrips(first) || first->output()->type.ByteSize() < kMinExpandedBytes) return nullptr;
  const auto middle = depthwise->attributes<Int8DepthwiseAttributes>();
  const Window& window = middle.quantized.conv.window;
  const TensorType& wide = first->output()->type;
  const int64_t line_pixels =
      SaturatingAdd(SaturatingMultiply(window.stride[0], wide.sizes[2]), depthwise->output()->type.sizes[2]);
  // The depthwise microkernel computes two lines at a time.
  const int64_t lines = std::max<int64_t>(kStripBytes / wide.sizes[3] / line_pixels / 2, 1) * 2;
  Int8StripAttributes attributes{first->attributes<Int8ConvAttributes>(),
                                 middle.tile,
                                 {middle.weight_sizes[1], middle.weight_sizes[2]},
                                 window,
                                 middle.quantized.input_zero_point,
                                 middle.quantized.result,
                                 {},
                                 0,
                                 {},
                                 lines};
  // Lines that one strip keeps for the next are moved, so they should be few.
  if (attributes.first.quantized.conv.transposed != 0 || (middle.weight_sizes[1] - 1) * window.dilation[0] > 2 * lines)
    return nullptr;
  Values operands = {first->input(0), first->input(1), depthwise->input(1)};
  if (last != nullptr) {
    const auto projection = last->attributes<Int8ConvAttributes>();
    attributes.last_tile = projection.tile;
    attributes.last_filters = projection.weight_sizes[0];
    attributes.last_result = projection.quantized.result;
    operands.push_back(last->input(1));
  }
  return b.Add(kInt8StripConv, operands, attributes);
}

Value* FuseThree(Rewriter& b, Node& node) {
  if (!node.Is(kInt8Conv) || !SuitsStrips(&node)) return nullptr;
  const auto last = node.attributes<Int8ConvAttributes>();
  if (!IsProjection(last.weight_sizes, last.quantized.conv)) return nullptr;
  return AddChain(b, ExclusiveProducer(node.input(0), kInt8Depthwise), &node);
}

Value* FuseTwo(Rewriter& b, Node& node) { return node.Is(kInt8Depthwise) ? AddChain(b, &node, nullptr) : nullptr; }

}  // namespace

Error FuseInt8Strips(Graph& graph, Method& method, const PassContext& context) {
  if (!graph.MayHave({&kInt8Depthwise})) return {};
  if (!context.cpu.Has(isa::kArm64 | isa::kDotProduct)) return {};
  PREHEAT_TRY(ApplyRules(graph, method, {FuseThree}));
  return ApplyRules(graph, method, {FuseTwo});
}

}  // namespace preheat
