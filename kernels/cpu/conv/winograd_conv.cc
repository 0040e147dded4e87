// A task takes a block of tiles through all three steps, so that only the block is ever stored in transformed form: it
// transforms their inputs, and then for each chunk of filters multiplies at each point and transforms back.
//
// The transforms mix all the inputs of a tile. So a tile that holds NaN, infinity or a value far larger than the others
// is computed by plain sums instead, which keep each value to the outputs that depend on it.
#include "kernels/cpu/conv/winograd_conv.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "kernels/cpu/gemm/epilogue.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/partition.h"

namespace preheat {
namespace {

constexpr int64_t kFilters = WinogradWeights::kChunkFilters;
constexpr int64_t kMaxPoints = 36;
constexpr int64_t kMaxPixels = 16;
// More tiles in a block would fetch the weights less often, but drive their own inputs out of the cache.
constexpr int64_t kBlockTiles = 32;

// The sizes of a call, and of the parts of its worker scratch in floats.
struct Sizes {
  Sizes(const Call& call, int64_t tile_size)
      : size(tile_size),
        pixels(size * size),
        points((size + 2) * (size + 2)),
        channels(call.input(0).sizes[3]),
        down(DivideRoundingUp(call.output().sizes[1], size)),
        across(DivideRoundingUp(call.output().sizes[2], size)),
        tiles(call.output().sizes[0] * down * across),
        row_floats(RoundUp(channels, kMaxLanes)),
        // The extra vector keeps the points from competing for one set of the cache.
        input_stride(std::min(tiles, kBlockTiles) * row_floats + kMaxLanes),
        product_stride(std::min(tiles, kBlockTiles) * kFilters + kMaxLanes) {}

  int64_t row_bytes() const { return row_floats * int64_t{sizeof(float)}; }

  int64_t size;
  int64_t pixels;
  int64_t points;
  int64_t channels;
  int64_t down;
  int64_t across;
  int64_t tiles;
  int64_t row_floats;
  int64_t input_stride;  // The strides lead from one point to the next.
  int64_t product_stride;
};

class Winograd {
 public:
  Winograd(const Call& call, const PackedConvAttributes& attributes, const GemmMicrokernel& microkernel, int64_t size)
      : sizes_(call, size),
        microkernel_(microkernel),
        transforms_(size == 2 ? vectors_.winograd_2 : vectors_.winograd_4),
        weights_(UnpackedWeight(call, attributes.weight_sizes), size, attributes.tile.nr),
        epilogue_(call, attributes.conv.activation),
        x_(InputAsF32(call, call.shared_scratch + sizes_.row_bytes())),
        out_(call.output()),
        packed_(call.input(gemm_input::kWeight).as<float>()),
        zeros_(static_cast<float*>(std::memset(call.shared_scratch, 0, sizes_.row_bytes()))),
        padding_(attributes.conv.window.pad_before),
        epilogue_bytes_(Epilogue::ScratchBytes(call)),
        blocks_(DivideRoundingUp(sizes_.tiles, kBlockTiles)) {
    // With few blocks, workers share one by its filters. Each then transforms the inputs for itself.
    if (blocks_ < 4 * call.workers) {
      shares_ = std::min(call.workers / std::gcd<int64_t>(blocks_, call.workers), weights_.chunk_count());
    }
  }

  int64_t task_count() const { return blocks_ * shares_; }

  void RunTask(int64_t task, std::byte* scratch) const {
    const int64_t block = task / shares_;
    const int64_t share = task % shares_;
    const int64_t first = sizes_.tiles / blocks_ * block + std::min(block, sizes_.tiles % blocks_);
    const int64_t count = sizes_.tiles / blocks_ + (block < sizes_.tiles % blocks_ ? 1 : 0);
    auto* inputs = reinterpret_cast<float*>(scratch + epilogue_bytes_);
    float* products = inputs + sizes_.points * sizes_.input_stride;
    // The tiles that the transforms suit come first, and the others go to the end.
    Corner corners[kBlockTiles];
    int64_t suited = 0;
    for (int64_t i = 0; i < count; ++i) {
      const Corner corner = CornerOf(first + i);
      const int64_t unsuited = i - suited;
      corners[TransformInput(corner, inputs + suited * sizes_.row_floats) ? suited++ : count - 1 - unsuited] = corner;
    }

    const int64_t chunks = weights_.chunk_count();
    for (int64_t index = chunks * share / shares_; index < chunks * (share + 1) / shares_; ++index) {
      const float* chunk = packed_ + index * weights_.chunk_floats();
      const int64_t filters = std::min(kFilters, out_.sizes[3] - index * kFilters);
      const int64_t padded_filters = RoundUp(filters, kMaxLanes);
      const int64_t transformed = WinogradWeights::IsPlain(chunk) ? 0 : suited;
      if (transformed > 0) MultiplyPoints(inputs, transformed, chunk, padded_filters, products);
      for (int64_t i = 0; i < transformed; ++i) {
        alignas(kAlignment) float sums[kMaxPixels + 1][kFilters];  // The extra row is for reading past the last.
        transforms_.output(products + i * kFilters, sizes_.product_stride, chunk, padded_filters, sums[0]);
        StoreTile(corners[i], sums[0], index * kFilters, filters, scratch);
      }
      if (transformed < count) ConvolveDirectly(corners + transformed, count - transformed, chunk, products);
      for (int64_t i = transformed; i < count; ++i) {
        StoreTile(corners[i], products + (i - transformed) * sizes_.pixels * kFilters, index * kFilters, filters,
                  scratch);
      }
    }
  }

