// A task takes a block of tiles through all three steps, so that only the block is ever stored in transformed form: it
// transforms their inputs, and then for each block of filters multiplies at each point and transforms back.
//
// The transforms mix all the inputs of a tile. So a tile that holds NaN, infinity or a value far larger than the others
// is computed by plain sums instead, which keep each value to the outputs that depend on it.
#include "kernels/cpu/conv/winograd_conv.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "kernels/cpu/conv/conv_loops.h"
#include "kernels/cpu/conv/space_to_depth.h"
#include "kernels/cpu/gemm/epilogue.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/partition.h"
#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {
namespace {

constexpr int64_t kChunkFilters = WinogradWeights::kChunkFilters;
constexpr int64_t kMaxPoints = WinogradShape::kMaxSide * WinogradShape::kMaxSide;
constexpr int64_t kMaxPixels = 16;

// The sizes of a call, and of the parts of its scratch in elements.
template <typename T>
struct Sizes : WinogradShape {
  Sizes(const Call& call, const WinogradAttributes& attributes, int64_t size)
      : WinogradShape(UnpackedWeight(call, attributes.packed.weight_sizes), size, IsStrided(attributes.packed.conv)),
        down(DivideRoundingUp(call.output().sizes[1], outputs)),
        across(DivideRoundingUp(call.output().sizes[2], outputs)),
        tiles(call.output().sizes[0] * down * across),
        block_tiles(std::min(tiles, attributes.blocks.tiles != 0 ? attributes.blocks.tiles : 32)),
        block_filters(
            std::max(attributes.blocks.filters != 0 ? attributes.blocks.filters : 32, attributes.packed.tile.nr)),
        row_size(RoundUp(channels, kMaxLanes)),
        input_stride(SaturatingAdd(SaturatingMultiply(block_tiles, row_size), kCacheLine)),
        product_stride(block_tiles * block_filters + kCacheLine),
        folded_sizes{call.output().sizes[0], call.output().sizes[1] + taps - 1, call.output().sizes[2] + taps - 1,
                     RoundUp(channels, sizeof(T) == 2 ? kWinogradF16Channels : 1)} {}

  int64_t zero_bytes() const { return RoundUp(SaturatingMultiply(row_size, sizeof(T)), kAlignment); }
  int64_t folded_bytes() const {
    int64_t bytes = stride == 1 ? 0 : sizeof(T);
    for (const int64_t size : folded_sizes) bytes = SaturatingMultiply(bytes, size);
    return RoundUp(bytes, kAlignment);
  }

  // An extra line keeps the points from competing for one set of the cache.
  static constexpr int64_t kCacheLine = 64 / sizeof(T);

  int64_t down;
  int64_t across;
  int64_t tiles;
  int64_t block_tiles;
  int64_t block_filters;
  int64_t row_size;
  int64_t input_stride;  // The strides lead from one point to the next.
  int64_t product_stride;
  int64_t folded_sizes[4];  // Those of the input after the space-to-depth transform.
};

template <typename T>
class Winograd {
 public:
  Winograd(const Call& call, const WinogradAttributes& attributes, const GemmMicrokernel& microkernel, int64_t size)
      : sizes_(call, attributes, size),
        microkernel_(microkernel),
        transforms_(size == 2 ? loops_.winograd_4 : loops_.winograd_6),
        weights_(sizes_, attributes.packed.tile.nr),
        epilogue_(call, attributes.packed.conv.activation),
        x_(GemmInput(call, kGemmTypeOf<T>, call.shared_scratch + sizes_.zero_bytes() + sizes_.folded_bytes())),
        out_(call.output()),
        packed_(call.input(gemm_input::kWeight).as<T>()),
        zeros_(static_cast<T*>(std::memset(call.shared_scratch, 0, sizes_.zero_bytes()))),
        top_(attributes.packed.conv.window.pad_before[0]),
        left_(attributes.packed.conv.window.pad_before[1]),
        epilogue_bytes_(Epilogue::ScratchBytes(call)),
        blocks_{sizes_.tiles, 1, DivideRoundingUp(sizes_.tiles, sizes_.block_tiles)},
        shares_{sizes_.filters, std::min(sizes_.block_filters, kChunkFilters), 1} {
    if (sizes_.stride != 1) {
      const LocalTensor folded(TensorType::Of(x_.dtype, sizes_.folded_sizes),
                               call.shared_scratch + sizes_.zero_bytes());
      SpaceToDepth<T>(call, x_, std::exchange(top_, 0), std::exchange(left_, 0), folded);
      x_ = folded;
    }
    // With few blocks, workers share one by its filters. Each then transforms the inputs for itself.
    if (blocks_.parts < TasksWanted(call, 4)) {
      const int64_t even = call.workers / std::gcd<int64_t>(blocks_.parts, call.workers);
      shares_.parts = std::min(std::max(even, TasksWanted(call, 0) / 2 / blocks_.parts), shares_.units());
    }
  }

