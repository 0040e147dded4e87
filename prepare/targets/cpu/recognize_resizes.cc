// The order in which a formula adds and multiplies does not matter here. Each value is described by the taps that it
// reads along each axis, and those are compared with the taps of a resize.
#include "prepare/targets/cpu/recognize_resizes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <unordered_map>

#include "kernels/portable/gather.h"
#include "kernels/portable/resize_axis.h"
#include "prepare/passes/fold_constants.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

constexpr int kFirstSpatialAxis = 2;
constexpr int kMaxDepth = 16;
constexpr size_t kMaxTaps = 8;
constexpr double kMaxFactor = 16;          // This also keeps NaN out of the weights, which are sorted.
constexpr double kWeightTolerance = 4e-6;  // The exporter evaluates the cubics in f32, and in another order.

// Result position i reads the input at indices[i], times weights[i].
struct Tap {
  bool operator==(const Tap& other) const { return indices == other.indices && weights == other.weights; }
  bool operator<(const Tap& other) const { return std::tie(indices, weights) < std::tie(other.indices, other.weights); }

  std::vector<double> indices;
  std::vector<double> weights;
};
using Taps = std::vector<Tap>;

// A separable weighted sum of the pixels of image[N, C, spatial axes...].
struct Resampling {
  const Node* gather;      // One of those that read the image.
  std::vector<Taps> axes;  // One or two.
};

// Returns the elements of a constant that varies only along one spatial axis, which has this length.
std::optional<std::vector<double>> ElementsAlong(const Value* constant, int axes_after, size_t length) {
  const TensorType& type = constant->type;
  const int64_t count = type.rank > axes_after ? type.size(-1 - axes_after) : 1;
  if (type.ElementCount() != count || (count != 1 && static_cast<size_t>(count) != length)) return std::nullopt;
  std::optional<std::vector<double>> elements = Elements(constant);
  if (elements) elements->resize(length, elements->empty() ? 0 : elements->front());
  return elements;
}

class Analysis {
 public:
  // Lazy constants are described too, since a formula on a large constant is too deep to be folded whole.
  const std::optional<Resampling>& Of(const Value* value, int depth = 0) {
    if (const auto known = resamplings_.find(value); known != resamplings_.end()) return known->second;
    const Node* node = value->producer;
    const int rank = value->type.rank;
    std::optional<Resampling> found;
    if (node != nullptr && value->type.dtype == DType::kF32 && (rank == 3 || rank == 4) && depth < kMaxDepth) {
      if (node->Is(kGather)) found = OfGather(*node);
      if (node->Is(kBinary)) found = OfBinary(*node, depth);
    }
    return resamplings_[value] = std::move(found);
  }

 private:
  static std::optional<Resampling> OfGather(const Node& gather) {
    const TensorType& type = gather.output()->type;
    const auto indexing = gather.attributes<Indexing>();
    const int count = type.rank - kFirstSpatialAxis;
    if (indexing.axis != kFirstSpatialAxis || indexing.per_element != 0 || gather.input(0)->type.rank != type.rank ||
        gather.inputs.size() != static_cast<size_t>(count) + 1) {
      return std::nullopt;
    }
    Resampling resampling{&gather, {}};
    for (int axis = 0; axis < count; ++axis) {
      const auto length = static_cast<size_t>(type.sizes[kFirstSpatialAxis + axis]);
      std::optional<std::vector<double>> indices = ElementsAlong(gather.input(1 + axis), count - 1 - axis, length);
      if (!indices || length == 0) return std::nullopt;
      resampling.axes.push_back({{std::move(*indices), std::vector<double>(length, 1)}});
    }
    return resampling;
  }

  std::optional<Resampling> OfBinary(const Node& node, int depth) {
    const auto [op, activation] = node.attributes<BinaryAttributes>();
    const bool is_sum = op == BinaryOp::kAdd || op == BinaryOp::kSubtract;
    if (activation.op != UnaryOp::kIdentity || !(is_sum || op == BinaryOp::kMultiply)) return std::nullopt;
    const auto operand = [&](int i) -> std::optional<Resampling> {
      if (!SameShape(node.input(i)->type.shape(), node.output()->type.shape())) return std::nullopt;
      return Of(node.input(i), depth + 1);
    };
    const std::optional<Resampling> x = operand(0);
    const std::optional<Resampling> y = operand(1);
    if (is_sum) return x && y ? Sum(*x, *y, op == BinaryOp::kAdd ? 1 : -1) : std::nullopt;
    return x ? Weighted(*x, node.input(1)) : y ? Weighted(*y, node.input(0)) : std::nullopt;
  }

  static std::optional<Resampling> Weighted(Resampling x, const Value* factor) {
    int axes_after = 0;
    for (auto taps = x.axes.rbegin(); taps != x.axes.rend(); ++taps, ++axes_after) {
      const auto factors = ElementsAlong(factor, axes_after, taps->front().weights.size());
      const auto is_large = [](double number) { return !(std::fabs(number) <= kMaxFactor); };
      if (!factors || std::any_of(factors->begin(), factors->end(), is_large)) continue;
      for (Tap& tap : *taps) {
        for (size_t i = 0; i < tap.weights.size(); ++i) tap.weights[i] *= (*factors)[i];
      }
      return x;
    }
    return std::nullopt;
  }

