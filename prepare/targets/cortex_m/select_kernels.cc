#include "prepare/targets/cortex_m/select_kernels.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/tasks.h"
#include "kernels/cortex_m/activation.h"
#include "kernels/cortex_m/float_conv.h"
#include "kernels/cortex_m/float_elementwise.h"
#include "kernels/cortex_m/int8_conv.h"
#include "kernels/cortex_m/int8_elementwise.h"
#include "kernels/cortex_m/pack.h"
#include "kernels/cortex_m/paired_loops.h"
#include "kernels/cortex_m/pool.h"
#include "kernels/cortex_m/softmax.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_conv.h"
#include "kernels/portable/quantized_elementwise.h"
#include "kernels/portable/quantized_pool.h"
#include "kernels/portable/softmax.h"
#include "kernels/portable/views.h"
#include "prepare/graph/evaluate.h"
#include "prepare/graph/infer.h"
#include "prepare/graph/ops.h"
#include "prepare/passes/int8_encoding.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

using cortex::Activation;
using cortex::ConvShape;
using cortex::PanelFormat;

struct StandIn {
  const Kernel* primitive;
  const Kernel* kernel;
};

constexpr StandIn kStandIns[] = {
    {&kBinary, &kCortexBinary},
    {&kLookUp, &kCortexLookUp},
    {&kQuantizedBinary, &kCortexInt8Add},
    {&kQuantizedBinary, &kCortexInt8Multiply},
    {&kSoftmax, &kCortexSoftmax},
    {&kSoftmax, &kCortexLogSoftmax},
    {&kUnary, &kCortexUnary},
    {&kUnary, &kCortexExponential},
};

// A kernel for one form of conv, and how its weights are packed.
struct Form {
  const Kernel* kernel;
  cortex::PanelShape panel;
  bool reads_padding = true;  // If so, the input's zero point is packed into the bias.
  PanelFormat format = PanelFormat::kPlain;
};

// Nine taps are those of a 3x3 depthwise conv, or nearly as many.
struct Forms {
  Form product;
  Form depthwise;
  Form nine_taps;
  Form narrow_depthwise = {};  // For at most four channels. Without a kernel, the two forms above serve.
  const Forms* with_float_multipliers = nullptr;  // If these forms have fixed-point ones.
};

constexpr Form kOurDepthwise = {&kCortexInt8Depthwise, cortex::kWidePanel, false};
constexpr Form kSimd32Depthwise = {&kCortexInt8DepthwiseSimd32, cortex::kWidePanel, false, PanelFormat::kFixedPoint};
constexpr Form kHeliumDepthwise = {&kCortexInt8DepthwiseHelium8, cortex::kEightLanePanel, false};

constexpr Forms kFloatForms = {{&kCortexConv, cortex::kWidePanel},
                               {&kCortexDepthwise, cortex::kWidePanel},
                               {&kCortexNineTaps, cortex::kNineTapPanel}};
constexpr Forms kScalarForms = {
    {&kCortexInt8ConvScalar, cortex::kScalarPanel}, kOurDepthwise, {&kCortexInt8NineTaps, cortex::kNineTapPanel}};
constexpr Forms kExactSimd32Forms = {{&kCortexInt8ConvSimd32, cortex::kSimd32Panel}, kOurDepthwise, kOurDepthwise};
constexpr Forms kSimd32Forms = {{&kCortexInt8ConvPaired, cortex::kPairedPanel, true, PanelFormat::kPaired},
                                kSimd32Depthwise,
                                kSimd32Depthwise,
                                {},
                                &kExactSimd32Forms};
constexpr Forms kHeliumForms = {{&kCortexInt8ConvHelium, cortex::kHeliumPanel},
                                kHeliumDepthwise,
                                kHeliumDepthwise,
                                {&kCortexInt8DepthwiseHelium, cortex::kWidePanel, false}};