  int64_t task_count() const { return blocks_.parts * shares_.parts; }

  void RunTask(int64_t task, std::byte* scratch) const {
    const int64_t first = blocks_.Start(task / shares_.parts);
    Block block;
    block.scratch = scratch;
    block.inputs = reinterpret_cast<T*>(scratch + epilogue_bytes_);
    block.products = block.inputs + sizes_.points() * sizes_.input_stride;
    block.count = blocks_.Start(task / shares_.parts + 1) - first;
    block.suited = 0;
    for (int64_t i = 0; i < block.count; ++i) {
      const Corner corner = CornerOf(first + i);
      const int64_t unsuited = i - block.suited;
      const bool suits = TransformInput(corner, block.inputs + block.suited * sizes_.row_size);
      block.corners[suits ? block.suited++ : block.count - 1 - unsuited] = corner;
    }
    const int64_t end = shares_.Start(task % shares_.parts + 1);
    for (int64_t filter = shares_.Start(task % shares_.parts); filter < end; filter += sizes_.block_filters) {
      RunFilters(block, filter, std::min(end, filter + sizes_.block_filters));
    }
  }

 private:
  // A tile's first output.
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;

    int64_t OffsetIn(const Tensor& tensor, int64_t line) const {
      return image * tensor.strides[0] + (y + line) * tensor.strides[1] + x * tensor.strides[2];
    }
  };

  // The tiles that the transforms suit come first, and the others go to the end.
  struct Block {
    std::byte* scratch;
    T* inputs;
    T* products;
    int64_t count;
    int64_t suited;
    Corner corners[WinogradBlocks::kMaxTiles];
  };

  // Adjacent filters of one chunk.
  struct Filters {
    const T* chunk;
    int64_t first;
    int64_t count;
    int64_t offset;  // That of the first in the chunk.
    bool are_plain;
  };

  void RunFilters(const Block& block, int64_t begin, int64_t end) const {
    Filters list[WinogradBlocks::kMaxFilters / kChunkFilters];
    size_t count = 0;
    for (int64_t first = begin; first < end; first += shares_.unit) {
      const T* chunk = packed_ + first / kChunkFilters * weights_.chunk_size();
      list[count++] = {chunk, first, std::min(shares_.unit, end - first), first % kChunkFilters,
                       WinogradWeights::IsPlain(chunk)};
    }
    const Span<const Filters> all(list, count);
    MultiplyPoints(block, all);
    for (int64_t i = 0; i < block.suited; ++i)
      TransformOutput(block.corners[i], block.products + i * sizes_.block_filters, all, block.scratch);
    for (const Filters& filters : all) {
      const int64_t first = filters.are_plain ? 0 : block.suited;
      if (first < block.count) ConvolveDirectly(block, first, filters);
    }
    if (epilogue_.needs_finish()) FinishBlock(block, begin, end - begin);
  }

  Corner CornerOf(int64_t tile) const {
    const int64_t line = tile / sizes_.across;
    return {line / sizes_.down, line % sizes_.down * sizes_.outputs, tile % sizes_.across * sizes_.outputs};
  }
  int64_t HeightOf(const Corner& corner) const { return std::min(sizes_.outputs, out_.sizes[1] - corner.y); }
  int64_t WidthOf(const Corner& corner) const { return std::min(sizes_.outputs, out_.sizes[2] - corner.x); }

  void FindPixels(const Corner& corner, const T** pixels) const {
    const T* image = x_.as<T>() + corner.image * x_.strides[0];
    const T* zeros = zeros_;
    const int64_t side = sizes_.side;
    const int64_t left = corner.x - left_;
    const int64_t pixel_stride = x_.strides[2];
    for (int64_t y = corner.y - top_, bottom = y + side; y < bottom; ++y) {
      const int64_t width = Within(y, x_.sizes[1]) ? x_.sizes[2] : 0;
      int64_t offset = y * x_.strides[1] + left * pixel_stride;
      for (int64_t x = left; x < left + side; ++x, offset += pixel_stride)
        *pixels++ = Within(x, width) ? image + offset : zeros;
    }
  }