  // A sum stays separable if its terms differ along only one axis.
  static std::optional<Resampling> Sum(Resampling x, const Resampling& y, double sign) {
    if (x.gather->input(0) != y.gather->input(0)) return std::nullopt;
    const size_t axis = x.axes.front() != y.axes.front() ? 0 : x.axes.size() - 1;
    if (axis + 1 < x.axes.size() && x.axes.back() != y.axes.back()) return std::nullopt;
    for (Tap tap : y.axes[axis]) {
      for (double& weight : tap.weights) weight *= sign;
      x.axes[axis].push_back(std::move(tap));
    }
    std::sort(x.axes[axis].begin(), x.axes[axis].end());  // Equal sums then have equal lists.
    return x.axes[axis].size() <= kMaxTaps ? std::optional(std::move(x)) : std::nullopt;
  }

  std::unordered_map<const Value*, std::optional<Resampling>> resamplings_;
};

bool HasTapsOf(const Taps& taps, const ResizeAxis<float>& resize) {
  for (size_t position = 0; position < taps.front().indices.size(); ++position) {
    std::map<double, double> errors;
    for (const Tap& tap : taps) errors[tap.indices[position]] += tap.weights[position];
    const auto expected = resize.TapsAt(static_cast<int64_t>(position));
    for (int64_t i = expected.first; i < expected.first + expected.count; ++i) {
      errors[static_cast<double>(i)] -= resize.Weight(expected, i);
    }
    const auto is_small = [](const auto& error) { return std::fabs(error.second) <= kWeightTolerance; };
    if (!std::all_of(errors.begin(), errors.end(), is_small)) return false;
  }
  return true;
}

// A scale that is not the ratio of the sizes shows only as a number in the formula of the indices. This lists the
// scales that the numbers there could stand for.
void CollectScales(const Value& constant, int depth, std::vector<double>& scales) {
  if (const std::optional<double> step = Number(&constant)) {
    if (*step > 0x1p-20 && *step < 0x1p20) scales.push_back(1 / *step);
  } else if (constant.producer != nullptr && depth < kMaxDepth) {
    // Only the first operand is followed far, so that the search stays short.
    const Values& inputs = constant.producer->inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != nullptr) CollectScales(*inputs[i], i == 0 ? depth + 1 : kMaxDepth, scales);
    }
  }
}

// Sets the size and the scale of one axis of `resize` so that it has the resampling's taps, if that is possible.
bool FitAxis(Rewriter& b, const Resampling& resampling, size_t axis, ResizeAttributes& resize) {
  const Size input = b.sizes.Of(resampling.gather->input(0), kFirstSpatialAxis + static_cast<int64_t>(axis));
  const Taps& taps = resampling.axes[axis];
  if (!input.known() || input.factor == 0 || taps.size() < 2) return false;
  const bool is_width = axis + 1 == resampling.axes.size();
  const auto length = static_cast<int64_t>(taps.front().indices.size());
  std::vector<double> scales = {0};
  if (resize.align_corners == 0) CollectScales(*resampling.gather->input(1 + axis), 0, scales);
  (is_width ? resize.width : resize.height) = length;
  return std::any_of(scales.begin(), scales.end(), [&](double scale) {
    (is_width ? resize.width_scale : resize.height_scale) = scale;
    return HasTapsOf(taps, ResizeAxis<float>(resize, input.factor, length, scale));
  });
}

Value* AsResize(Rewriter& b, const Resampling& resampling) {
  for (const ResizeMode mode : {ResizeMode::kCubic, ResizeMode::kLinear}) {
    for (const int64_t align_corners : {0, 1}) {
      ResizeAttributes resize{mode, 1, 1, 0, 0, align_corners, 0};
      const bool is_image = resampling.axes.size() == 2;
      if (!FitAxis(b, resampling, 0, resize) || (is_image && !FitAxis(b, resampling, 1, resize))) continue;
      Value* x = MoveAxis(b, resampling.gather->input(0), 1, -1);
      Value* y = b.Add(kResize, {is_image ? x : Unsqueeze(b, x, 1)}, resize);
      return MoveAxis(b, is_image ? y : Select(b, y, 1, 0), -1, 1);
    }
  }
  return nullptr;
}

}  // namespace

Error RecognizeResizes(Graph& graph, Method& method) {
  if (!graph.MayHave({&kGather})) return {};
  Analysis analysis;
  bool has_resized_constant = false;
  const auto recognize = [&](Rewriter& b, Node& node) -> Value* {
    if (!node.Is(kBinary) || !analysis.Of(node.output())) return nullptr;
    const Resampling& resampling = *analysis.Of(node.output());
    Value* resized = AsResize(b, resampling);
    has_resized_constant |= resized != nullptr && resampling.gather->input(0)->constant;
    return resized;
  };
  PREHEAT_TRY(ApplyRules(graph, method, {}, {recognize}));
  return has_resized_constant ? FoldConstants(graph, method) : Error();
}

}  // namespace preheat
