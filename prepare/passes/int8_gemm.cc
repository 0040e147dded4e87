#include "prepare/passes/int8_gemm.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/common/elements.h"
#include "kernels/common/strided_walk.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_conv.h"
#include "kernels/portable/views.h"
#include "prepare/graph/evaluate.h"
#include "prepare/passes/match.h"
#include "runtime/address_space.h"

namespace preheat {
namespace {

// A term is below 2^15, so that with these limits no sum leaves 32 bits.
constexpr int64_t kMaxInt8K = 1 << 15;
constexpr double kMaxBias = 1 << 30;
constexpr size_t kMaxViews = 8;

// A weight, as views of a dequantized constant.
class QuantizedWeight {
 public:
  QuantizedWeight(Graph& graph, const Value* weight) : graph_(graph) {
    const Node* node = weight->producer;
    for (; node != nullptr && MovesElements(*node) && views_.size() < kMaxViews; node = node->input(0)->producer) {
      if (!node->dynamic_words.empty()) return;
      views_.insert(views_.begin(), node);
    }
    if (node == nullptr || !node->Is(kDequantize) || node->input(0)->type.dtype != DType::kI8) return;
    if (node->dynamic_words.empty() && node->attributes<DequantizeAttributes>().group_size == 0) dequantize_ = node;
  }

  // Gives the integers in the weight's shape, or null.
  Value* Numbers() const {
    return dequantize_ != nullptr ? Viewed(AsConstant(graph_, dequantize_->input(0))) : nullptr;
  }

  // Gives the scale of each position of an axis, or none if they vary along another axis, or if there are zero points.
  std::vector<float> ScalesAlong(int axis) const {
    if (dequantize_->input(2) != nullptr) {
      const std::vector<float> zero_points = Along(dequantize_->input(2), axis);
      const auto is_zero = [](float zero_point) { return zero_point == 0; };
      if (zero_points.empty() || !std::all_of(zero_points.begin(), zero_points.end(), is_zero)) return {};
    }
    return Along(dequantize_->input(1), axis);
  }

 private:
  Value* Apply(const Node& like, Value* constant) const {
    Value result;
    result.type = TensorType::Of(constant->type.dtype, like.output()->type.shape());
    Node node = like;
    node.inputs = {constant};
    node.outputs = {&result};
    return graph_.Fold(node);
  }

  Value* Viewed(Value* constant) const {
    if (constant == nullptr) return nullptr;
    for (const Node* view : views_) constant = Apply(*view, constant);
    return constant;
  }

  std::vector<float> Along(Value* parameter, int axis) const {
    Value* constant = AsConstant(graph_, parameter);
    if (constant == nullptr) return {};
    Node broadcast = *dequantize_;
    const Words<BroadcastAttributes> words({IntList::Of(dequantize_->output()->type.shape())});
    broadcast.kernel = &kBroadcast;
    broadcast.attribute_words.assign(words.data(), words.data() + words.size());
    const Expected<Evaluated> spread = Evaluate(*Viewed(Apply(broadcast, constant)));
    if (!spread.ok()) return {};
    LocalTensor distinct(spread->tensor);
    for (int other = 0; other < distinct.rank; ++other) {
      if (other != axis && distinct.strides[other] == 0) distinct.Slice(other, 0, 1);
    }
    std::vector<float> values(SaturatingSize(distinct.sizes[axis]));
    LoadRun(distinct, 0, distinct.strides[axis], distinct.sizes[axis], values.data());
    const bool varies_elsewhere = distinct.ElementCount() != distinct.sizes[axis];
    LocalTensor slice(distinct);
    slice.own_sizes[axis] = 1;
    for (int64_t i = 0; varies_elsewhere && i < distinct.sizes[axis]; ++i) {
      slice.data = distinct.at(i * distinct.strides[axis]);
      if (!IsAll(slice, values[i])) return {};
    }
    return values;
  }

  static bool IsAll(const Tensor& tensor, float value) {
    bool equal = true;
    const StridedWalk walk({&tensor});
    walk.ForEachElement(0, walk.element_count(),
                        [&](const int64_t* at) { equal = equal && Load<float>(tensor, at[0]) == value; });
    return equal;
  }