 private:
  // A tile's first output.
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;

    int64_t OffsetIn(const Tensor& tensor, int64_t row) const {
      return image * tensor.strides[0] + (y + row) * tensor.strides[1] + x * tensor.strides[2];
    }
  };

  Corner CornerOf(int64_t tile) const {
    const int64_t line = tile / sizes_.across;
    return {line / sizes_.down, line % sizes_.down * sizes_.size, tile % sizes_.across * sizes_.size};
  }

  void FindPixels(const Corner& corner, const float** pixels) const {
    const float* image = x_.as<float>() + corner.image * x_.strides[0];
    const int64_t top = corner.y - padding_[0];
    const int64_t left = corner.x - padding_[1];
    for (int64_t y = top; y < top + sizes_.size + 2; ++y) {
      for (int64_t x = left; x < left + sizes_.size + 2; ++x) {
        const bool inside = y >= 0 && y < x_.sizes[1] && x >= 0 && x < x_.sizes[2];
        *pixels++ = inside ? image + y * x_.strides[1] + x * x_.strides[2] : zeros_;
      }
    }
  }

  bool TransformInput(const Corner& corner, float* to) const {
    const float* pixels[kMaxPoints];
    FindPixels(corner, pixels);
    // Along one axis, input 1 is in the windows of the first two outputs, 2 in the first three, and 3 in the last
    // three.
    const auto probe = [&](int64_t outputs_left, int64_t which) {
      const int64_t outputs = std::min(outputs_left, sizes_.size);
      return outputs <= 2 ? 1 : outputs == 3 ? 2 : 2 + which;
    };
    const float* probes[4];
    for (int i = 0; i < 4; ++i) {
      probes[i] =
          pixels[probe(out_.sizes[1] - corner.y, i / 2) * (sizes_.size + 2) + probe(out_.sizes[2] - corner.x, i % 2)];
    }
    return transforms_.input(pixels, probes, sizes_.channels, to, sizes_.input_stride);
  }

  void MultiplyPoints(const float* inputs, int64_t count, const float* chunk, int64_t filters, float* products) const {
    const GemmMicrokernel& microkernel = microkernel_.ForThisCore();
    GemmArgs args;
    args.n = filters;
    args.k = sizes_.channels;
    args.lhs_stride = sizes_.row_bytes();
    args.panel_bytes = weights_.panel_floats() * int64_t{sizeof(float)};
    args.out.stride = kFilters;
    const WeightPrefetcher at_start(microkernel_.mr(), microkernel_.nr(), count,
                                    weights_.point_floats() * int64_t{sizeof(float)});
    for (int64_t point = 0; point < sizes_.points; ++point) {
      args.panels = reinterpret_cast<const std::byte*>(chunk + weights_.PointOffset(point));
      WeightPrefetcher prefetcher = at_start;
      for (int64_t done = 0; done < count; done += args.m) {
        args.m = TileRows(count - done, microkernel_.mr());
        args.lhs = reinterpret_cast<const std::byte*>(inputs + point * sizes_.input_stride) + done * args.lhs_stride;
        args.out.data = products + point * sizes_.product_stride + done * kFilters;
        prefetcher.Aim(args);
        microkernel.Multiply(args);
      }
    }
  }

  // Computes tiles by plain sums into sums[tile][pixel][filter], from the weights of a few channels at a time.
  [[gnu::noinline]] void ConvolveDirectly(const Corner* corners, int64_t count, const float* chunk, float* sums) const {
    constexpr int64_t kChannels = 16;
    const int64_t size = sizes_.size;
    const int64_t mr = microkernel_.mr();
    for (int64_t pixel = 0; pixel < count * sizes_.pixels; ++pixel)
      std::copy_n(chunk, kFilters, sums + pixel * kFilters);
    alignas(kAlignment) float panels[(2 + 9 * kChannels) * kFilters];  // The last row is for reading past the end.
    const float* pointers[9 * kMaxTileSide];
    GemmArgs args;
    args.n = kFilters;
    args.segments = 9;
    args.pointers = pointers;
    args.panels = reinterpret_cast<const std::byte*>(panels);
    for (int64_t channel = 0; channel < sizes_.channels; channel += args.k) {
      args.k = std::min(kChannels, sizes_.channels - channel);
      args.panel_bytes = PanelFloats(9 * args.k, microkernel_.nr()) * int64_t{sizeof(float)};
      weights_.Recover(chunk, channel, args.k, panels);
      for (int64_t tile = 0; tile < count; ++tile) {
        const float* pixels[kMaxPoints];
        FindPixels(corners[tile], pixels);
        for (int64_t done = 0; done < sizes_.pixels; done += args.m) {
          args.m = TileRows(sizes_.pixels - done, mr);
          for (int64_t row = 0; row < mr; ++row) {
            const int64_t pixel = done + std::min(row, args.m - 1);
            const float* const* under = pixels + pixel / size * (size + 2) + pixel % size;
            for (int tap = 0; tap < 9; ++tap)
              pointers[tap * mr + row] = under[tap / 3 * (size + 2) + tap % 3] + channel;
          }
          float* to = sums + (tile * sizes_.pixels + done) * kFilters;
          args.out = {to, kFilters, to, kFilters};
          microkernel_.Multiply(args);
        }
      }
    }
  }

