#include "prepare/passes/input_regions.h"

#include <algorithm>
#include <numeric>

#include "kernels/portable/concat.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_conv.h"
#include "kernels/portable/quantized_elementwise.h"
#include "kernels/portable/quantized_pool.h"
#include "kernels/portable/resize.h"
#include "kernels/portable/softmax.h"
#include "prepare/graph/ops.h"

namespace preheat {
namespace {

int64_t DivideRoundingDown(int64_t n, int64_t step) { return n / step - (n % step < 0 ? 1 : 0); }

// A tile of a node's result, and the rows of input 0 that it is computed from.
struct TileRequest {
  const Node& node;
  int axis;
  Rows rows;
  Rows source;
  const Values& operands;
};

// The tiling rule of one primitive. Operands after the first broadcast to the result, unless they are weights.
struct TilingRule {
  const Kernel* kernel;
  // Narrows down the region of input 0, which starts as the result's own rows. It returns false if there is none.
  bool (*find_region)(const Node& node, InputRegion& region);
  // Null if a tile is the same node on smaller operands.
  Value* (*add_tile)(Builder& b, const TileRequest& tile) = nullptr;
};

// Adds a tile's node with new leading attributes. Those of a quantized primitive begin with its float twin's.
template <typename Attributes>
Value* AddWith(Builder& b, const TileRequest& tile, const Attributes& attributes) {
  std::vector<int64_t> words(tile.node.attribute_words.begin(), tile.node.attribute_words.end());
  words.resize(std::max(words.size(), WordCount<Attributes>()));
  std::memcpy(words.data(), &attributes, sizeof(attributes));
  return b.AddNode(*tile.node.kernel, tile.operands, words, {})[0];
}

// Cuts a tile out of `computed`, whose first row is row `first` of the whole result.
Value* Crop(Builder& b, const TileRequest& tile, Value* computed, int64_t first) {
  return Slice(b, computed, tile.axis, tile.rows.first - first, tile.rows.end - first);
}

int64_t ExtentOf(const Window& window, int spatial_axis, int64_t taps) {
  return (taps - 1) * window.dilation[spatial_axis] + 1;
}

// A window that lies wholly in the padding is declined, since its region would be empty.
bool FindWindowRegion(const Window& window, int64_t taps, InputRegion& region) {
  const int i = region.axis - 1;
  const int64_t extent = ExtentOf(window, i, taps);
  region.stride = window.stride[i];
  region.before = window.pad_before[i];
  region.after = extent - 1 - region.before;
  return region.before >= 0 && region.before < extent && window.pad_after[i] >= 0 && window.pad_after[i] < extent;
}

// Leaves only the padding that a tile's windows reach into.
void NarrowPadding(const TileRequest& tile, int64_t taps, Window& window) {
  const int i = tile.axis - 1;
  const int64_t end = (tile.rows.end - 1) * window.stride[i] + ExtentOf(window, i, taps) - window.pad_before[i];
  window.pad_after[i] = std::clamp<int64_t>(end - tile.source.end, 0, window.pad_after[i]);
  window.pad_before[i] += tile.source.first - tile.rows.first * window.stride[i];
}

bool FindConvRegion(const Node& node, InputRegion& region) {
  if (region.axis == 0) return true;
  const auto conv = node.attributes<ConvAttributes>();
  const int64_t taps = node.input(1)->type.sizes[region.axis];
  if (conv.transposed == 0) return FindWindowRegion(conv.window, taps, region);
  const int i = region.axis - 1;
  const int64_t extent = ExtentOf(conv.window, i, taps);
  region.scale = conv.window.stride[i];
  region.after = conv.window.pad_before[i];
  region.before = extent - region.scale - region.after;
  return extent >= region.scale && region.after >= 0;
}

Value* AddConvTile(Builder& b, const TileRequest& tile) {
  auto conv = tile.node.attributes<ConvAttributes>();
  if (tile.axis == 0) return AddWith(b, tile, conv);
  Window& window = conv.window;
  const int64_t taps = tile.node.input(1)->type.sizes[tile.axis];
  if (conv.transposed == 0) {
    NarrowPadding(tile, taps, window);
  } else {
    const int i = tile.axis - 1;
    const int64_t uncropped = (tile.source.count() - 1) * window.stride[i] + ExtentOf(window, i, taps);
    window.pad_before[i] += tile.rows.first - tile.source.first * window.stride[i];
    window.pad_after[i] = uncropped - window.pad_before[i] - tile.rows.count();
  }
  return AddWith(b, tile, conv);
}

bool FindPoolRegion(const Node& node, InputRegion& region) {
  const auto pool = node.attributes<PoolAttributes>();
  return region.axis == 0 || (pool.adaptive == 0 && FindWindowRegion(pool.window, pool.size[region.axis - 1], region));
}

Value* AddPoolTile(Builder& b, const TileRequest& tile) {
  auto pool = tile.node.attributes<PoolAttributes>();
  if (tile.axis != 0) NarrowPadding(tile, pool.size[tile.axis - 1], pool.window);
  return AddWith(b, tile, pool);
}

// Only under a factor that is a power of two do a tile's positions round exactly as those of the whole image do.
bool FindResizeRegion(const Node& node, InputRegion& region) {
  if (region.axis == 0) return true;
  const auto resize = node.attributes<ResizeAttributes>();
  const int64_t results = node.output()->type.sizes[region.axis];
  const int64_t factor = results / region.size;
  const double scale = region.axis == 1 ? resize.height_scale : resize.width_scale;
  const int64_t halo = resize.mode == ResizeMode::kCubic ? 2 : resize.mode == ResizeMode::kLinear ? 1 : 0;
  region.scale = factor;
  region.before = region.after = halo * factor;
  return factor * region.size == results && (factor & (factor - 1)) == 0 &&
         (scale == 0 || scale == static_cast<double>(factor)) && resize.align_corners == 0 && resize.antialias == 0;
}

Value* AddResizeTile(Builder& b, const TileRequest& tile) {
  auto resize = tile.node.attributes<ResizeAttributes>();
  if (tile.axis == 0) return AddWith(b, tile, resize);
  const int64_t* sizes = tile.node.output()->type.sizes;
  const int64_t factor = sizes[tile.axis] / tile.node.input(0)->type.sizes[tile.axis];
  if (resize.height != 0) (tile.axis == 1 ? resize.height : resize.width) = tile.source.count() * factor;
  return Crop(b, tile, AddWith(b, tile, resize), tile.source.first * factor);
}

bool FindPadRegion(const Node& node, InputRegion& region) {
  const auto pad = node.attributes<PadAttributes>();
  const int64_t after = pad.after.items[region.axis];
  region.before = pad.before.items[region.axis];
  region.after = -region.before;
  if (pad.mode == PadMode::kReflect) region.min_rows = std::max(region.before, after) + 1;
  return region.before >= 0 && after >= 0 && region.min_rows <= region.size;
}

Value* AddPadTile(Builder& b, const TileRequest& tile) {
  auto pad = tile.node.attributes<PadAttributes>();
  int64_t& before = pad.before.items[tile.axis];
  const int64_t first_unpadded = tile.source.first + before;
  if (tile.rows.end <= tile.source.end + before) pad.after.items[tile.axis] = 0;
  if (tile.rows.first >= before) before = 0;
  return Crop(b, tile, AddWith(b, tile, pad), first_unpadded - before);
}

// The rows are an axis of the input too if it has their size, and as many positions before it.
bool FindReshapeRegion(const Node& node, InputRegion& region) {
  const TensorType& x = node.input(0)->type;
  const int64_t* sizes = node.output()->type.sizes;
  const int64_t outer = std::accumulate(sizes, sizes + region.axis, int64_t{1}, std::multiplies<>());
  region.size = sizes[region.axis];
  region.axis = 0;
  for (int64_t before = 1; region.axis < x.rank; before *= x.sizes[region.axis++]) {
    if (before == outer && x.sizes[region.axis] == region.size) return true;
  }
  return false;
}

Value* AddReshapeTile(Builder& b, const TileRequest& tile) {
  const TensorType& type = tile.node.output()->type;
  Dims sizes(type.sizes, type.sizes + type.rank);
  sizes[tile.axis] = tile.rows.count();
  return Reshape(b, tile.operands[0], sizes);
}

bool FindPermuteRegion(const Node& node, InputRegion& region) {
  region.axis = static_cast<int>(node.attributes<PermuteAttributes>().axes.items[region.axis]);
  region.size = node.input(0)->type.sizes[region.axis];
  return true;
}

bool FindReduceRegion(const Node& node, InputRegion& region) {
  return node.attributes<ReduceAttributes>().axes % (int64_t{2} << region.axis) == 0;
}

// These two are for the primitives whose first attribute is the axis, or the first of the axes, that they work along.
bool WorksAlongOtherAxis(const Node& node, InputRegion& region) {
  return node.attributes<AxisAttributes>().axis != region.axis;
}
bool WorksAlongLaterAxes(const Node& node, InputRegion& region) {
  return node.attributes<AxisAttributes>().axis > region.axis;
}

constexpr TilingRule kTilingRules[] = {
    {&kConcat, WorksAlongOtherAxis},
    {&kConv, FindConvRegion, AddConvTile},
    {&kNormalize, WorksAlongLaterAxes},
    {&kPad, FindPadRegion, AddPadTile},
    {&kPermute, FindPermuteRegion},
    {&kPool, FindPoolRegion, AddPoolTile},
    {&kQuantizedConv, FindConvRegion, AddConvTile},
    {&kQuantizedPool, FindPoolRegion, AddPoolTile},
    {&kReduce, FindReduceRegion},
    {&kReshape, FindReshapeRegion, AddReshapeTile},
    {&kResize, FindResizeRegion, AddResizeTile},
    {&kSelect, WorksAlongLaterAxes},
    {&kSlice, WorksAlongOtherAxis},
    {&kSoftmax, WorksAlongOtherAxis},
    {&kUnsqueeze, WorksAlongLaterAxes},
};

const TilingRule* TilingRuleOf(const Node& node) {
  for (const TilingRule& rule : kTilingRules) {
    if (node.Is(*rule.kernel)) return &rule;
  }
  return nullptr;
}

std::optional<InputRegion> RegionOfInput(const Node& node, int axis, const TilingRule& rule) {
  InputRegion region{axis, node.input(0)->type.sizes[axis]};
  return rule.find_region(node, region) ? std::optional(region) : std::nullopt;
}

// Whether all operands but the weights broadcast to the result, and each result row needs only the same row of theirs.
bool WorksRowByRow(const Node& node) {
  return node.kernel->elementwise || node.Is(kMatMul) || node.Is(kQuantize) || node.Is(kDequantize) || node.Is(kLookUp);
}

bool IsWeight(const Node& node, size_t operand, int axis) {
  const bool is_along_rows = node.Is(kMatMul) && axis == node.output()->type.rank - 2;
  return operand == 1 && (node.Is(kConv) || node.Is(kQuantizedConv) || is_along_rows);
}

bool HasFixedElements(const Value* value) {
  return value == nullptr || (value->type.is_static() && value->type.ElementCount() > 0);
}

}  // namespace

Rows InputRegion::Of(Rows result) const {
  return {std::clamp<int64_t>(DivideRoundingDown(result.first * stride - before, scale), 0, size - min_rows),
          std::clamp(DivideRoundingDown((result.end - 1) * stride + after, scale) + 1, min_rows, size)};
}

int64_t InputRegion::ResultRowsWithin(int64_t available) const {
  if (available >= size) return INT64_MAX;
  return available < min_rows ? 0 : DivideRoundingDown(available * scale - 1 - after, stride) + 1;
}

std::optional<InputRegions> InputRegionsOf(const Node& node, int axis) {
  const TilingRule* rule = TilingRuleOf(node);
  if ((rule == nullptr && !WorksRowByRow(node)) || node.outputs.size() != 1 || !node.dynamic_words.empty() ||
      !HasFixedElements(node.output()) || !std::all_of(node.inputs.begin(), node.inputs.end(), HasFixedElements)) {
    return std::nullopt;
  }
  const TensorType& result = node.output()->type;
  if (axis >= result.rank - 1 || result.sizes[axis] == 1) return std::nullopt;

  InputRegions regions(node.inputs.size());
  for (size_t i = 0; i < regions.size(); ++i) {
    if (node.inputs[i] == nullptr || IsWeight(node, i, axis)) continue;
    const TensorType& type = node.inputs[i]->type;
    if (i == 0 && rule != nullptr) {
      regions[i] = RegionOfInput(node, axis, *rule);
      if (!regions[i]) return std::nullopt;
    } else if (const int own = axis + type.rank - result.rank; own >= 0 && type.sizes[own] != 1) {
      regions[i] = InputRegion{own, type.sizes[own]};
    }
  }
  return regions;
}

Value* AddTile(Builder& b, const Node& node, int axis, Rows rows, const Values& operands) {
  const TilingRule* rule = TilingRuleOf(node);
  if (rule == nullptr || rule->add_tile == nullptr) return b.AddLike(node, operands)[0];
  return rule->add_tile(b, {node, axis, rows, RegionOfInput(node, axis, *rule)->Of(rows), operands});
}

}  // namespace preheat
