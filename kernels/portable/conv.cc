#include "kernels/portable/conv.h"

#include <algorithm>

#include "kernels/common/operands.h"
#include "kernels/common/tasks.h"
#include "kernels/portable/gemm_tile.h"

namespace preheat {
namespace {

// One call of conv, padded to three spatial axes. A tap is given as a Pixel of the weight's first filter.
class Convolution {
 public:
  Convolution(const Call& call, const ConvAttributes& conv)
      : x_(WithThreeSpatialAxes(call.input(0))),
        weight_(WithThreeSpatialAxes(call.input(1))),
        result_(WithThreeSpatialAxes(call.output())),
        residual_(
            WithThreeSpatialAxes(LocalTensor(call.input(gemm_input::kResidual)).BroadcastTo(call.output().shape()))),
        epilogue_{result_, call.input(gemm_input::kBias), residual_, conv.activation},
        window_(WithThreeSpatialAxes(conv.window, call.input(0).rank - 2)),
        transposed_(conv.transposed != 0),
        groups_(conv.groups),
        taps_(Pixel::CountIn(weight_) / weight_.sizes[0]) {}

  template <typename Working>
  void Run(const Call& call) const {
    const int64_t pixels = Pixel::CountIn(result_);
    if (weight_.size(-1) == 1 && result_.size(-1) == groups_) {
      return ForEachRange(call, pixels, SaturatingMultiply(taps_, groups_),
                          [&](int64_t begin, int64_t end, std::byte*) {
                            for (int64_t number = begin; number < end; ++number)
                              RunDepthwise<Working>(Pixel::Numbered(number, result_));
                          });
    }
    const int64_t filters = result_.size(-1) / groups_;
    const int64_t across = DivideRoundingUp(filters, kPortableTile);
    const int64_t tiles = DivideRoundingUp(pixels, kPortableTile) * groups_ * across;
    ForEachRange(call, tiles, taps_ * weight_.size(-1) * kPortableTile, [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t first_pixel = tile / across / groups_ * kPortableTile;
        const int64_t group = tile / across % groups_;
        const int64_t filter = tile % across * kPortableTile;
        RunTile<Working>(first_pixel, std::min(kPortableTile, pixels - first_pixel), group, group * filters + filter,
                         std::min(kPortableTile, filters - filter));
      }
    });
  }

 private:
  template <typename Working>
  void RunTile(int64_t first_pixel, int64_t rows, int64_t group, int64_t first_filter, int64_t filters) const {
    Pixel pixels[kPortableTile];
    for (int64_t row = 0; row < rows; ++row) pixels[row] = Pixel::Numbered(first_pixel + row, result_);
    const int64_t channels = weight_.size(-1);

    PortableGemmTile<Working> tile;
    for (int64_t channel = 0; channel < channels; channel += kPortableTile) {
      const int64_t k_count = std::min(kPortableTile, channels - channel);
      const int64_t weight_offset = first_filter * weight_.stride(0) + channel * weight_.stride(-1);
      const int64_t x_offset = (group * channels + channel) * x_.stride(-1);
      for (int64_t number = 0; number < taps_; ++number) {
        const Pixel tap = Pixel::Numbered(number, weight_);
        tile.LoadRight(weight_, weight_offset + tap.OffsetIn(weight_), k_count, weight_.stride(-1), filters,
                       weight_.stride(0));
        for (int64_t row = 0; row < rows; ++row) {
          const int64_t source = SourceOffset(x_, window_, transposed_, pixels[row], tap);
          if (source != kOutside) tile.AddRow(row, x_, x_offset + source, k_count, x_.stride(-1));
        }
        tile.sums.EndTerm();
      }
    }
    tile.sums.Finish();
    for (int64_t row = 0; row < rows; ++row) {
      epilogue_.Store(tile.Row(row), first_filter, filters, pixels[row].OffsetIn(result_),
                      pixels[row].OffsetIn(residual_));
    }
  }

