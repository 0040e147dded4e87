#include "kernels/cpu/conv/pack_int8.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "kernels/common/tasks.h"
#include "kernels/cpu/gemm/conv_geometry.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/portable/quantize.h"

namespace preheat {
namespace {

constexpr int64_t kWordBytes = 4;  // Of a bias, and of a multiplier.

// Copies the weights of one filter, in row-major order, and gives their sum.
uint32_t ReadFilter(const Tensor& weight, int64_t filter, int8_t* to) {
  LocalTensor from(weight);
  from.Select(0, filter);
  const StridedWalk walk({&from}, StridedWalk::Order::kRowMajor);
  int64_t count = 0;
  walk.ForEachRun([&](const int64_t* at, int64_t length) {
    CopyRun(from.at(at[0]), walk.run_stride(0), to + count, 1, length, 1);
    count += length;
  });
  constexpr int64_t kLanes = 32;  // A loop of fixed length becomes vectors.
  uint32_t sum = 0;
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    int16_t part = 0;
    for (int64_t lane = 0; lane < kLanes; ++lane) part = static_cast<int16_t>(part + to[i + lane]);
    sum += static_cast<uint32_t>(part);
  }
  return std::accumulate(to + i, to + count, sum);
}

// Writes a filter's bias, less `correction`, at the start of a panel, and its multiplier in the row at the end.
void WriteWords(const Call& call, int64_t filter, uint32_t correction, std::byte* bias_to, std::byte* multiplier_to) {
  const uint32_t bias = call.input(1).as<uint32_t>()[filter * call.input(1).strides[0]] - correction;
  std::memcpy(bias_to, &bias, kWordBytes);
  std::memcpy(multiplier_to, call.input(2).at(filter * call.input(2).strides[0]), kWordBytes);
}

// Places a column whose weights are padded to whole runs. kDepth is that of a tile without rotations, or 0 for any.
template <int64_t kDepth>
void ScatterRuns(const Int8Tile& tile, const int8_t* weights, int64_t padded_depth, int64_t column, std::byte* to) {
  const int64_t depth = kDepth != 0 ? kDepth : tile.depth;
  const int64_t mask = depth * tile.rotations - 1;
  const int64_t step = depth * tile.columns;
  to += column * depth;
  for (int64_t first = 0; first < padded_depth; first += depth, to += step) {
    const int64_t source = kDepth != 0 ? first : (first & ~mask) + ((first + column * depth) & mask);
    std::memcpy(to, weights + source, depth);
  }
}

template <typename Attributes>
Status InferPack(const Call& call, Results& results) {
  const auto attributes = call.attributes<Attributes>();
  const Tensor& weight = call.input(0);
  PREHEAT_TRY(CheckSpatialRank(weight));
  if (weight.dtype != DType::kI8) return Invalid("the weight must be i8");
  PREHEAT_TRY(CheckBiasAndMultipliers(call.input(1), call.input(2), weight.sizes[0]));
  TensorType& type = results.Add(DType::kU8);
  type.rank = 1;
  return PackedBytes(attributes, weight, type.sizes[0]);
}

Scratch ConvPackScratch(const Call& call) {
  return {0, call.attributes<Int8ConvAttributes>().tile.PaddedDepth(DepthOf(call.input(0)) + 1)};
}

Status RunConvPack(const Call& call) {
  PREHEAT_TRY(CheckScales(call.input(2)));
  const auto attributes = call.attributes<Int8ConvAttributes>();
  const Int8Tile& tile = attributes.tile;
  const ConvAttributes& conv = attributes.quantized.conv;
  const Tensor& weight = call.input(0);
  const int64_t filters = weight.sizes[0] / conv.groups;
  const int64_t group_panels = DivideRoundingUp(filters, tile.columns);
  const uint32_t offset =
      static_cast<uint32_t>(attributes.quantized.input_zero_point) + (tile.unsigned_input != 0 ? 128 : 0);
  const int64_t plain_depth = tile.rotations == 1 ? tile.depth : 0;
  const auto scatter = plain_depth == 2   ? ScatterRuns<2>
                       : plain_depth == 4 ? ScatterRuns<4>
                       : plain_depth == 8 ? ScatterRuns<8>
                                          : ScatterRuns<0>;
  auto* panels = call.output().as<std::byte>();
  for (int64_t index = 0; index < Phase::Count(conv, weight.rank - 2); ++index) {
    const LocalTensor taps = Phase(conv, weight, weight.rank - 2, index).TapsOf(weight);
    const int64_t depth = DepthOf(taps);
    const int64_t padded_depth = tile.PaddedDepth(std::max<int64_t>(depth, 1));
    const int64_t panel_bytes = Int8PanelBytes(tile, depth);
    ForEachRange(call, conv.groups * group_panels, panel_bytes, [&](int64_t begin, int64_t end, std::byte* scratch) {
      auto* weights = reinterpret_cast<int8_t*>(scratch);
      std::memset(weights + depth, 0, padded_depth - depth);
      for (int64_t number = begin; number < end; ++number) {
        std::byte* panel = panels + number * panel_bytes;
        const int64_t first = number % group_panels * tile.columns;
        const int64_t columns = std::min(tile.columns, filters - first);
        if (columns < tile.columns) std::memset(panel, 0, panel_bytes);
        for (int64_t column = 0; column < columns; ++column) {
          const int64_t filter = number / group_panels * filters + first + column;
          WriteWords(call, filter, ReadFilter(taps, filter, weights) * offset, panel + column * kWordBytes,
                     panel + panel_bytes - (tile.columns - column) * kWordBytes);
          scatter(tile, weights, padded_depth, column, panel + tile.columns * kWordBytes);
        }
      }
    });
    panels += conv.groups * group_panels * panel_bytes;
  }
  return Ok();
}

int64_t DepthwisePanelBytes(const Int8DepthwiseTile& tile) {
  return tile.channels * (2 * kWordBytes + tile.taps * (tile.paired != 0 ? 2 : 1));
}

Status RunDepthwisePack(const Call& call) {
  PREHEAT_TRY(CheckScales(call.input(2)));
  const auto attributes = call.attributes<Int8DepthwiseAttributes>();
  const Int8DepthwiseTile& tile = attributes.tile;
  const int64_t panel_bytes = DepthwisePanelBytes(tile);
  std::memset(call.output().data, 0, call.output().sizes[0]);
  int8_t weights[kMaxInt8DepthwiseTaps] = {};
  for (int64_t filter = 0; filter < call.input(0).sizes[0]; ++filter) {
    std::byte* panel = call.output().at(filter / tile.channels * panel_bytes);
    int64_t lane = filter % tile.channels;
    if (tile.paired != 0) lane = lane / 4 % 2 * (tile.channels / 2) + lane / 8 * 4 + lane % 4;
    const uint32_t sum = ReadFilter(call.input(0), filter, weights);
    WriteWords(call, filter, sum * static_cast<uint32_t>(attributes.quantized.input_zero_point),
               panel + lane * kWordBytes, panel + panel_bytes - (tile.channels - lane) * kWordBytes);
    std::byte* rows = panel + tile.channels * kWordBytes;
    for (int64_t tap = 0; tap < tile.taps; ++tap) {
      if (tile.paired != 0) {
        const int16_t wide = weights[tap];  // NOLINT(bugprone-signed-char-misuse)
        std::memcpy(rows + ((tap / 2 * tile.channels + lane) * 2 + tap % 2) * sizeof(wide), &wide, sizeof(wide));
      } else {
        rows[tap * tile.channels + lane] = static_cast<std::byte>(weights[tap]);
      }
    }
  }
  return Ok();
}

}  // namespace