  Graph& graph_;
  const Node* dequantize_ = nullptr;
  std::vector<const Node*> views_;  // In the order in which they are applied.
};

struct Filters {
  Value* weight;
  Value* bias;
  Value* multipliers;
};

std::optional<Filters> FiltersOf(Graph& graph, const Node& gemm, int axis, double input_scale, double result_scale) {
  const TensorType& type = gemm.input(1)->type;
  const int64_t count = type.sizes[axis];
  if (type.ElementCount() == 0 || type.ElementCount() / count > kMaxInt8K) return std::nullopt;
  const QuantizedWeight weight(graph, gemm.input(1));
  Value* numbers = weight.Numbers();
  if (numbers == nullptr) return std::nullopt;
  std::vector<float> multipliers = weight.ScalesAlong(axis);
  const std::optional<std::vector<double>> real_bias =
      gemm.input(2) != nullptr ? Elements(AsConstant(graph, gemm.input(2))) : std::vector<double>(count);
  // With a dynamic input, no shape rule has yet compared their sizes.
  if (multipliers.empty() || !real_bias || real_bias->size() != multipliers.size()) return std::nullopt;
  std::vector<int32_t> bias(count);
  for (int64_t i = 0; i < count; ++i) {
    const double sum_scale = input_scale * multipliers[i];
    const double multiplier = sum_scale / result_scale;
    const double exact = (*real_bias)[i] / sum_scale;
    // A float bias is rounded to the sum's scale, as the delegate's exporter does, if that costs at most half a step.
    if (!(multiplier >= 0x1p-100 && multiplier < 256 && std::abs(exact) < kMaxBias &&
          std::abs(std::rint(exact) - exact) * multiplier <= 0.5)) {
      return std::nullopt;
    }
    bias[i] = static_cast<int32_t>(std::rint(exact));
    multipliers[i] = static_cast<float>(multiplier);
  }
  const int64_t sizes[] = {count};
  return Filters{numbers, graph.AddLiteral(TensorType::Of(DType::kI32, sizes), bias.data()),
                 graph.AddLiteral(TensorType::Of(DType::kF32, sizes), multipliers.data())};
}

}  // namespace

Value* AddQuantizedGemm(Builder& b, const Node& gemm, float scale, const Requantization& result) {
  const bool is_conv = gemm.Is(kConv);
  const TensorType& weight = gemm.input(1)->type;
  const UnaryAttributes activation =
      is_conv ? gemm.attributes<ConvAttributes>().activation : gemm.attributes<MatMulAttributes>().activation;
  if (activation.op != UnaryOp::kIdentity || gemm.input(3) != nullptr || !gemm.dynamic_words.empty() ||
      (!is_conv && weight.rank != 2)) {
    return nullptr;
  }
  const std::optional<Int8Source> x = SourceOf(b.graph(), gemm.input(0));
  if (!x) return nullptr;
  const std::optional<Filters> filters = FiltersOf(b.graph(), gemm, is_conv ? 0 : 1, x->encoding.scale, scale);
  if (!filters) return nullptr;
  if (is_conv) {
    return b.Add(kQuantizedConv, {x->numbers, filters->weight, filters->bias, filters->multipliers},
                 QuantizedConvAttributes{gemm.attributes<ConvAttributes>(), x->encoding.zero_point, result});
  }
  Value* rows = Reshape(b, x->numbers, {-1, 1, weight.sizes[0]});
  Value* taps = Unsqueeze(b, Transpose(b, filters->weight, 0, 1), 1);
  const ConvAttributes one_tap{{{1}, {1}, {}, {}}, 1, {}, 0};
  Value* sums = b.Add(kQuantizedConv, {rows, taps, filters->bias, filters->multipliers},
                      QuantizedConvAttributes{one_tap, x->encoding.zero_point, result});
  Dims sizes = ShapeOf(b, x->numbers);
  sizes.back() = weight.sizes[1];
  return Reshape(b, sums, sizes);
}

}  // namespace preheat