  // A depthwise conv would use only one column of a GEMM tile, so this computes many channels of one pixel at a time.
  template <typename Working>
  void RunDepthwise(const Pixel& pixel) const {
    InRuns(groups_, [&](int64_t first, int64_t count) {
      LongSums<Working, kRunCapacity> sums;
      for (int64_t number = 0; number < taps_; ++number) {
        const Pixel tap = Pixel::Numbered(number, weight_);
        const int64_t source = SourceOffset(x_, window_, transposed_, pixel, tap);
        if (source == kOutside) continue;
        Working values[kRunCapacity];
        Working weights[kRunCapacity];
        LoadRun(x_, source + first * x_.stride(-1), x_.stride(-1), count, values);
        LoadRun(weight_, tap.OffsetIn(weight_) + first * weight_.stride(0), weight_.stride(0), count, weights);
        for (int64_t i = 0; i < count; ++i) sums.parts[i] = MultiplyAdd(values[i], weights[i], sums.parts[i]);
        sums.EndTerm();
      }
      sums.Finish();
      epilogue_.Store(sums.parts, first, count, pixel.OffsetIn(result_), pixel.OffsetIn(residual_));
    });
  }

  LocalTensor x_;
  LocalTensor weight_;
  LocalTensor result_;
  LocalTensor residual_;
  PortableEpilogue epilogue_;
  Window window_;
  bool transposed_;
  int64_t groups_;
  int64_t taps_;
};

Status RunConv(const Call& call) {
  const Convolution convolution(call, call.attributes<ConvAttributes>());
  WithWorkingType(call.output().dtype, [&](auto zero) { convolution.Run<decltype(zero)>(call); });
  return Ok();
}

}  // namespace

int64_t SourceOffset(const Tensor& x, const Window& window, bool transposed, const Pixel& pixel, const Pixel& tap) {
  Pixel source{pixel.batch, {}};
  for (int axis = 0; axis < kMaxSpatialRank; ++axis) {
    const int64_t shift = tap.at[axis] * window.dilation[axis] - window.pad_before[axis];
    if (transposed) {
      if ((pixel.at[axis] - shift) % window.stride[axis] != 0) return kOutside;
      source.at[axis] = (pixel.at[axis] - shift) / window.stride[axis];
    } else {
      source.at[axis] = pixel.at[axis] * window.stride[axis] + shift;
    }
    if (source.at[axis] < 0 || source.at[axis] >= x.sizes[axis + 1]) return kOutside;
  }
  return source.OffsetIn(x);
}

Status InferConv(const Call& call, Results& results) {
  const auto conv = call.attributes<ConvAttributes>();
  const Tensor& x = call.input(0);
  const Tensor& weight = call.input(1);
  PREHEAT_TRY(CheckSpatialRank(x));
  if (weight.rank != x.rank) return Invalid("the weight must have rank {}, not {}", x.rank, weight.rank);
  if (conv.groups < 1 || !call.Agree(weight.sizes[0] % conv.groups, 0)) {
    return Invalid("{} filters cannot form {} groups", weight.sizes[0], conv.groups);
  }
  if (!call.Agree(x.size(-1), SaturatingMultiply(weight.size(-1), conv.groups))) {
    return Invalid("the input has {} channels, but the weight expects {} groups of {}", x.size(-1), conv.groups,
                   weight.size(-1));
  }
  TensorType& type = results.Add(x.dtype, x.shape());
  type.sizes[x.rank - 1] = weight.sizes[0];
  const WindowFit fit = conv.transposed != 0 ? WindowFit::kTransposed : WindowFit::kFloor;
  for (int axis = 1; axis < x.rank - 1; ++axis) {
    PREHEAT_TRY(InferWindowAxis(call, conv.window, axis - 1, x.sizes[axis], weight.sizes[axis], fit, type.sizes[axis]));
  }
  return CheckGemmOperands(call, conv.activation, type);
}

constexpr Kernel kConv =
    Kernel("conv").Attributes<ConvAttributes>(PREHEAT_CONV_FIELDS).Inputs(2, 2).Infer(InferConv).Run(RunConv);

}  // namespace preheat