  bool TransformInput(const Corner& corner, T* to) const {
    const T* pixels[kMaxPoints];
    FindPixels(corner, pixels);
    // Along an axis, output i depends on all phases of the inputs [i, i + whole). One near the middle is preferred,
    // since it is seldom padding.
    const int64_t whole = sizes_.window / sizes_.stride;
    const auto probe = [&](int64_t outputs, int64_t which) {
      if (outputs > whole) return which == 0 ? whole - 1 : outputs - 1;
      return std::max(outputs - 1, std::min(whole - 1, sizes_.taps / 2));
    };
    const T* probes[4];
    for (int i = 0; i < 4; ++i)
      probes[i] = pixels[probe(HeightOf(corner), i / 2) * sizes_.side + probe(WidthOf(corner), i % 2)];
    return transforms_.input({pixels, probes, sizes_.channels, to, sizes_.input_stride});
  }

  void MultiplyPoints(const Block& block, Span<const Filters> all) const {
    const GemmMicrokernel& microkernel = microkernel_.ForThisCore();
    constexpr int64_t kBytes = sizeof(T);
    GemmArgs args;
    args.k = sizes_.channels;
    args.lhs_stride = sizes_.row_size * kBytes;
    args.panel_bytes = weights_.panel_size() * kBytes;
    Output<T>& to = OutputOf<T>(args);
    to.stride = sizes_.block_filters;
    const int64_t point_bytes = weights_.point_size() * kBytes;
    const WeightPrefetcher at_start(microkernel.key, block.suited, point_bytes * shares_.unit / kChunkFilters,
                                    point_bytes);
    const int64_t mr = microkernel.mr();
    const int64_t count = block.suited;
    const int64_t offset_bytes =
        all[0].offset / microkernel.nr() * args.panel_bytes;  // Only a lone half chunk has one.
    for (int64_t point = 0; point < sizes_.points(); ++point) {
      const int64_t point_offset = weights_.PointOffset(0) * kBytes + point * point_bytes + offset_bytes;
      for (const Filters& filters : all) {
        if (filters.are_plain) continue;
        args.n = RoundUp(filters.count, kMaxLanes);
        args.panels = reinterpret_cast<const std::byte*>(filters.chunk) + point_offset;
        const T* lhs = block.inputs + point * sizes_.input_stride;
        T* products = block.products + point * sizes_.product_stride + (filters.first - all[0].first);
        WeightPrefetcher prefetcher = at_start;
        for (int64_t done = 0, rows = 0; done < count; done += rows) {
          args.m = rows = TileRows(count - done, mr);
          args.lhs = reinterpret_cast<const std::byte*>(lhs + done * sizes_.row_size);
          to.data = products + done * sizes_.block_filters;
          prefetcher.Aim(args);
          microkernel.Multiply(args);
        }
      }
    }
  }

  Epilogue::Rows LineOf(const Corner& corner, int64_t line) const {
    const Tensor& residual = epilogue_.residual();
    return {WidthOf(corner), out_.at(corner.OffsetIn(out_, line)), out_.strides[2],
            residual.at(corner.OffsetIn(residual, line)), residual.strides[2]};
  }

  void TransformOutput(const Corner& corner, const T* products, Span<const Filters> all, std::byte* scratch) const {
    alignas(kAlignment) T sums[(kMaxPixels + 1) * kChunkFilters];  // The extra row is for reading past the last.
    const bool is_in_place = epilogue_.is_in_place<T>();
    WinogradOutput<T> tile{
        products,
        sizes_.product_stride,
        nullptr,
        0,
        HeightOf(corner),
        WidthOf(corner),
        is_in_place ? epilogue_.InPlace<T>(LineOf(corner, 0), all[0].first) : Output<T>{sums, shares_.unit},
        is_in_place ? out_.strides[1] : sizes_.outputs * shares_.unit,
        epilogue_.residual().strides[1]};
    for (const Filters& filters : all) {
      if (!filters.are_plain) {
        tile.biases = filters.chunk + filters.offset;
        tile.filters = filters.count;
        transforms_.output[sizes_.taps - 3](tile);
        if (!is_in_place) StoreTile(corner, sums, filters, scratch);
      }
      tile.from += filters.count;
      if (is_in_place) tile.to.data += filters.count;
      if (tile.to.addend != nullptr) tile.to.addend += filters.count;
    }
  }

  // Finishes the lines of the tiles [first, end), which lie side by side.
  void Finish(const Corner* first, const Corner* end, int64_t filter, int64_t filters) const {
    for (int64_t line = 0; line < HeightOf(*first); ++line) {
      Epilogue::Rows rows = LineOf(*first, line);
      rows.count = end[-1].x + WidthOf(end[-1]) - first->x;
      epilogue_.Finish<T>(rows, filter, filters);
    }
  }