int64_t Int8PanelBytes(const Int8Tile& tile, int64_t depth) {
  return SaturatingMultiply(tile.columns, 2 * kWordBytes + tile.PaddedDepth(std::max<int64_t>(depth, 1)));
}

Status PackedBytes(const Int8ConvAttributes& attributes, const Tensor& weight, int64_t& bytes) {
  const Int8Tile& tile = attributes.tile;
  const ConvAttributes& conv = attributes.quantized.conv;
  if (FindInt8Gemm(tile) == nullptr) {
    return Failure(Code::kUnsupported, "this CPU has no int8 microkernel with a tile of {} by {} by {}", tile.rows,
                   tile.columns, tile.depth);
  }
  if (conv.groups < 1 || weight.sizes[0] % conv.groups != 0) {
    return Invalid("{} filters cannot form {} groups", weight.sizes[0], conv.groups);
  }
  for (int axis = 0; conv.transposed != 0 && axis < weight.rank - 2; ++axis) {
    const int64_t dilation = conv.window.dilation[axis];
    if (conv.window.stride[axis] < 1 || dilation < 1 || !IsSize(dilation)) {
      return Invalid("no window has a stride of {} and a dilation of {}", conv.window.stride[axis], dilation);
    }
  }
  const int64_t phases = Phase::Count(conv, weight.rank - 2);
  if (phases > Phase::kMaxPhases) return Failure(Code::kUnsupported, "the strides are too large");
  int64_t panel_bytes = 0;
  for (int64_t index = 0; index < phases; ++index) {
    const int64_t depth = SaturatingMultiply(Phase(conv, weight, weight.rank - 2, index).tap_count(), weight.size(-1));
    panel_bytes = SaturatingAdd(panel_bytes, Int8PanelBytes(tile, depth));
  }
  bytes = SaturatingMultiply(panel_bytes, DivideRoundingUp(weight.sizes[0] / conv.groups, tile.columns) * conv.groups);
  return Ok();
}

