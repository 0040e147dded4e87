#include "kernels/cortex_m/pack.h"

#include <cstring>

#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/strided_walk.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_conv.h"

namespace preheat {
namespace cortex {
namespace {

constexpr int64_t kWordBytes = 4;

Status Infer(const Call& call, Results& results) {
  const auto [panel, groups, zero_point] = call.attributes<CortexPackAttributes>();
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
  if (groups < 1 || filters % groups != 0) return Invalid("{} filters cannot form {} groups", filters, groups);
  if (!IsInt8(zero_point)) return Invalid("the zero point {} is not an int8", zero_point);
  const int64_t words[] = {PackedWords(panel, weight.dtype, static_cast<Index>(groups), static_cast<Index>(filters),
                                       static_cast<Index>(depth))};
  results.Add(DType::kI32, words);
  return Ok();
}

Status Run(const Call& call) {
  const auto attributes = call.attributes<CortexPackAttributes>();
  const PanelShape& shape = attributes.panel;
  const Tensor& weight = call.input(0);
  const Tensor& biases = call.input(1);
  const Tensor& multipliers = call.input(2);
  const bool is_int8 = weight.dtype == DType::kI8;
  if (is_int8) PREHEAT_TRY(CheckScales(multipliers));

  const int64_t filters = weight.sizes[0] / attributes.groups;
  const int64_t element_bytes = ElementBytes(weight.dtype);
  const int64_t panel_bytes =
      PanelBytes(shape, weight.dtype, static_cast<Index>(weight.ElementCount() / weight.sizes[0]));
  std::memset(call.output().data, 0, static_cast<size_t>(call.output().sizes[0] * kWordBytes));
  for (int64_t filter = 0; filter < weight.sizes[0]; ++filter) {
    const int64_t number = filter / filters * DivideRoundingUp(filters, shape.nr) + filter % filters / shape.nr;
    const int64_t lane = filter % filters % shape.nr;
    std::byte* panel = call.output().as<std::byte>() + number * panel_bytes;

    uint32_t bias = 0;
    if (biases.present()) std::memcpy(&bias, biases.at(filter * biases.strides[0]), kWordBytes);
    const LocalTensor run = LocalTensor(weight).Select(0, filter);
    const StridedWalk walk({&run}, StridedWalk::Order::kRowMajor);
    int64_t k = 0;
    walk.ForEachElement(0, walk.element_count(), [&](const int64_t* at) {
      const int64_t place = (k / shape.kr * shape.nr + lane) * shape.kr + k % shape.kr;
      std::memcpy(panel + shape.nr * kWordBytes + place * element_bytes, run.at(at[0]),
                  static_cast<size_t>(element_bytes));
      if (is_int8) bias -= static_cast<uint32_t>(run.as<int8_t>()[at[0]] * attributes.input_zero_point);
      ++k;
    });
    std::memcpy(panel + lane * kWordBytes, &bias, kWordBytes);
    if (is_int8) {
      std::memcpy(panel + panel_bytes - (shape.nr - lane) * kWordBytes, multipliers.at(filter * multipliers.strides[0]),
                  kWordBytes);
    }
  }
  return Ok();
}

}  // namespace
}  // namespace cortex

constexpr Kernel kCortexPack = Kernel("cortex_pack")
                                   .Attributes<CortexPackAttributes>("lanes step groups input_zero_point")
                                   .Inputs(1, 2)
                                   .Infer(cortex::Infer)
                                   .NeedsUnitAxis(LastAxisOfResult)
                                   .Run(cortex::Run)
                                   .Packs();

}  // namespace preheat
