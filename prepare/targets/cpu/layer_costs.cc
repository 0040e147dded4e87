#include "prepare/targets/cpu/layer_costs.h"

#include <algorithm>
#include <set>

#include "kernels/cpu/features/caches.h"
#include "kernels/cpu/gemm/choose_by_size.h"
#include "kernels/portable/attention.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/matmul.h"
#include "prepare/targets/cpu/conv_costs.h"
#include "prepare/targets/cpu/doubtful_layers.h"
#include "prepare/targets/cpu/lower_to_f16.h"
#include "prepare/targets/cpu/lower_to_int8.h"
#include "prepare/targets/cpu/pack_weights.h"

namespace preheat {
namespace {

// What a kernel costs beyond its peak rate. The work for an element is counted in f32 multiply-adds.
struct Overheads {
  double share_of_peak;
  double operand_element;  // Converting or quantizing it.
  double result_element;
};
constexpr Overheads kFloats{0.95, 0, 0};
constexpr Overheads kBf16{0.87, 4, 8};
constexpr Overheads kInt8{0.8, 8, 12};

constexpr double kDepthwiseShareOfPeak = 0.4;
constexpr double kElementwiseWork = 2;
// A tensor of this size leaves the level 2 cache, unless it stays inside a fused chain of convs.
constexpr double kLargeTensorBytes = 384 << 10;
// The estimates are rough, so a precision that changes kernels must be predicted to need no more of the cycles.
constexpr double kMostOfCycles = 0.8;

double Count(const Value* value) { return static_cast<double>(value->type.ElementCount()); }

double MultiplyAdds(const Node& node) {
  const auto size = [&](size_t input, int axis) { return static_cast<double>(node.input(input)->type.size(axis)); };
  if (node.Is(kMatMul)) return Count(node.output()) * size(0, -1);
  if (node.Is(kAttention)) return (Count(node.input(0)) + Count(node.output())) * size(1, 2);
  if (!node.Is(kConv) || size(1, 0) == 0 || size(0, -1) == 0) return 0;
  const double pixels = node.attributes<ConvAttributes>().transposed != 0 ? Count(node.input(0)) / size(0, -1)
                                                                          : Count(node.output()) / size(1, 0);
  return pixels * Count(node.input(1));
}

bool FeedsDepthwise(const Node& node) {
  const auto& users = node.output()->users;
  return users.size() == 1 && IsDepthwise(*users[0]);
}

class CostModel {
 public:
  explicit CostModel(CpuFeatures cpu)
      : cpu_(cpu),
        f32_peak_(BestGemm(cpu, GemmType::kF32)->peak),
        bytes_per_cycle_(2.0 * static_cast<double>(CachesOf(cpu).memory_bytes_per_cycle)) {}

  LayerCosts OfLayer(const Node& layer, bool allows_f16) const {
    LayerCosts costs;
    costs.full = costs.half = InFloats(layer);
    const bool is_plain = IsWorthLowering(layer);
    if (HasF16Arithmetic(cpu_)) {
      // Every vector holds twice the numbers, and every number takes half the bytes.
      if (allows_f16) costs.half = costs.full / 2;
      costs.joins_next = IsDepthwise(layer) || FeedsDepthwise(layer);
    } else if (const GemmMicrokernel* bf16 = BestGemm(cpu_, GemmType::kBf16); bf16 != nullptr && is_plain) {
      const double cycles = InLowerType(layer, *bf16, kBf16, 2);
      if (IsOneGemm(layer) && cycles < kMostOfCycles * costs.full) costs.half = cycles;
    }
    costs.int8 = costs.half;
    if (is_plain) {
      const int64_t n = layer.output()->type.size(-1);
      const int64_t k = layer.input(1)->type.ElementCount() / n;
      const WeightFormat format{n, k, 8, k, DType::kF32};
      const GemmSize size{format, layer.output()->type.ElementCount()};
      const double cycles = InLowerType(layer, GemmForSize(cpu_, BestDynamicGemm(cpu_, format), size), kInt8, 1);
      if (cycles < kMostOfCycles * costs.half) costs.int8 = cycles;
    }
    return costs;
  }

  double OfOtherNode(const Node& node) const {
    if (node.kernel->run == nullptr || node.kernel->reads_only_shapes || node.kernel->packs) return 0;
    const double elements =
        Count(node.output()) + (node.input(0) != nullptr && !node.input(0)->constant ? Count(node.input(0)) : 0);
    return (MultiplyAdds(node) + kElementwiseWork * elements) / f32_peak_;
  }

 private:
  bool IsOneGemm(const Node& layer) const { return !IsPackable(layer) || LikelyForm(layer, cpu_).is_one_gemm(); }

  double InFloats(const Node& layer) const {
    const double share = IsDepthwise(layer) ? kDepthwiseShareOfPeak : kFloats.share_of_peak;
    const double peak = IsPackable(layer) ? LikelyForm(layer, cpu_).microkernel->peak : f32_peak_;
    const ConvWork work = IsOneGemm(layer) ? ConvWork{MultiplyAdds(layer) / peak, Count(layer.input(1))}
                                           : WorkOfConv(layer, LikelyForm(layer, cpu_));
    return work.cycles / share + work.weights * sizeof(float) / bytes_per_cycle_;
  }

  double InLowerType(const Node& layer, const GemmMicrokernel& microkernel, const Overheads& overheads,
                     double weight_bytes) const {
    const int64_t n = layer.output()->type.size(-1);
    const double padding = static_cast<double>(RoundUp(n, microkernel.nr())) / static_cast<double>(n);
    double bytes = Count(layer.input(1)) * weight_bytes;
    // Such a layer is not fused with a depthwise conv, so the tensor between the two is written and read.
    const Node* before = Producer(layer.input(0), kConv);
    const double between = FeedsDepthwise(layer)                       ? Count(layer.output())
                           : before != nullptr && IsDepthwise(*before) ? Count(layer.input(0))
                                                                       : 0;
    if (between * sizeof(float) >= kLargeTensorBytes) bytes += between * sizeof(float);
    const double element_work =
        overheads.operand_element * Count(layer.input(0)) + overheads.result_element * Count(layer.output());
    return MultiplyAdds(layer) * padding / (microkernel.peak * overheads.share_of_peak) + element_work / f32_peak_ +
           bytes / bytes_per_cycle_;
  }

  CpuFeatures cpu_;
  double f32_peak_;
  double bytes_per_cycle_;  // It is twice the memory's rate, since half of the fetching overlaps with arithmetic.
};

}  // namespace

double MethodCosts::Gain(const LayerChoices& choices) const {
  double full = other_cycles;
  double chosen = other_cycles;
  for (size_t i = 0; i < layers.size(); ++i) {
    full += layers[i].full;
    chosen += layers[i].Of(choices[i]);
  }
  return chosen > 0 ? full / chosen : 1;
}

MethodCosts EstimateCosts(const Method& method, CpuFeatures cpu, bool allows_f16) {
  const CostModel model(cpu);
  const std::vector<Node*> layers = FloatLayers(method);
  const std::set<const Node*> is_layer(layers.begin(), layers.end());
  MethodCosts costs;
  for (const Node* node : Walk(*method.body)) {
    if (is_layer.count(node) == 0) costs.other_cycles += model.OfOtherNode(*node);
  }
  for (const Node* layer : layers) costs.layers.push_back(model.OfLayer(*layer, allows_f16));
  const std::vector<bool> doubtful = DoubtfulLayers(method);
  for (size_t i = 0; i < layers.size(); ++i) costs.layers[i].is_doubtful = doubtful[i];
  return costs;
}

}  // namespace preheat
