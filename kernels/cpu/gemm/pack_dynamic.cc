#include "kernels/cpu/gemm/pack_dynamic.h"

#include <atomic>
#include <cstring>

#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"
#include "kernels/portable/quantize.h"

namespace preheat {
namespace {

using dynamic::WeightFormat;

int64_t PackedBytes(const dynamic::WeightLayout& layout) {
  return SaturatingMultiply(DivideRoundingUp(layout.format.columns, layout.tile.columns),
                            FindSet(layout)->panel_bytes(layout.format));
}

Status Infer(const Call& call, Results& results) {
  const auto [layout, high_first] = call.attributes<PackDynamicAttributes>();
  const WeightFormat& format = layout.format;
  const Tensor& weights = call.input(0);
  const Tensor& bias = call.input(2);
  PREHEAT_TRY(dynamic::CheckLayout(layout));
  const bool paired = weights.dtype == DType::kU8 && format.bits == 4;
  const int64_t sizes[] = {format.columns, paired ? DivideRoundingUp(format.depth, 2) : format.depth};
  if ((weights.dtype != DType::kI8 && !paired) || !SameShape(weights.shape(), sizes)) {
    return Invalid("the weights are not {} rows of {} integers of {} bits", format.columns, format.depth, format.bits);
  }
  const DType scale_dtype = call.input(1).dtype;
  if (!IsFloat(scale_dtype) || (format.scale_dtype == DType::kBF16 && scale_dtype != DType::kBF16)) {
    return Invalid("the scales must be floats that their packed type holds");
  }
  const int64_t scale_sizes[] = {format.columns, format.groups()};
  PREHEAT_TRY(CheckBroadcastsTo(call, 1, scale_dtype, scale_sizes));
  if (bias.present() && !(IsFloat(bias.dtype) && bias.rank == 1 && bias.size(0) == format.columns)) {
    return Invalid("the bias must be {} floats", format.columns);
  }
  const int64_t bytes = PackedBytes(layout);
  results.Add(DType::kU8, {&bytes, 1});
  return Ok();
}

int UnitAxis(const Call& call, size_t operand) {
  return operand == 0 ? 1 : operand == call.inputs.size() ? 0 : kAnyAxis;
}

// A PanelSource: its bias, scales and levels. Nibbles are spread four bytes at a time, which may write a little more.
Scratch SourceScratch(const Call& call) {
  const auto [format, family, tile, packing] = call.attributes<PackDynamicAttributes>().layout;
  return {0, tile.columns * ((1 + format.groups()) * int64_t{sizeof(float)} + format.depth) + 8};
}

void SpreadNibbles(const uint8_t* pairs, int64_t count, bool high_first, uint8_t* levels) {
  constexpr uint64_t kNibbles = 0x000F000F000F000F;
  for (int64_t i = 0; i < count; i += 8) {
    uint32_t four = 0;
    if (count - i >= 8) {
      std::memcpy(&four, pairs + i / 2, sizeof(four));
    } else {
      std::memcpy(&four, pairs + i / 2, static_cast<size_t>(count - i + 1) / 2);
    }
    uint64_t spread = (four | uint64_t{four} << 16) & 0x0000FFFF0000FFFF;
    spread = (spread | spread << 8) & 0x00FF00FF00FF00FF;
    const uint64_t low = spread & kNibbles;
    const uint64_t high = spread >> 4 & kNibbles;
    spread = high_first ? high | low << 8 : low | high << 8;
    std::memcpy(levels + i, &spread, sizeof(spread));
  }
}

// Tells whether all fit in that many bits.
bool ShiftToUnsigned(const int8_t* weights, int64_t count, int64_t bits, uint8_t* levels) {
  unsigned seen = 0;
  for (int64_t i = 0; i < count; ++i) seen |= levels[i] = static_cast<uint8_t>(weights[i] + (1 << (bits - 1)));
  return seen >> bits == 0;
}

Status Run(const Call& call) {
  const auto attributes = call.attributes<PackDynamicAttributes>();
  const WeightFormat& format = attributes.layout.format;
  const dynamic::IntegerMicrokernels& set = *FindSet(attributes.layout);
  const Tensor& weights = call.input(0);
  const Tensor& bias = call.input(2);
  PREHEAT_TRY(CheckScales(call.input(1)));
  PREHEAT_TRY(CheckPanelAlignment(call.output()));
  const int64_t groups = format.groups();
  const int64_t scale_sizes[] = {format.columns, groups};
  LocalTensor scales(call.input(1));
  scales.BroadcastTo(scale_sizes);
  const int64_t width = set.tile.columns;
  const int64_t panel_bytes = set.panel_bytes(format);
  std::atomic<bool> fits{true};

  const auto pack = [&](int64_t panel, std::byte* scratch) {
    auto* biases = reinterpret_cast<float*>(scratch);
    float* group_scales = biases + width;
    auto* levels = reinterpret_cast<uint8_t*>(group_scales + width * groups);
    const int64_t columns = std::min(width, format.columns - panel * width);
    for (int64_t i = 0; i < columns; ++i) {
      const int64_t column = panel * width + i;
      biases[i] = bias.present() ? Load<float>(bias, column * bias.stride(0)) : 0;
      LoadRun(scales, column * scales.stride(0), scales.stride(1), groups, group_scales + i * groups);
      const int64_t row = column * weights.stride(0);
      if (weights.dtype == DType::kU8) {
        SpreadNibbles(weights.as<uint8_t>() + row, format.depth, attributes.high_first != 0, levels + i * format.depth);
      } else if (!ShiftToUnsigned(weights.as<int8_t>() + row, format.depth, format.bits, levels + i * format.depth)) {
        fits = false;
      }
    }
    std::byte* to = call.output().at(panel * panel_bytes);
    std::memset(to, 0, static_cast<size_t>(panel_bytes));
    set.pack(format, {columns, levels, group_scales, biases}, to);
  };
  ForEachRange(call, DivideRoundingUp(format.columns, width), width * format.depth,
               [&](int64_t begin, int64_t end, std::byte* scratch) {
                 for (int64_t panel = begin; panel < end; ++panel) pack(panel, scratch);
               });
  return fits ? Ok() : Invalid("a weight does not fit in {} bits", format.bits);
}

}  // namespace

Status CheckPackedWeights(const Tensor& packed, const dynamic::WeightLayout& layout) {
  PREHEAT_TRY(dynamic::CheckLayout(layout));
  const int64_t bytes = PackedBytes(layout);
  const bool fits = packed.dtype == DType::kU8 && packed.rank == 1 && packed.size(0) == bytes;
  return fits ? Ok() : Invalid("the packed weights must be {} bytes", bytes);
}

Status CheckPanelAlignment(const Tensor& packed) {
  const bool aligned = reinterpret_cast<uintptr_t>(packed.data) % kAlignment == 0;
  return aligned ? Ok() : Failure(Code::kInvalidModel, "packed weights are not aligned");
}

constexpr Kernel kPackDynamic = Kernel("pack_dynamic")
                                    .Attributes<PackDynamicAttributes>(PREHEAT_WEIGHT_LAYOUT_FIELDS " high_first:b")
                                    .Inputs(2, 1)
                                    .Infer(Infer)
                                    .NeedsScratch(SourceScratch)
                                    .NeedsUnitAxis(UnitAxis)
                                    .Run(Run)
                                    .Packs();

}  // namespace preheat
