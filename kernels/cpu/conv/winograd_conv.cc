// A task takes a block of tiles through all three steps, so that only the block is ever stored in transformed form: it
// transforms their inputs, and then for each block of filters multiplies at each point and transforms back.
//
// The transforms mix all the inputs of a tile. So a tile that holds NaN, infinity or a value far larger than the others
// is computed by plain sums instead, which keep each value to the outputs that depend on it.
#include "kernels/cpu/conv/winograd_conv.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "kernels/cpu/conv/conv_loops.h"
#include "kernels/cpu/conv/space_to_depth.h"
#include "kernels/cpu/conv/winograd_tiles.h"
#include "kernels/cpu/gemm/epilogue.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/partition.h"
#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {
namespace {

constexpr int64_t kChunkFilters = WinogradWeights::kChunkFilters;
constexpr int64_t kMaxPixels = 16;

using Tile = WinogradTiles::Tile;

// The sizes of a call, and of the parts of its scratch in elements.
template <typename T>
struct Sizes : WinogradShape {
  Sizes(const Call& call, const WinogradAttributes& attributes, int64_t size)
      : WinogradShape(UnpackedWeight(call, attributes.packed.weight_sizes), attributes.Packing(size)),
        block_tiles(std::min(TileCount(call.output(), attributes.packed.conv),
                             attributes.blocks.tiles != 0 ? attributes.blocks.tiles : 32)),
        block_filters(
            std::max(attributes.blocks.filters != 0 ? attributes.blocks.filters : 32, attributes.packed.tile.nr)),
        row_size(
            RoundUp(is_folded ? terms() : SaturatingAdd(terms() - channels, RoundUp(channels, kMaxLanes)), kMaxLanes)),
        input_stride(SaturatingAdd(SaturatingMultiply(block_tiles, row_size), kCacheLine)),
        product_stride(block_tiles * block_filters + kCacheLine) {
    if (!is_folded) return;
    folded_sizes[0] = call.output().sizes[0];
    for (const int axis : {1, 2}) folded_sizes[axis] = call.output().sizes[axis] + across().taps() - 1;
    folded_sizes[3] = RoundUp(terms(), sizeof(T) == 2 ? kWinogradF16Channels : 1);
  }

  int64_t zero_bytes() const { return RoundUp(SaturatingMultiply(row_size, sizeof(T)), kAlignment); }
  int64_t folded_bytes() const {
    int64_t bytes = sizeof(T);
    for (const int64_t size : folded_sizes) bytes = SaturatingMultiply(bytes, size);
    return RoundUp(bytes, kAlignment);
  }

  // An extra line keeps the points from competing for one set of the cache.
  static constexpr int64_t kCacheLine = 64 / sizeof(T);

  int64_t block_tiles;
  int64_t block_filters;
  int64_t row_size;
  int64_t input_stride;  // The strides lead from one point to the next.
  int64_t product_stride;
  int64_t folded_sizes[4] = {};  // Those of the input after the space-to-depth transform.
};

// Computes one phase of a call.
template <typename T>
class Winograd {
 public:
  // `x` is a volume, and `packed` has this phase's chunks.
  Winograd(const Call& call, const Sizes<T>& sizes, const GemmMicrokernel& microkernel, const Epilogue& epilogue,
           const Phase& phase, const Tensor& x, const T* packed)
      : sizes_(sizes),
        microkernel_(microkernel),
        transforms_(HostWinogradSet<T>().transforms[sizes.rank() - 1][sizes.across().points == 4 ? 0 : 1]),
        weights_(sizes, microkernel.nr()),
        epilogue_(epilogue),
        out_(sizes.Ordered(phase.OutputsOf(call.output()))),
        residual_(sizes.Ordered(phase.OutputsOf(epilogue.residual()))),
        tiles_(sizes, phase, sizes.Ordered(x), out_, call.shared_scratch),
        packed_(packed),
        epilogue_bytes_(Epilogue::ScratchBytes(call)),
        blocks_{tiles_.count(), 1, DivideRoundingUp(tiles_.count(), sizes.block_tiles)},
        shares_{sizes.filters, std::min(sizes.block_filters, kChunkFilters), 1} {
    // With few blocks, workers share one by its filters. Each then transforms the inputs for itself.
    if (const int64_t parts = task_count(); parts != 0 && parts < TasksWanted(call, 4)) {
      const int64_t even = call.workers / std::gcd<int64_t>(parts, call.workers);
      shares_.parts = std::min(std::max(even, TasksWanted(call, 0) / 2 / parts), shares_.units());
    }
  }

