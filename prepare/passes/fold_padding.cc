#include "prepare/passes/fold_padding.h"

#include <algorithm>

#include "kernels/common/operands.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_conv.h"
#include "kernels/portable/views.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

// Enough for the two permutes and the reshape with which an importer runs a 1-D conv as a 2-D one.
constexpr int kMaxViews = 3;

// Describes x padded with zeros, by these amounts before and after each axis.
struct Padded {
  Value* x = nullptr;
  Axes before = {};
  Axes after = {};
};

Padded Permuted(Builder& b, const Padded& input, const Axes& axes) {
  Padded result{Permute(b, input.x, axes)};
  for (const int64_t axis : axes) {
    result.before.push_back(input.before[axis]);
    result.after.push_back(input.after[axis]);
  }
  return result;
}

// Moves padding through a static reshape that only adds and drops axes of size 1. Otherwise the result's x is null.
Padded Reshaped(Builder& b, const Padded& input, const TensorType& from, const TensorType& to) {
  if (!from.is_static() || from.ElementCount() == 0 || input.x->type.ElementCount() == 0) return {};
  Padded result{nullptr, Axes(to.rank), Axes(to.rank)};
  Dims sizes(to.rank, 1);
  for (int axis = 0, source = 0; axis < to.rank; ++axis) {
    if (to.sizes[axis] == 1) continue;
    while (from.sizes[source] == 1) ++source;
    if (from.sizes[source] != to.sizes[axis]) return {};
    result.before[axis] = input.before[source];
    result.after[axis] = input.after[source];
    sizes[axis] = input.x->type.sizes[source++];
  }
  result.x = Reshape(b, input.x, sizes);
  return result;
}

// Looks for a pad with zeros behind a few views. `zero` is the zero point of a quantized tensor, and otherwise 0.
Padded FindPadding(Builder& b, const Value* value, double zero, int views_left) {
  const Node* node = value->constant ? nullptr : value->producer;
  if (node == nullptr || !node->dynamic_words.empty()) return {};
  if (node->Is(kPad)) {
    const auto pad = node->attributes<PadAttributes>();
    const Padded found{node->input(0),
                       {pad.before.span().begin(), pad.before.span().end()},
                       {pad.after.span().begin(), pad.after.span().end()}};
    const auto crops = [](const Axes& amounts) {
      return std::any_of(amounts.begin(), amounts.end(), [](int64_t n) { return n < 0; });
    };
    const bool zeros =
        pad.mode == PadMode::kConstant && (node->input(1) == nullptr ? zero == 0 : Number(node->input(1)) == zero);
    return zeros && !crops(found.before) && !crops(found.after) ? found : Padded{};
  }
  if (views_left == 0 || !(node->Is(kPermute) || node->Is(kReshape))) return {};
  const Padded input = FindPadding(b, node->input(0), zero, views_left - 1);
  if (input.x == nullptr || !b.ok()) return {};
  return node->Is(kPermute) ? Permuted(b, input, AxesOf(*node)) : Reshaped(b, input, node->input(0)->type, value->type);
}

// Whether a weight is sure to hold no infinity and no NaN. It may be a constant, or views of a dequantized constant.
bool IsSurelyFinite(const Value* weight) {
  while (!weight->constant && weight->producer != nullptr && weight->producer->kernel->view != nullptr) {
    weight = weight->producer->input(0);
  }
  if (!IsFloat(weight->type.dtype) || IsFiniteConstant(weight)) return true;
  const Node* dequantize = Producer(weight, kDequantize);
  return dequantize != nullptr && IsFiniteConstant(dequantize->input(quantize_input::kScale)) &&
         (dequantize->input(quantize_input::kZeroPoint) == nullptr ||
          IsFiniteConstant(dequantize->input(quantize_input::kZeroPoint)));
}

Value* IntoConv(Rewriter& b, Node& node) {
  if (!(node.Is(kConv) || node.Is(kQuantizedConv)) || !node.dynamic_words.empty()) return nullptr;
  // These begin with a plain conv's attributes, and the rest read as 0.
  auto attributes = node.attributes<QuantizedConvAttributes>();
  ConvAttributes& conv = attributes.conv;
  const auto [x, before, after] =
      FindPadding(b, node.input(0), static_cast<double>(attributes.input_zero_point), kMaxViews);
  if (x == nullptr || conv.transposed != 0 || before.front() + after.front() + before.back() + after.back() != 0) {
    return nullptr;
  }
  // An infinite weight times a padded zero is NaN, but a conv may skip its own padding.
  if (!IsSurelyFinite(node.input(gemm_input::kWeight))) return nullptr;
  for (size_t axis = 0; axis + 2 < before.size(); ++axis) {
    conv.window.pad_before[axis] += before[axis + 1];
    conv.window.pad_after[axis] += after[axis + 1];
  }
  const Values operands = {x, node.input(gemm_input::kWeight), node.input(gemm_input::kBias),
                           node.input(gemm_input::kResidual)};
  return node.Is(kConv) ? b.Add(kConv, operands, conv) : b.Add(kQuantizedConv, operands, attributes);
}

}  // namespace

Error FoldPadding(Graph& graph, Method& method) {
  if (!graph.MayHave({&kConv, &kQuantizedConv})) return {};
  return ApplyRules(graph, method, {IntoConv});
}

}  // namespace preheat