  void FinishBlock(const Block& block, int64_t filter, int64_t filters) const {
    const Corner* first = block.corners;
    for (const Corner* next = first + 1; first < block.corners + block.count; ++next) {
      const bool is_beside = next < block.corners + block.count && next->image == first->image && next->y == first->y &&
                             next->x == next[-1].x + sizes_.outputs;
      if (!is_beside) Finish(std::exchange(first, next), next, filter, filters);
    }
  }

  // Computes the tiles from `first` on by plain sums, from the weights of a few channels at a time.
  [[gnu::noinline]] void ConvolveDirectly(const Block& block, int64_t first, const Filters& filters) const {
    constexpr int64_t kMaxTerms = 144;
    const int64_t width = shares_.unit;
    const int64_t tile_size = sizes_.outputs * sizes_.outputs * width;
    for (int64_t done = 0; done < (block.count - first) * tile_size; done += width)
      std::copy_n(filters.chunk + filters.offset, width, block.products + done);
    alignas(kAlignment) T panels[(2 + kMaxTerms) * kChunkFilters];  // The last row is for reading past the end.
    GemmArgs args;
    args.n = width;
    for (int64_t channel = 0; channel < sizes_.channels; channel += args.k) {
      // The taps that only the space-to-depth transform added are left out, since an infinity would show their zeros.
      const int64_t phase = channel / sizes_.phase_channels;
      const int64_t down = sizes_.TapsOfPhase(phase / 2);
      const int64_t across = sizes_.TapsOfPhase(phase % 2);
      args.segments = down * across;
      args.k = std::min(kMaxTerms / args.segments, (phase + 1) * sizes_.phase_channels - channel);
      args.panel_bytes = PanelFloats(args.segments * args.k, microkernel_.nr()) * int64_t{sizeof(T)};
      args.panels = reinterpret_cast<const std::byte*>(panels) + filters.offset / microkernel_.nr() * args.panel_bytes;
      weights_.Recover(filters.chunk, channel, args.k, down, across, panels);
      for (int64_t i = first; i < block.count; ++i)
        AddPlainSums(block.corners[i], channel, across, args, block.products + (i - first) * tile_size);
    }
    for (int64_t i = first; i < block.count; ++i)
      StoreTile(block.corners[i], block.products + (i - first) * tile_size, filters, block.scratch);
  }

  // Adds the products that `args` describes to sums[pixel][filter] of one tile. The window has `across` taps in a line.
  void AddPlainSums(const Corner& corner, int64_t channel, int64_t across, GemmArgs args, T* sums) const {
    const T* pixels[kMaxPoints];
    FindPixels(corner, pixels);
    const std::byte* pointers[WinogradShape::kMaxTaps * WinogradShape::kMaxTaps * kMaxDirectMr];
    const int64_t mr = args.pointer_rows = microkernel_.mr();
    const int64_t count = sizes_.outputs * sizes_.outputs;
    args.pointers = pointers;
    for (int64_t done = 0; done < count; done += args.m, sums += args.m * args.n) {
      args.m = TileRows(count - done, mr);
      for (int64_t row = 0; row < mr; ++row) {
        const int64_t pixel = done + std::min(row, args.m - 1);
        const T* const* under = pixels + pixel / sizes_.outputs * sizes_.side + pixel % sizes_.outputs;
        for (int64_t tap = 0; tap < args.segments; under += sizes_.side) {
          for (int64_t x = 0; x < across; ++x, ++tap)
            pointers[tap * mr + row] = reinterpret_cast<const std::byte*>(under[x] + channel);
        }
      }
      OutputOf<T>(args) = {sums, args.n, sums, args.n};
      microkernel_.Multiply(args);
    }
  }

  // Stores sums[pixel][filter] through the epilogue.
  void StoreTile(const Corner& corner, const T* sums, const Filters& filters, std::byte* scratch) const {
    for (int64_t line = 0; line < HeightOf(corner); ++line, sums += sizes_.outputs * shares_.unit) {
      epilogue_.Store<T>(LineOf(corner, line), filters.first, filters.count, scratch, [&](const Output<T>& to) {
        loops_.store_sums(sums, shares_.unit, WidthOf(corner), filters.count, to);
      });
    }
  }

  Sizes<T> sizes_;
  const GemmMicrokernel& microkernel_;
  const ConvLoops<T>& loops_ = HostConvLoops<T>();
  const WinogradTransforms<T>& transforms_;
  WinogradWeights weights_;
  Epilogue epilogue_;
  LocalTensor x_;
  const Tensor& out_;
  const T* packed_;
  const T* zeros_;
  int64_t top_;  // The padding.
  int64_t left_;
  int64_t epilogue_bytes_;
  Partition blocks_;
  Partition shares_;  // Its unit is the most filters that one call of the microkernel takes.
};