  int64_t task_count() const { return sizes_.conv.groups * blocks_.parts * shares_.parts; }

  void RunTask(int64_t task, std::byte* scratch) const {
    const int64_t part = task / shares_.parts % blocks_.parts;
    Block block;
    block.scratch = scratch;
    block.group = task / shares_.parts / blocks_.parts;
    block.inputs = reinterpret_cast<T*>(scratch + epilogue_bytes_);
    block.products = block.inputs + sizes_.points() * sizes_.input_stride;
    block.count = blocks_.Start(part + 1) - blocks_.Start(part);
    TransformInputs(blocks_.Start(part), block);
    const int64_t end = shares_.Start(task % shares_.parts + 1);
    for (int64_t filter = shares_.Start(task % shares_.parts); filter < end; filter += sizes_.block_filters) {
      RunFilters(block, filter, std::min(end, filter + sizes_.block_filters));
    }
  }

 private:
  // The tiles that the transforms suit come first, and the others go to the end.
  struct Block {
    std::byte* scratch;
    int64_t group;
    T* inputs;
    T* products;
    int64_t count;
    int64_t suited;
    Tile tiles[WinogradBlocks::kMaxTiles];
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
      const T* chunk =
          packed_ + (block.group * weights_.chunks_of_group() + first / kChunkFilters) * weights_.chunk_size();
      list[count++] = {chunk, block.group * sizes_.filters + first, std::min(shares_.unit, end - first),
                       first % kChunkFilters, WinogradWeights::IsPlain(chunk)};
    }
    const Span<const Filters> all(list, count);
    MultiplyPoints(block, all);
    for (int64_t next = 0; next < block.suited;) {
      const T* products = block.products + next * sizes_.block_filters;
      TransformOutput(tiles_.Joined(block.tiles, next, epilogue_.is_in_place<T>() ? block.suited : next + 1), products,
                      all, block.scratch);
    }
    for (const Filters& filters : all) {
      const int64_t first = filters.are_plain ? 0 : block.suited;
      if (first < block.count) ConvolveDirectly(block, first, filters);
    }
    if (epilogue_.needs_finish()) FinishBlock(block, all[0].first, end - begin);
  }

  void TransformInputs(int64_t first, Block& block) const {
    WinogradTiles::Reads room;
    WinogradInput<T> input{0, nullptr, tiles_.pieces(), tiles_.channels(), nullptr, sizes_.input_stride};
    int64_t end = block.count;
    block.suited = 0;
    tiles_.ForEach(first, first + block.count, [&](const Tile& tile) {
      input.offsets = tiles_.Find(tile, block.group, input.origin, room);
      input.to = block.inputs + block.suited * sizes_.row_size;
      // Without a branch, each tile would wait for the verdict on the one before.
      if (__builtin_expect(transforms_.input(input), 1)) {
        block.tiles[block.suited++] = tile;
      } else {
        block.tiles[--end] = tile;
      }
    });
  }