  void StoreTile(const Corner& corner, const float* sums, int64_t first, int64_t filters, std::byte* scratch) const {
    const Tensor& residual = epilogue_.residual();
    const int64_t width = std::min(sizes_.size, out_.sizes[2] - corner.x);
    for (int64_t row = 0; row < std::min(sizes_.size, out_.sizes[1] - corner.y); ++row) {
      const Epilogue::Rows rows{width, out_.at(corner.OffsetIn(out_, row)), out_.strides[2],
                                residual.at(corner.OffsetIn(residual, row)), residual.strides[2]};
      epilogue_.Block(rows, first, filters, scratch, [&](const FloatOutput& to) {
        vectors_.store_sums(sums + row * sizes_.size * kFilters, kFilters, width, filters, to);
      });
    }
  }

  Sizes sizes_;
  const GemmMicrokernel& microkernel_;
  const VectorKernels& vectors_ = HostVectorKernels();
  const WinogradTransforms& transforms_;
  WinogradWeights weights_;
  Epilogue epilogue_;
  LocalTensor x_;
  const Tensor& out_;
  const float* packed_;
  const float* zeros_;
  const int64_t* padding_;
  int64_t epilogue_bytes_;
  int64_t blocks_;
  int64_t shares_ = 1;
};

template <int kSize>
Status InferWinograd(const Call& call, Results& results) {
  const auto attributes = call.attributes<PackedConvAttributes>();
  const ConvAttributes& conv = attributes.conv;
  PREHEAT_TRY(InferFloatConv(call, attributes, GemmType::kF32, results));
  const LocalTensor weight = UnpackedWeight(call, attributes.weight_sizes);
  PREHEAT_TRY(WinogradWeights::Check(weight, kSize));
  if (!SuitsWinograd(conv)) return Invalid("the conv must have one group, and strides and dilations of 1");
  if (attributes.tile.nr > kFilters) return Failure(Code::kUnsupported, "the panels are too wide");
  return CheckPackedSize(call, DType::kF32, WinogradWeights(weight, kSize, attributes.tile.nr).total_floats());
}

template <int kSize>
Scratch WinogradScratch(const Call& call) {
  const Sizes sizes(call, kSize);
  return {SaturatingAdd(sizes.row_bytes(), InputAsF32Bytes(call)),
          SaturatingAdd(Epilogue::ScratchBytes(call),
                        SaturatingMultiply(sizes.input_stride + sizes.product_stride, sizes.points * sizeof(float)))};
}

template <int kSize>
Status RunWinograd(const Call& call) {
  const auto attributes = call.attributes<PackedConvAttributes>();
  const GemmMicrokernel* microkernel = nullptr;
  PREHEAT_TRY(FindHostDirectGemm(attributes.tile.key(), call.input(gemm_input::kWeight), microkernel));
  const Winograd winograd(call, attributes, *microkernel, kSize);
  call.ParallelFor(winograd.task_count(), [&](int64_t task, std::byte* scratch) { winograd.RunTask(task, scratch); });
  return Ok();
}

template <int kSize>
constexpr Kernel WinogradKernel(const char* name) {
  return FloatGemmKernel(name)
      .Attributes<PackedConvAttributes>(PREHEAT_PACKED_CONV_FIELDS)
      .Infer(InferWinograd<kSize>)
      .NeedsScratch(WinogradScratch<kSize>)
      .Run(RunWinograd<kSize>)
      .CountsMacs(FloatConvMacs);
}

}  // namespace

bool SuitsWinograd(const ConvAttributes& conv) {
  const Window& window = conv.window;
  return conv.groups == 1 && conv.transposed == 0 && window.stride[0] == 1 && window.stride[1] == 1 &&
         window.dilation[0] == 1 && window.dilation[1] == 1;
}

constexpr Kernel kWinogradConv2 = WinogradKernel<2>("winograd_conv_2");
constexpr Kernel kWinogradConv4 = WinogradKernel<4>("winograd_conv_4");

}  // namespace preheat