template <typename T, int kSize>
Status InferWinograd(const Call& call, Results& results) {
  const auto [packed, blocks] = call.attributes<WinogradAttributes>();
  PREHEAT_TRY(InferFloatConv(call, packed, kGemmTypeOf<T>, results));
  const LocalTensor weight = UnpackedWeight(call, packed.weight_sizes);
  if (!SuitsWinograd(packed.conv))
    return Invalid("the conv must have one group, dilations of 1, and strides of 1 or 2");
  PREHEAT_TRY(WinogradShape::Check(weight, kSize, IsStrided(packed.conv)));
  const WinogradShape shape(weight, kSize, IsStrided(packed.conv));
  if (sizeof(T) == 2 && shape.stride == 1 && shape.channels % kWinogradF16Channels != 0)
    return Invalid("the channels must fill whole vectors");
  if (packed.tile.nr > kChunkFilters) return Failure(Code::kUnsupported, "the panels are too wide");
  if (blocks.tiles < 0 || blocks.tiles > WinogradBlocks::kMaxTiles || blocks.filters < 0 ||
      blocks.filters > WinogradBlocks::kMaxFilters || blocks.filters % kMaxLanes != 0 ||
      (blocks.filters & (blocks.filters - 1)) != 0) {
    return Invalid("a block cannot have {} tiles and {} filters", blocks.tiles, blocks.filters);
  }
  return CheckPackedSize(call, PanelDType(kGemmTypeOf<T>), WinogradWeights(shape, packed.tile.nr).total_size());
}

template <typename T, int kSize>
Scratch WinogradScratch(const Call& call) {
  const Sizes<T> sizes(call, call.attributes<WinogradAttributes>(), kSize);
  const int64_t point_size = SaturatingAdd(sizes.input_stride, sizes.product_stride);
  return {SaturatingAdd(SaturatingAdd(sizes.zero_bytes(), sizes.folded_bytes()), GemmInputBytes(call, kGemmTypeOf<T>)),
          SaturatingAdd(Epilogue::ScratchBytes(call), SaturatingMultiply(point_size, sizes.points() * sizeof(T)))};
}

// The space-to-depth transform reads any strides, which saves a copy of an image that comes with its channels first.
int WinogradUnitAxis(const Call& call, size_t operand) {
  const bool is_copied = operand == gemm_input::kX && IsStrided(call.attributes<PackedConvAttributes>().conv);
  return is_copied ? kAnyAxis : LastAxisOfEach(call, operand);
}

template <typename T, int kSize>
Status RunWinograd(const Call& call) {
  const auto attributes = call.attributes<WinogradAttributes>();
  const GemmMicrokernel* microkernel = nullptr;
  PREHEAT_TRY(
      FindHostDirectGemm(attributes.packed.tile.key(kGemmTypeOf<T>), call.input(gemm_input::kWeight), microkernel));
  const Winograd<T> winograd(call, attributes, *microkernel, kSize);
  call.ParallelFor(winograd.task_count(), [&](int64_t task, std::byte* scratch) { winograd.RunTask(task, scratch); });
  return Ok();
}

template <typename T, int kSize>
constexpr Kernel WinogradKernel(const char* name) {
  return WithFormula(FloatGemmKernel(name)
                         .Attributes<WinogradAttributes>(PREHEAT_PACKED_CONV_FIELDS " block_tiles block_filters")
                         .Infer(InferWinograd<T, kSize>)
                         .NeedsScratch(WinogradScratch<T, kSize>)
                         .NeedsUnitAxis(WinogradUnitAxis)
                         .Run(RunWinograd<T, kSize>)
                         .CountsMacs(FloatConvMacs));
}

}  // namespace

bool SuitsWinograd(const ConvAttributes& conv) {
  const Window& window = conv.window;
  return conv.groups == 1 && conv.transposed == 0 && window.stride[0] == window.stride[1] &&
         (window.stride[0] == 1 || IsStrided(conv)) && window.dilation[0] == 1 && window.dilation[1] == 1;
}

constexpr Kernel kWinogradConv2 = WinogradKernel<float, 2>("winograd_conv_2");
constexpr Kernel kWinogradConv4 = WinogradKernel<float, 4>("winograd_conv_4");
constexpr Kernel kF16WinogradConv2 = WinogradKernel<Float16, 2>("f16_winograd_conv_2");
constexpr Kernel kF16WinogradConv4 = WinogradKernel<Float16, 4>("f16_winograd_conv_4");

}  // namespace preheat