  void MultiplyPoints(const Block& block, Span<const Filters> all) const {
    const GemmMicrokernel& microkernel = microkernel_.ForThisCore();
    constexpr int64_t kBytes = sizeof(T);
    GemmArgs args;
    args.k = sizes_.terms();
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
        args.n = RoundUp(filters.count, microkernel.nr() / 2);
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

  Epilogue::Rows LineOf(const Tile& tile, int64_t line) const { return tiles_.LineIn(out_, residual_, tile, line); }

  // Unless the epilogue is in place, `place` is a single tile.
  void TransformOutput(const Tile& place, const T* products, Span<const Filters> all, std::byte* scratch) const {
    alignas(kAlignment) T sums[(kMaxPixels + 1) * kChunkFilters];  // The extra row is for reading past the last.
    const bool is_in_place = epilogue_.is_in_place<T>();
    const int64_t outputs = sizes_.across().outputs();
    WinogradOutput<T> tile{
        products,
        sizes_.product_stride,
        sizes_.block_filters,
        nullptr,
        0,
        place.height,
        place.width,
        is_in_place ? epilogue_.InPlace<T>(LineOf(place, 0), all[0].first) : Output<T>{sums, shares_.unit},
        is_in_place ? tiles_.StrideIn(out_, 1) : outputs * shares_.unit,
        tiles_.StrideIn(residual_, 1)};
    for (const Filters& filters : all) {
      if (!filters.are_plain) {
        tile.biases = filters.chunk + filters.offset;
        tile.filters = filters.count;
        transforms_.output[outputs - 2](tile);
        if (!is_in_place) StoreTile(place, sums, filters, scratch);
      }
      tile.from += filters.count;
      if (is_in_place) tile.to.data += filters.count;
      if (tile.to.addend != nullptr) tile.to.addend += filters.count;
    }
  }

  // Finishes the tiles that lie side by side together, a line at a time.
  void FinishBlock(const Block& block, int64_t filter, int64_t filters) const {
    for (int64_t next = 0; next < block.count;) {
      const Tile joined = tiles_.Joined(block.tiles, next, block.count);
      for (int64_t line = 0; line < joined.height; ++line) epilogue_.Finish<T>(LineOf(joined, line), filter, filters);
    }
  }

  // Computes the tiles from `first` on by plain sums, from the weights of a few channels at a time.
  [[gnu::noinline]] void ConvolveDirectly(const Block& block, int64_t first, const Filters& filters) const {
    constexpr int64_t kMaxTerms = 144;
    const int64_t width = shares_.unit;
    const int64_t tile_size = sizes_.down().outputs() * sizes_.across().outputs() * width;
    for (int64_t done = 0; done < (block.count - first) * tile_size; done += width)
      std::copy_n(filters.chunk + filters.offset, width, block.products + done);
    alignas(kAlignment) T panels[(2 + kMaxTerms) * kChunkFilters];  // The last row is for reading past the end.
    GemmArgs args;
    args.n = width;
    for (int64_t term = 0; term < sizes_.terms(); term += args.k) {
      // The taps that only fill up a piece are left out, since an infinity would show their zeros.
      const int64_t piece = term / sizes_.channels;
      const Pixel tap = sizes_.FirstTap(piece);
      const int64_t down = sizes_.down().pieces.LengthFrom(tap.at[1]);
      const int64_t across = sizes_.across().pieces.LengthFrom(tap.at[2]);
      args.segments = down * across;
      args.k = std::min(kMaxTerms / args.segments, (piece + 1) * sizes_.channels - term);
      args.panel_bytes = PanelFloats(args.segments * args.k, microkernel_.nr()) * int64_t{sizeof(T)};
      args.panels = reinterpret_cast<const std::byte*>(panels) + filters.offset / microkernel_.nr() * args.panel_bytes;
      weights_.Recover(filters.chunk, term, args.k, down, across, panels);
      for (int64_t i = first; i < block.count; ++i)
        AddPlainSums(block.tiles[i], block.group, term, across, args, block.products + (i - first) * tile_size);
    }
    for (int64_t i = first; i < block.count; ++i)
      StoreTile(block.tiles[i], block.products + (i - first) * tile_size, filters, block.scratch);
  }

  // Adds the products that `args` describes to sums[pixel][filter] of one tile. The piece has `across` taps in a line.
  void AddPlainSums(const Tile& tile, int64_t group, int64_t term, int64_t across, GemmArgs args, T* sums) const {
    WinogradTiles::Reads room;
    uintptr_t origin = 0;
    const uintptr_t* pixels =
        tiles_.Find(tile, group, origin, room) + term / tiles_.channels() * sizes_.reads_of_piece();
    origin += term % tiles_.channels() * sizeof(T);
    const std::byte* pointers[WinogradShape::kMaxTaps * WinogradShape::kMaxTaps * kMaxDirectMr];
    const int64_t mr = args.pointer_rows = microkernel_.mr();
    const int64_t side = sizes_.across().points;
    const int64_t outputs = sizes_.across().outputs();
    const int64_t count = sizes_.down().outputs() * outputs;
    args.pointers = pointers;
    for (int64_t done = 0; done < count; done += args.m, sums += args.m * args.n) {
      args.m = TileRows(count - done, mr);
      for (int64_t row = 0; row < mr; ++row) {
        const int64_t pixel = done + std::min(row, args.m - 1);
        const uintptr_t* under = pixels + pixel / outputs * side + pixel % outputs;
        for (int64_t tap = 0; tap < args.segments; under += side) {
          for (int64_t x = 0; x < across; ++x, ++tap)
            pointers[tap * mr + row] = reinterpret_cast<const std::byte*>(origin + under[x]);
        }
      }
      OutputOf<T>(args) = {sums, args.n, sums, args.n};
      microkernel_.Multiply(args);
    }
  }

  // Stores sums[pixel][filter] through the epilogue.
  void StoreTile(const Tile& tile, const T* sums, const Filters& filters, std::byte* scratch) const {
    for (int64_t line = 0; line < tile.height; ++line, sums += sizes_.across().outputs() * shares_.unit) {
      epilogue_.Store<T>(LineOf(tile, line), filters.first, filters.count, scratch, [&](const Output<T>& to) {
        loops_.store_sums(sums, shares_.unit, tile.width, filters.count, to);
      });
    }
  }

  const Sizes<T>& sizes_;
  const GemmMicrokernel& microkernel_;
  const ConvLoops<T>& loops_ = HostConvLoops<T>();
  const WinogradTransforms<T>& transforms_;
  WinogradWeights weights_;
  const Epilogue& epilogue_;
  LocalTensor out_;
  LocalTensor residual_;
  WinogradTiles tiles_;
  const T* packed_;
  int64_t epilogue_bytes_;
  Partition blocks_;
  Partition shares_;  // It cuts a group's filters. Its unit is the most that one call of the microkernel takes.
};

template <typename T, int kSize>
Status InferWinograd(const Call& call, Results& results) {
  const auto attributes = call.attributes<WinogradAttributes>();
  const auto& [packed, blocks, pieces] = attributes;
  PREHEAT_TRY(InferFloatConv(call, packed, kGemmTypeOf<T>, results));
  const LocalTensor weight = UnpackedWeight(call, packed.weight_sizes);
  PREHEAT_TRY(WinogradShape::Check(weight, attributes.Packing(kSize), packed.conv));
  const WinogradShape shape(weight, attributes.Packing(kSize));
  if (sizeof(T) == 2 && !shape.is_folded && shape.channels % kWinogradF16Channels != 0)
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
  const bool is_copied = operand == gemm_input::kX && call.attributes<WinogradAttributes>().Packing(4).is_folded != 0;
  return is_copied ? kAnyAxis : LastAxisOfEach(call, operand);
}

template <typename T, int kSize>
Status RunWinograd(const Call& call) {
  const auto attributes = call.attributes<WinogradAttributes>();
  const GemmMicrokernel* microkernel = nullptr;
  PREHEAT_TRY(
      FindHostDirectGemm(attributes.packed.tile.key(kGemmTypeOf<T>), call.input(gemm_input::kWeight), microkernel));
  const ConvAttributes& conv = attributes.packed.conv;
  const Sizes<T> sizes(call, attributes, kSize);
  std::memset(call.shared_scratch, 0, sizes.zero_bytes());
  std::byte* const folded_at = call.shared_scratch + sizes.zero_bytes();
  LocalTensor x = GemmInput(call, kGemmTypeOf<T>, folded_at + sizes.folded_bytes());
  if (sizes.is_folded) {
    const LocalTensor folded(TensorType::Of(x.dtype, sizes.folded_sizes), folded_at);
    SpaceToDepth<T>(call, x, conv.window.pad_before[0], conv.window.pad_before[1], folded);
    x = folded;
  }
  const Epilogue epilogue(call, conv.activation);
  const LocalTensor weight = UnpackedWeight(call, attributes.packed.weight_sizes);
  const Tensor& packed = call.input(gemm_input::kWeight);
  for (int64_t index = 0; index < sizes.phases; ++index) {
    const Winograd<T> winograd(call, sizes, *microkernel, epilogue, Phase(conv, weight, weight.rank - 2, index),
                               AsVolume(x, weight.rank - 2), packed.as<T>() + packed.sizes[0] / sizes.phases * index);
    call.ParallelFor(winograd.task_count(), [&](int64_t task, std::byte* scratch) { winograd.RunTask(task, scratch); });
  }
  return Ok();
}

template <typename T, int kSize>
constexpr Kernel WinogradKernel(const char* name) {
  return WithFormula(
      FloatGemmKernel(name)
          .Attributes<WinogradAttributes>(PREHEAT_PACKED_CONV_FIELDS " block_tiles block_filters piece_taps piece_axes")
          .Infer(InferWinograd<T, kSize>)
          .NeedsScratch(WinogradScratch<T, kSize>)
          .NeedsUnitAxis(WinogradUnitAxis)
          .Run(RunWinograd<T, kSize>)
          .CountsMacs(FloatConvMacs));
}

}  // namespace

constexpr Kernel kWinogradConv2 = WinogradKernel<float, 2>("winograd_conv_2");
constexpr Kernel kWinogradConv4 = WinogradKernel<float, 4>("winograd_conv_4");
constexpr Kernel kF16WinogradConv2 = WinogradKernel<Float16, 2>("f16_winograd_conv_2");
constexpr Kernel kF16WinogradConv4 = WinogradKernel<Float16, 4>("f16_winograd_conv_4");

}  // namespace preheat