// Computed weights stay with the portable kernels, which need no RAM for a packed copy.
bool HasConstantWeights(const Node& node) {
  return node.dynamic_words.empty() && node.input(1)->constant && (node.input(2) == nullptr || node.input(2)->constant);
}

std::optional<ConvShape> ShapeOfConv(const ConvAttributes& conv, const TensorType& weight) {
  if (conv.transposed != 0 || weight.rank > 4) return std::nullopt;
  return ConvShape{{conv.window, {weight.sizes[1], weight.rank == 4 ? weight.sizes[2] : 1}},
                   conv.groups,
                   weight.size(-1),
                   weight.sizes[0]};
}

bool IsDepthwise(const ConvShape& shape) { return shape.channels == 1 && shape.filters == shape.groups; }

const Form& FormOf(const Forms& forms, const ConvShape& shape) {
  if (!IsDepthwise(shape)) return forms.product;
  if (forms.narrow_depthwise.kernel != nullptr && shape.filters <= cortex::kWidePanel.nr) return forms.narrow_depthwise;
  const int64_t taps = shape.taps[0] * shape.taps[1];
  return taps >= 7 && taps <= cortex::kNineTapPanel.kr ? forms.nine_taps : forms.depthwise;
}

CortexPackAttributes PackingOf(const Form& form, const ConvShape& shape, int64_t zero_point) {
  return {form.panel, IsDepthwise(shape) ? 1 : shape.groups, form.reads_padding ? zero_point : 0, form.format};
}

// Whether multipliers fit in fixed point, whose ties round up. Those that have few digits, as with scales that are
// powers of two, make ties frequent, and must round them to even as PyTorch does.
bool SuitFixedPoint(const Value* multipliers) {
  const std::optional<std::vector<double>> numbers = Elements(multipliers);
  if (!numbers) return false;
  const auto fits = [](double multiplier) { return multiplier > 0 && multiplier < 0.5; };
  const auto makes_ties = [](double multiplier) { return std::fmod(multiplier, 0x1p-16) == 0; };
  return std::all_of(numbers->begin(), numbers->end(), fits) &&
         2 * static_cast<size_t>(std::count_if(numbers->begin(), numbers->end(), makes_ties)) <= numbers->size();
}

bool HasLongSums(const Value* weight) {
  const int64_t k = weight->type.ElementCount() / weight->type.sizes[0];
  if (k * -INT8_MIN < cortex::kMaxPairedMagnitude) return false;
  const Expected<Evaluated> numbers = Evaluate(*weight);
  if (!numbers.ok()) return true;
  for (int64_t filter = 0; filter < weight->type.sizes[0]; ++filter) {
    int64_t magnitude = 0;
    ForEachValue<int64_t>(LocalTensor(numbers->tensor).Select(0, filter), [&](int64_t w) { magnitude += std::abs(w); });
    if (magnitude >= cortex::kMaxPairedMagnitude) return true;
  }
  return false;
}

Value* PackInt8Conv(Rewriter& b, Node& node, const Forms& forms) {
  if (!node.Is(kQuantizedConv) || !HasConstantWeights(node)) return nullptr;
  const auto [conv, zero_point, result] = node.attributes<QuantizedConvAttributes>();
  const std::optional<ConvShape> shape = ShapeOfConv(conv, node.input(1)->type);
  if (!shape) return nullptr;
  const bool needs_floats = forms.with_float_multipliers != nullptr && !SuitFixedPoint(node.input(3));
  const Form& form = FormOf(needs_floats ? *forms.with_float_multipliers : forms, *shape);
  Value* packed =
      b.Add(kCortexPack, {node.input(1), node.input(2), node.input(3)}, PackingOf(form, *shape, zero_point));
  if (!b.ok()) return nullptr;
  const bool long_sums = form.format == PanelFormat::kPaired && HasLongSums(node.input(1));
  // Gathering several short patches at a time saves calls, for little scratch.
  constexpr int64_t kPatchBytes = 640;
  const int64_t rows = std::clamp<int64_t>(kPatchBytes / shape->k() / 2 * 2, 2, kMaxCortexTileRows);
  return b.Add(*form.kernel, {node.input(0), packed},
               CortexInt8ConvAttributes{*shape, zero_point, result, long_sums ? 1 : 0, rows});
}

