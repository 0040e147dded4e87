#include "kernels/cortex_m/pack.h"

#include <cmath>
#include <cstring>

#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/strided_walk.h"
#include "kernels/cortex_m/copy_bytes.h"
#include "kernels/cortex_m/paired_loops.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_conv.h"

namespace preheat {
namespace cortex {
namespace {

Status Infer(const Call& call, Results& results) {
  const auto [panel, groups, zero_point, format] = call.attributes<CortexPackAttributes>();
  const Tensor& weight = call.input(0);
  const Tensor& bias = call.input(1);
  if (weight.rank == 0 || weight.ElementCount() == 0) return Declined("there are no weights");
  const int64_t filters = weight.sizes[0];
  const int64_t depth = weight.ElementCount() / filters;
  if (filters > kMaxIndex || depth > kMaxK) return Declined("the weights are too large for 32 bits");
  if (weight.dtype == DType::kI8) {
    PREHEAT_TRY(CheckBiasAndMultipliers(bias, call.input(2), filters));
  } else if (weight.dtype != DType::kF32 || call.input(2).present() ||
             (bias.present() && (bias.dtype != DType::kF32 || bias.rank != 1 || bias.sizes[0] != filters))) {
    return Declined("the weights must be i8, or f32 with an f32 bias for each filter");
  }
  const auto is_side = [](int64_t n) { return n >= 1 && n <= kMaxPanelSide; };
  if (!is_side(panel.nr) || !is_side(panel.kr)) return Invalid("there is no panel {}x{}", panel.nr, panel.kr);
  if (!InRange(format, weight.dtype == DType::kI8 ? PanelFormat::kPaired : PanelFormat::kPlain) ||
      (format == PanelFormat::kPaired && (panel.nr != kPairedPanel.nr || panel.kr != kPairedPanel.kr))) {
    return Invalid("the panel has no such format");
  }
  if (groups < 1 || filters % groups != 0) return Invalid("{} filters cannot form {} groups", filters, groups);
  if (!IsInt8(zero_point)) return Invalid("the zero point {} is not an int8", zero_point);
  const int64_t words[] = {PackedWords(panel, weight.dtype, static_cast<Index>(groups), static_cast<Index>(filters),
                                       static_cast<Index>(depth))};
  results.Add(DType::kI32, words);
  return Ok();
}

// Where one filter's numbers lie in its panel.
struct Lane {
  std::byte* Weight(int64_t k) const {
    if (is_paired) return panel + PairedWeightOffset(static_cast<Index>(number), static_cast<Index>(k));
    return panel + shape.nr * kWordBytes +
           ((k / shape.kr * shape.nr + number) * shape.kr + k % shape.kr) * weight_bytes;
  }
  std::byte* Bias() const { return is_paired ? Multiplier() - 2 * kWordBytes : panel + number * kWordBytes; }
  std::byte* Multiplier() const {
    const int64_t words_to_end = shape.nr - number + (is_paired && number < 2 ? 2 : 0);
    return panel + panel_bytes - words_to_end * kWordBytes;
  }

  PanelShape shape;
  bool is_paired;
  int64_t weight_bytes;
  int64_t panel_bytes;
  std::byte* panel;
  int64_t number;
};

// Rounds a multiplier to 32 fraction bits, and corrects the bias for that. A tiny multiplier keeps few of its digits,
// which matters only with the huge bias of a filter whose weights have decayed.
uint32_t ToFixedPoint(float multiplier, uint32_t& bias) {
  const double exact = double{multiplier} * 0x1p32;
  const double fixed = std::clamp<double>(std::rint(exact), 1, INT32_MAX);
  const double corrected = std::rint(static_cast<int32_t>(bias) * exact / fixed);
  bias = static_cast<int32_t>(std::clamp<double>(corrected, INT32_MIN, INT32_MAX));
  return static_cast<uint32_t>(fixed);
}

void PackFilter(const Call& call, const CortexPackAttributes& attributes, int64_t filter, const Lane& lane) {
  const Tensor& biases = call.input(1);
  const Tensor& multipliers = call.input(2);
  uint32_t bias = 0;
  if (biases.present()) std::memcpy(&bias, biases.at(filter * biases.strides[0]), kWordBytes);
  if (multipliers.present()) {
    const float multiplier = multipliers.as<float>()[filter * multipliers.strides[0]];
    const uint32_t word = attributes.format == PanelFormat::kPlain ? LoadUnaligned<uint32_t>(&multiplier)
                                                                   : ToFixedPoint(multiplier, bias);
    std::memcpy(lane.Multiplier(), &word, kWordBytes);
  }
  const LocalTensor run = LocalTensor(call.input(0)).Select(0, filter);
  const StridedWalk walk({&run}, StridedWalk::Order::kRowMajor);
  int64_t k = 0;
  walk.ForEachElement(0, walk.element_count(), [&](const int64_t* at) {
    std::memcpy(lane.Weight(k++), run.at(at[0]), static_cast<size_t>(lane.weight_bytes));
    if (multipliers.present()) bias -= static_cast<uint32_t>(run.as<int8_t>()[at[0]] * attributes.input_zero_point);
  });
  std::memcpy(lane.Bias(), &bias, kWordBytes);
  if (!lane.is_paired || lane.number % 2 != 0) return;
  for (int64_t i = 0; i < RoundUp(k, kPairedPanel.kr); ++i) *lane.Weight(i) ^= std::byte{kLowByteOffset};
}

Status Run(const Call& call) {
  const auto attributes = call.attributes<CortexPackAttributes>();
  const PanelShape& shape = attributes.panel;
  const Tensor& weight = call.input(0);
  if (weight.dtype == DType::kI8) PREHEAT_TRY(CheckScales(call.input(2)));

  const int64_t filters = weight.sizes[0] / attributes.groups;
  const int64_t panel_bytes =
      PanelBytes(shape, weight.dtype, static_cast<Index>(weight.ElementCount() / weight.sizes[0]));
  std::memset(call.output().data, 0, static_cast<size_t>(call.output().sizes[0] * kWordBytes));
  for (int64_t filter = 0; filter < weight.sizes[0]; ++filter) {
    const int64_t panel = filter / filters * DivideRoundingUp(filters, shape.nr) + filter % filters / shape.nr;
    PackFilter(call, attributes, filter,
               {shape, attributes.format == PanelFormat::kPaired, ElementBytes(weight.dtype), panel_bytes,
                call.output().as<std::byte>() + panel * panel_bytes, filter % filters % shape.nr});
  }
  return Ok();
}

}  // namespace
}  // namespace cortex

constexpr Kernel kCortexPack =
    Kernel("cortex_pack")
        .Attributes<CortexPackAttributes>("lanes step groups input_zero_point format:plain|fixed_point|paired")
        .Inputs(1, 2)
        .Infer(cortex::Infer)
        .NeedsUnitAxis(LastAxisOfResult)
        .Run(cortex::Run)
        .Packs();

}  // namespace preheat