Status PackedBytes(const Int8DepthwiseAttributes& attributes, const Tensor& weight, int64_t& bytes) {
  const Int8DepthwiseTile& tile = attributes.tile;
  const ConvAttributes& conv = attributes.quantized.conv;
  if (FindInt8Depthwise(tile) == nullptr) {
    return Failure(Code::kUnsupported, "this CPU has no int8 depthwise microkernel for {} channels and {} taps",
                   tile.channels, tile.taps);
  }
  if (conv.transposed != 0 || weight.size(-1) != 1 || weight.sizes[0] != conv.groups || DepthOf(weight) > tile.taps) {
    return Invalid("this is not a depthwise conv of at most {} taps", tile.taps);
  }
  bytes = SaturatingMultiply(DivideRoundingUp(weight.sizes[0], tile.channels), DepthwisePanelBytes(tile));
  return Ok();
}

Status CheckInt8PanelAlignment(const Tensor& packed) {
  const bool aligned = reinterpret_cast<uintptr_t>(packed.data) % kAlignment == 0;
  return aligned ? Ok() : Failure(Code::kInvalidModel, "packed weights are not aligned");
}

constexpr Kernel kPackInt8Conv = Kernel("pack_int8_conv")
                                     .Attributes<Int8ConvAttributes>(PREHEAT_INT8_CONV_FIELDS)
                                     .Inputs(3)
                                     .Infer(InferPack<Int8ConvAttributes>)
                                     .NeedsScratch(ConvPackScratch)
                                     .NeedsUnitAxis(LastAxisOfResult)
                                     .Run(RunConvPack)
                                     .Packs();

constexpr Kernel kPackInt8Depthwise = Kernel("pack_int8_depthwise")
                                          .Attributes<Int8DepthwiseAttributes>(PREHEAT_INT8_DEPTHWISE_FIELDS)
                                          .Inputs(3)
                                          .Infer(InferPack<Int8DepthwiseAttributes>)
                                          .NeedsUnitAxis(LastAxisOfResult)
                                          .Run(RunDepthwisePack)
                                          .Packs();

}  // namespace preheat