// Gives the matmul or conv `node`, from its result as a conv(x, weight) that `restore` reshapes.
template <typename Restore>
Value* AddFloatProduct(Builder& b, const Node& node, Value* x, Value* weight, const ConvAttributes& conv,
                       const Restore& restore) {
  const std::optional<ConvShape> shape = ShapeOfConv(conv, weight->type);
  if (!shape || !b.ok()) return nullptr;
  const Form& form = FormOf(kFloatForms, *shape);
  Value* residual = node.input(3);
  const bool activates = residual == nullptr && Activation::Has(conv.activation.op);
  Value* packed = b.Add(kCortexPack, {weight, node.input(2)}, PackingOf(form, *shape, 0));
  Value* sums = restore(
      b.Add(*form.kernel, {x, packed}, CortexConvAttributes{*shape, activates ? conv.activation : UnaryAttributes{}}));
  if (residual != nullptr) return b.Add(kBinary, {sums, residual}, BinaryAttributes{BinaryOp::kAdd, conv.activation});
  return activates ? sums : b.Add(kUnary, {sums}, conv.activation);
}

Value* PackFloatConv(Rewriter& b, Node& node) {
  if (!node.Is(kConv) || !HasConstantWeights(node)) return nullptr;
  return AddFloatProduct(b, node, node.input(0), node.input(1), node.attributes<ConvAttributes>(),
                         [](Value* sums) { return sums; });
}

// A product with a constant matrix is a conv with one tap.
Value* PackMatMul(Rewriter& b, Node& node) {
  if (!node.Is(kMatMul) || !HasConstantWeights(node) || node.input(1)->type.rank != 2) return nullptr;
  const TensorType& matrix = node.input(1)->type;
  const ConvAttributes one_tap{{{1}, {1}, {}, {}}, 1, node.attributes<MatMulAttributes>().activation, 0};
  Dims sizes = ShapeOf(b, node.input(0));
  sizes.back() = matrix.sizes[1];
  Value* rows = Reshape(b, node.input(0), {-1, 1, matrix.sizes[0]});
  Value* taps = Unsqueeze(b, Transpose(b, node.input(1), 0, 1), 1);
  return AddFloatProduct(b, node, rows, taps, one_tap, [&](Value* sums) { return Reshape(b, sums, sizes); });
}

// With static sizes, an adaptive pool into equal parts has a plain window, and ceil_mode is more padding.
std::optional<CortexPoolAttributes> AsPlainPool(const Node& node) {
  const auto pool = node.attributes<PoolAttributes>();
  const TensorType& x = node.input(0)->type;
  if (!node.dynamic_words.empty() || pool.with_indices != 0 || x.rank > 4) return std::nullopt;
  if (!x.is_static() && (pool.adaptive != 0 || pool.ceil_mode != 0)) return std::nullopt;
  const bool counts_padding = pool.op == PoolOp::kAverage && pool.count_padding != 0 && pool.divisor == 0;
  cortex::WindowShape shape{pool.adaptive != 0 ? Window{} : pool.window, {1, 1}};
  Window& window = shape.window;
  for (int axis = 0; axis < x.rank - 2; ++axis) {
    const int64_t size = x.sizes[axis + 1];
    const int64_t results = node.output()->type.sizes[axis + 1];
    shape.taps[axis] = pool.size[axis];
    if (pool.adaptive != 0) {
      if (results == 0 || size % results != 0) return std::nullopt;
      shape.taps[axis] = window.stride[axis] = size / results;
      window.dilation[axis] = 1;
    } else if (pool.ceil_mode != 0) {
      const int64_t reach = (results - 1) * window.stride[axis] + (pool.size[axis] - 1) * window.dilation[axis] + 1;
      const int64_t after = reach - window.pad_before[axis] - size;
      if (after <= -window.stride[axis] || (counts_padding && after > window.pad_after[axis])) return std::nullopt;
      window.pad_after[axis] = std::max<int64_t>(after, 0);
    }
  }
  return CortexPoolAttributes{shape, pool.op, counts_padding ? shape.taps[0] * shape.taps[1] : pool.divisor};
}

