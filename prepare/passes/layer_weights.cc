#include "prepare/passes/layer_weights.h"

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/operands.h"
#include "kernels/portable/matmul.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

constexpr int64_t kMaxComputedWeights = 1 << 20;
constexpr size_t kMultipliersInput = 3;

bool IsStored(const Value* constant) {
  while (constant->slot == nullptr && constant->producer->kernel->view != nullptr) {
    constant = constant->producer->input(0);
  }
  return constant->slot != nullptr;
}

}  // namespace

bool HasPadding(const Window& window) {
  for (int axis = 0; axis < kMaxSpatialRank; ++axis) {
    if (window.pad_before[axis] != 0 || window.pad_after[axis] != 0) return true;
  }
  return false;
}

bool LayerWeights::Suit(const Node& node) {
  const bool is_float = node.Is(kConv) || node.Is(kMatMul);
  if (!(is_float || node.Is(kQuantizedConv)) || !node.dynamic_words.empty()) return false;
  const auto is_constant = [](const Value* input) { return input == nullptr || input->constant; };
  if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant)) return false;
  const TensorType& weight = node.input(gemm_input::kWeight)->type;
  if (is_float && (weight.dtype != DType::kF32 || node.input(gemm_input::kResidual) != nullptr)) return false;
  // With a dynamic input, no shape rule has yet compared these sizes.
  const Value* bias = node.input(gemm_input::kBias);
  if (weight.ElementCount() == 0 || (node.Is(kMatMul) && weight.rank != 2) ||
      (bias != nullptr && bias->type.ElementCount() != weight.sizes[FilterAxis(node)])) {
    return false;
  }
  const int64_t channels = node.input(0)->type.size(-1);
  if (IsDepthwise(node)) return channels == weight.sizes[0] && channels == node.attributes<ConvAttributes>().groups;
  return channels == weight.sizes[ChannelAxis(node)];
}

bool LayerWeights::IsDepthwise(const Node& node) {
  return !node.Is(kMatMul) && node.attributes<ConvAttributes>().groups != 1;
}

int LayerWeights::FilterAxis(const Node& node) { return node.Is(kMatMul) ? 1 : 0; }

int LayerWeights::ChannelAxis(const Node& node) {
  return node.Is(kMatMul) ? 0 : node.input(gemm_input::kWeight)->type.rank - 1;
}

LayerWeights::LayerWeights(const Node& node) : node_(&node), attributes_{} {
  if (node.Is(kMatMul)) {
    attributes_.conv.activation = node.attributes<MatMulAttributes>().activation;
  } else {
    attributes_ = node.attributes<QuantizedConvAttributes>();
  }
  zero_ = static_cast<double>(attributes_.input_zero_point);
  is_padded_ = attributes_.conv.transposed != 0 || HasPadding(attributes_.conv.window);
  const TensorType& weight = node.input(gemm_input::kWeight)->type;
  taps_ = weight.ElementCount() / weight.sizes[0] / weight.size(-1);
}

std::optional<LayerWeights> LayerWeights::Of(const Node& node) {
  LayerWeights weights(node);
  return weights.AddFactors(*node.input(gemm_input::kWeight)) ? std::optional(weights) : std::nullopt;
}

bool LayerWeights::AddFactors(const Value& weight) {
  if (const Node* product = weight.producer; product != nullptr && product->Is(kBinary) && IsFloat(weight.type.dtype)) {
    const auto binary = product->attributes<BinaryAttributes>();
    if (binary.op == BinaryOp::kMultiply && binary.activation.op == UnaryOp::kIdentity) {
      return AddFactors(*product->input(0)) && AddFactors(*product->input(1));
    }
  }
  if (weight.type.ElementCount() > kMaxComputedWeights && !IsStored(&weight)) return false;
  const Expected<Evaluated> factor = Evaluate(weight);
  if (factor.ok()) factors_.emplace_back(*factor).tensor.BroadcastTo(node_->input(gemm_input::kWeight)->type.shape());
  return factor.ok();
}

double LayerWeights::Weight(int64_t filter, int64_t tap, int64_t channel) const {
  double product = 1;
  for (const Evaluated& factor : factors_) {
    const Tensor& tensor = factor.tensor;
    int64_t offset = filter * tensor.strides[FilterAxis(*node_)] + channel * tensor.strides[ChannelAxis(*node_)];
    for (int64_t axis = tensor.rank - 2, rest = tap; axis > 0; rest /= tensor.sizes[axis--]) {
      offset += rest % tensor.sizes[axis] * tensor.strides[axis];
    }
    product *= Load<double>(tensor, offset);
  }
  return product;
}

bool LayerWeights::Reads(int64_t filter, int64_t channel) const {
  for (int64_t tap = 0; tap < taps_; ++tap) {
    if (Weight(filter, tap, channel) != 0) return true;
  }
  return false;
}

double LayerWeights::Contribution(int64_t filter, int64_t channel, double number) const {
  double sum = 0;
  for (int64_t tap = 0; tap < taps_ && number != zero_; ++tap) sum += Weight(filter, tap, channel);
  return sum * (number - zero_);
}

// Returns a filter's sum without the bias, unless it varies.
std::optional<double> LayerWeights::KnownSum(int64_t filter, const KnownChannels& input) const {
  const bool is_depthwise = IsDepthwise(*node_);
  const int64_t channels = is_depthwise ? 1 : node_->input(0)->type.size(-1);
  double sum = 0;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const std::optional<double> number = input.empty() ? std::nullopt : input[is_depthwise ? filter : channel];
    // A float depthwise filter of zeros is the only one to turn an infinity in its own channel into NaN.
    if (!number && is_depthwise && node_->Is(kConv)) return std::nullopt;
    if (number && CanFold(*number)) {
      sum += Contribution(filter, channel, *number);
    } else if (Reads(filter, channel)) {
      return std::nullopt;
    }
  }
  return sum;
}

KnownChannels LayerWeights::KnownResults(const KnownChannels& input) const {
  KnownChannels results(node_->output()->type.size(-1));
  for (size_t filter = 0; filter < results.size(); ++filter) {
    results[filter] = KnownSum(static_cast<int64_t>(filter), input);
  }
  if (std::all_of(results.begin(), results.end(), [](const auto& sum) { return !sum; })) return {};

  const Value* bias = node_->input(gemm_input::kBias);
  const auto biases = bias != nullptr ? Elements(bias) : std::vector<double>(results.size());
  const auto multipliers = Elements(node_->input(kMultipliersInput));
  if (!biases || (node_->Is(kQuantizedConv) && !multipliers)) return {};
  for (size_t filter = 0; filter < results.size(); ++filter) {
    if (!results[filter]) continue;
    auto result = static_cast<float>(*results[filter] + (*biases)[filter]);
    if (multipliers) {
      result = Requantizer(attributes_.result)(result * static_cast<float>((*multipliers)[filter]));
    } else {
      ApplyUnary(attributes_.conv.activation, &result, 1);
    }
    results[filter] = result;
  }
  return results;
}

}  // namespace preheat