Value* SimplifyPool(Rewriter& b, Node& node) {
  if (!node.Is(kPool) && !node.Is(kQuantizedPool)) return nullptr;
  const std::optional<CortexPoolAttributes> pool = AsPlainPool(node);
  if (!pool) return nullptr;
  if (node.Is(kPool)) return b.Add(kCortexPool, {node.input(0)}, *pool);
  const auto numbers = node.attributes<QuantizedPoolAttributes>();
  return b.Add(kCortexInt8Pool, {node.input(0)},
               CortexInt8PoolAttributes{*pool, numbers.input_zero_point, numbers.multiplier, numbers.result});
}

// Two small kernels link less than the portable binary, which holds every function.
Value* SplitActivation(Rewriter& b, Node& node) {
  if (!node.Is(kBinary) || !node.dynamic_words.empty() || node.output()->type.dtype != DType::kF32) return nullptr;
  const auto binary = node.attributes<BinaryAttributes>();
  if (Activation::Has(binary.activation.op)) return nullptr;
  return b.Add(kUnary, {Binary(b, binary.op, node.input(0), node.input(1))}, binary.activation);
}

// A constant's conversion is not taken, since it would be folded into floats.
Value* EmbedEncoding(Rewriter& b, Node& node) {
  if (!(node.Is(kQuantize) || node.Is(kDequantize)) || node.input(0)->constant) return nullptr;
  const std::optional<Int8Encoding> encoding = EncodingOf(b.graph(), node);
  if (!encoding) return nullptr;
  CortexEncodingAttributes attributes{encoding->scale, {encoding->zero_point, 0, 0}};
  if (node.Is(kDequantize)) return b.Add(kCortexDequantize, {node.input(0)}, attributes);
  attributes.numbers.min = node.attributes<QuantizeAttributes>().min;
  attributes.numbers.max = node.attributes<QuantizeAttributes>().max;
  return b.Add(kCortexQuantize, {node.input(0)}, attributes);
}

// permute(quantize(x)) -> quantize(permute(x)), which writes the numbers in the order in which a conv reads them best.
Value* QuantizeInNewOrder(Rewriter& b, Node& node) {
  const Node* quantize = node.Is(kPermute) ? ExclusiveProducer(node.input(0), kCortexQuantize) : nullptr;
  return quantize != nullptr ? b.AddLike(*quantize, {b.AddLike(node, {quantize->input(0)})[0]})[0] : nullptr;
}

Error SelectWith(Graph& graph, Method& method, const Forms& int8_forms) {
  const Rule pack_int8 = [&](Rewriter& b, Node& node) { return PackInt8Conv(b, node, int8_forms); };
  PREHEAT_TRY(ApplyRules(
      graph, method,
      {pack_int8, PackFloatConv, PackMatMul, SimplifyPool, SplitActivation, EmbedEncoding, QuantizeInNewOrder}));
  for (Node* node : Walk(*method.body)) {
    for (const auto& [primitive, kernel] : kStandIns) {
      if (node->kernel == primitive && Accepts(*kernel, *node)) node->kernel = kernel;
    }
  }
  return {};
}

}  // namespace

Error SelectScalarKernels(Graph& graph, Method& method) { return SelectWith(graph, method, kScalarForms); }
Error SelectSimd32Kernels(Graph& graph, Method& method) { return SelectWith(graph, method, kSimd32Forms); }
Error SelectHeliumKernels(Graph& graph, Method& method) { return SelectWith(graph, method, kHeliumForms); }

}  // namespace preheat
