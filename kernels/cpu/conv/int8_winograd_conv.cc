// A task transforms the inputs of a block of tiles. For a few filters at a time, it then goes through the chunks of the
// channels: it transforms their weights, multiplies, transforms back and adds up the sums.
#include "kernels/cpu/conv/int8_winograd_conv.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "kernels/cpu/conv/int8_winograd_functions.h"
#include "kernels/cpu/conv/winograd_tiles.h"
#include "kernels/cpu/gemm/operands.h"
#include "kernels/cpu/gemm/partition.h"

namespace preheat {
namespace {

using Functions = Int8WinogradFunctions;
using Tile = WinogradTiles::Tile;

constexpr int64_t kTaps = Functions::kTaps;
constexpr int64_t kOutputs = Functions::kOutputs;
constexpr int64_t kPoints = Functions::kPoints;
constexpr int64_t kMaxColumns = Functions::kMaxColumns;
constexpr int64_t kWordBytes = 4;    // The size of a sum, a bias and a scale.
constexpr int64_t kNumberBytes = 2;  // That of a transformed input or weight.

// The inputs of a block and the weights of a chunk stay in a level 2 cache of 512 KiB. Both count elements.
constexpr int64_t kBlockInputs = 162 << 10;
constexpr int64_t kChunkChannels = 64;
constexpr int64_t kTileUnit = 6;  // The rows of the inner loops divide this.
constexpr int64_t kMaxTiles = 60;
static_assert(kChunkChannels <= Functions::kMaxChannels);
static_assert(kMaxTiles * kOutputs * kMaxColumns <= Epilogue::kBlockCapacity);

// These costs count multiply-adds. The first three are for one number at one point.
constexpr double kInputCost = 4;
constexpr double kWeightCost = 2.5;
constexpr double kOutputCost = 6;
constexpr double kTileCost = 4000;
constexpr double kStartCost = 30000;

double Real(int64_t count) { return static_cast<double>(count); }

// The sizes of a call, and of the parts of its scratch in elements.
struct Sizes : WinogradShape {
  Sizes(const Call& call, const Tensor& weight, const PackWinogradAttributes& packing, const ConvAttributes& given)
      : WinogradShape(weight, packing),
        nr(packing.nr),
        taps(ColumnLength(weight) / channels),
        tile_count(TileCount(call.output(), given)),
        chunk_channels(RoundUp(DivideRoundingUp(channels, DivideRoundingUp(channels, kChunkChannels)), kMaxColumns)),
        chunks(piece_count * DivideRoundingUp(channels, chunk_channels)),
        block_tiles(std::clamp(kBlockInputs / tile_size() / kTileUnit * kTileUnit, kTileUnit, kMaxTiles)) {}

  int64_t tile_size() const { return SaturatingMultiply(chunks, kPoints * chunk_channels); }
  int64_t held_tiles() const { return std::min(block_tiles, tile_count); }
  int64_t padding_size() const { return RoundUp(channels, kAlignment); }
  int64_t line_stride() const { return held_tiles() * kOutputs * kMaxColumns; }
  // An extra cache line keeps the points from competing for one set of the cache.
  int64_t weight_stride() const { return (chunk_channels + 2) * kMaxColumns; }

  // What one group costs for a pixel by the direct conv, and for a tile and for a block by Winograd's method.
  double columns() const { return Real(RoundUp(filters, nr)); }
  double pixel_cost() const { return Real(taps) * Real(channels) * columns(); }
  double tile_cost() const {
    return kPoints * (Real(terms()) + kOutputCost * Real(chunks)) * columns() + kInputCost * Real(tile_size()) +
           kTileCost * Real(piece_count);
  }
  double block_cost() const { return kWeightCost * kPoints * Real(terms()) * columns(); }

  int64_t nr;
  int64_t taps;
  int64_t tile_count;
  int64_t chunk_channels;
  int64_t chunks;  // Those of all pieces.
  int64_t block_tiles;
};

// Gives nothing if the method would not gain on an image of any size.
std::optional<Sizes> SizesOf(const Call& call, const WeightLayout& layout, const Tensor& weight,
                             const ConvAttributes& conv) {
  const bool has_bytes = layout.type == GemmType::kInt8 || layout.type == GemmType::kDynamicInt8;
  const bool is_for_avx2 = layout.kr == 2 && layout.nr == kMaxColumns;
  const bool is_for_neon = layout.kr == 1 && layout.nr >= kMaxColumns / 2;
  const int64_t channels = weight.size(-1);
  if (!has_bytes || !(is_for_avx2 || is_for_neon) || conv.transposed != 0 || channels == 0 ||
      channels % Functions::kChannelUnit != 0) {
    return std::nullopt;
  }
  WinogradPieces pieces{kTaps, 0};  // The last two axes that have enough taps are transformed.
  int rank = 0;
  for (int axis = weight.rank - 3; axis >= 0 && rank < 2; --axis) {
    if (DivideRoundingUp(weight.sizes[1 + axis], conv.window.stride[axis]) < kTaps) continue;
    pieces.axes |= 1 << axis;
    ++rank;
  }
  const auto packing = PackWinogradAttributes::For(conv, layout.nr, kOutputs, pieces);
  if (rank < 2 || !WinogradShape::Check(weight, packing, conv).ok()) return std::nullopt;
  const Sizes sizes(call, weight, packing, conv);
  return sizes.tile_cost() < kOutputs * kOutputs * sizes.pixel_cost() ? std::optional(sizes) : std::nullopt;
}

// Where the parts of the worker scratch lie. The epilogue's comes first.
struct Places {
  Places(const Call& call, const WeightLayout& layout, const Sizes& sizes)
      : sums(IsDynamic(layout.type) ? RoundUp(Epilogue::ScratchBytes(call), kAlignment) : 0),
        weights(sums + kOutputs * sizes.line_stride() * kWordBytes),
        padding(weights + kPoints * sizes.weight_stride() * kNumberBytes),
        inputs(SaturatingAdd(padding, sizes.padding_size())),
        end(SaturatingAdd(inputs, SaturatingMultiply(sizes.tile_size(), sizes.held_tiles() * kNumberBytes))) {}

  int64_t sums;
  int64_t weights;
  int64_t padding;
  int64_t inputs;
  int64_t end;
};

// What all tasks share. The tensors are volumes whose axes the shape has ordered.
struct Problem {
  const Call& call;
  const Gemm& gemm;
  const Functions& functions;
  const Sizes& sizes;
  Places places;
  int64_t panel_bytes;
  const Phase& phase;
  LocalTensor x;
  LocalTensor out;
  LocalTensor residual;
};

// The tiles [begin, end) of one group, with their inputs transformed.
class Block {
 public:
  Block(const Problem& problem, int64_t group, int64_t begin, int64_t end, std::byte* scratch)
      : p_(problem),
        sizes_(problem.sizes),
        group_(group),
        scratch_(scratch),
        tiles_(sizes_, p_.phase, p_.x, p_.out, scratch + p_.places.padding) {
    tiles_.ForEach(begin, end, [&](const Tile& tile) { Add(tile); });
  }

  // Computes the group's filters from `first` on, as many as the loops take at a time.
  void RunFilters(int64_t first) const {
    const int64_t nr = sizes_.nr;
    const int64_t panel_number = group_ * DivideRoundingUp(sizes_.filters, nr) + first / nr;
    const std::byte* panel = p_.call.input(gemm_input::kWeight).at(panel_number * p_.panel_bytes);
    auto* weights = At<int16_t>(p_.places.weights);
    bool adds = false;
    ForEachChunk([&](int64_t piece, int64_t channel, int64_t channels, int16_t* inputs) {
      const std::byte* taps[kTaps * kTaps] = {};
      FindTaps(piece, panel + (kWordBytes + channel) * nr + first % nr, taps);
      p_.functions.transform_weights(taps, nr, channels, weights, sizes_.weight_stride());
      p_.functions.multiply({count_, channels, inputs, sizes_.chunk_channels, sizes_.weight_stride(), weights,
                             At<int32_t>(p_.places.sums), sizes_.line_stride(), std::exchange(adds, true)});
    });
    Store(first, panel + first % nr * kWordBytes);
  }

 private:
  template <typename T>
  T* At(int64_t place) const {
    return reinterpret_cast<T*>(scratch_ + place);
  }

  // Calls visit(piece, first channel, channels, inputs of the first tile).
  template <typename Visit>
  void ForEachChunk(const Visit& visit) const {
    auto* inputs = At<int16_t>(p_.places.inputs);
    const int64_t step = sizes_.chunk_channels;
    for (int64_t piece = 0; piece < sizes_.piece_count; ++piece) {
      for (int64_t channel = 0; channel < sizes_.channels;
           channel += step, inputs += sizes_.held_tiles() * kPoints * step)
        visit(piece, channel, std::min(step, sizes_.channels - channel), inputs);
    }
  }

  RowScale ScaleOf(const Tile& tile) const {
    const Tensor& pairs = p_.gemm.row_scales;
    return pairs.present() ? ReadRowScale(pairs, tile.corner.batch / (p_.out.sizes[0] / pairs.size(0)))
                           : RowScale{static_cast<int32_t>(p_.gemm.input_zero_point), 1};
  }

  void Add(const Tile& tile) {
    if (count_ == 0 || tile.corner.batch != list_[count_ - 1].corner.batch)
      std::memset(scratch_ + p_.places.padding, ScaleOf(tile).zero_point, sizes_.padding_size());
    WinogradTiles::Reads room;
    uintptr_t origin = 0;
    const uintptr_t* offsets = tiles_.Find(tile, group_, origin, room);
    ForEachChunk([&](int64_t piece, int64_t channel, int64_t channels, int16_t* inputs) {
      p_.functions.transform_input(origin + channel, offsets + piece * sizes_.reads_of_piece(), channels,
                                   inputs + count_ * kPoints * sizes_.chunk_channels, sizes_.chunk_channels);
    });
    list_[count_++] = tile;
  }

  // Points to the weights of each tap that a piece has, given those of the window's first.
  void FindTaps(int64_t piece, const std::byte* weights, const std::byte** taps) const {
    const Pixel first = sizes_.FirstTap(piece);
    for (int64_t y = 0; y < sizes_.down().pieces.LengthFrom(first.at[1]); ++y) {
      for (int64_t x = 0; x < sizes_.across().pieces.LengthFrom(first.at[2]); ++x) {
        int64_t at[kMaxSpatialRank];
        at[sizes_.axes[0].source] = first.at[0];
        at[sizes_.down().source] = first.at[1] + y * sizes_.down().pieces.step;
        at[sizes_.across().source] = first.at[2] + x * sizes_.across().pieces.step;
        const int64_t tap = (at[0] * p_.phase.axis(1).taps + at[1]) * p_.phase.axis(2).taps + at[2];
        taps[y * kTaps + x] = weights + tap * sizes_.channels * sizes_.nr;
      }
    }
  }

  // `words` is the word of filter `first` at the start of its panel.
  void Store(int64_t first, const std::byte* words) const {
    const Functions& functions = p_.functions;
    const Epilogue* epilogue = p_.gemm.epilogue;
    const int64_t column = group_ * sizes_.filters + first;
    const std::byte* scales = words + p_.panel_bytes - (epilogue != nullptr ? 2 : 1) * sizes_.nr * kWordBytes;
    Functions::Line line{
        nullptr,  0, std::min(functions.columns, sizes_.filters - first), words, reinterpret_cast<const float*>(scales),
        sizes_.nr};
    for (int64_t next = 0; next < count_;) {
      line.sums = At<int32_t>(p_.places.sums) + next * kOutputs * functions.columns;
      const Tile joined = tiles_.Joined(list_, next, count_);
      const RowScale scale = ScaleOf(joined);
      line.pixels = joined.width;
      for (int64_t y = 0; y < joined.height; ++y, line.sums += sizes_.line_stride()) {
        const Epilogue::Rows rows = tiles_.LineIn(p_.out, p_.residual, joined, y);
        if (epilogue == nullptr) {
          functions.requantize(line,
                               {reinterpret_cast<int8_t*>(rows.out) + column, rows.out_stride, p_.gemm.requantization});
        } else {
          epilogue->Block(rows, column, line.filters, scratch_,
                          [&](const FloatOutput& to) { functions.dequantize(line, scale, to); });
        }
      }
    }
  }

  const Problem& p_;
  const Sizes& sizes_;
  int64_t group_;
  std::byte* scratch_;
  WinogradTiles tiles_;
  int64_t count_ = 0;
  Tile list_[kMaxTiles];
};

// The CPU can run these if it has a microkernel for their layout.
const Functions* FunctionsFor(const WeightLayout& layout) {
#if defined(__x86_64__)
  const Functions* functions = &kAvx2Int8Winograd;
#elif defined(__ARM_NEON)
  const Functions* functions = &kNeonInt8Winograd;
#else
  const Functions* functions = nullptr;
#endif
  return functions != nullptr && functions->kr == layout.kr ? functions : nullptr;
}

}  // namespace

bool PrefersInt8Winograd(const Call& call, const WeightLayout& layout, const Tensor& weight,
                         const ConvAttributes& conv) {
  const Tensor& scales = call.input(gemm_input::kRowScales);
  if (FunctionsFor(layout) == nullptr || (scales.present() && call.output().sizes[0] % scales.size(0) != 0))
    return false;
  const std::optional<Sizes> sizes = SizesOf(call, layout, weight, conv);
  if (!sizes) return false;
  const double blocks = Real(DivideRoundingUp(sizes->tile_count, sizes->block_tiles));
  return kStartCost + Real(sizes->tile_count) * sizes->tile_cost() + blocks * sizes->block_cost() <
         Real(RowsOf(call.output()).ElementCount()) * sizes->pixel_cost();
}

int64_t Int8WinogradWorkerBytes(const Call& call, const WeightLayout& layout, const Tensor& weight,
                                const ConvAttributes& conv) {
  const std::optional<Sizes> sizes = SizesOf(call, layout, weight, conv);
  return sizes ? Places(call, layout, *sizes).end : 0;
}

void RunInt8Winograd(const Call& call, const Gemm& gemm, const Tensor& weight, const ConvAttributes& conv,
                     const Tensor& residual) {
  const WeightLayout& layout = gemm.microkernel->key.layout;
  const Functions* functions = FunctionsFor(layout);
  const std::optional<Sizes> sizes = SizesOf(call, layout, weight, conv);
  if (functions == nullptr || !sizes) return;
  const Phase phase(conv, weight, weight.rank - 2, 0);
  const auto ordered = [&](const Tensor& tensor) { return sizes->Ordered(AsVolume(tensor, weight.rank - 2)); };
  const Problem problem{call,
                        gemm,
                        *functions,
                        *sizes,
                        Places(call, layout, *sizes),
                        PanelBytes(layout, {sizes->filters, ColumnLength(weight)}),
                        phase,
                        ordered(call.input(gemm_input::kX)),
                        ordered(call.output()),
                        ordered(residual)};
  Partition tiles{sizes->tile_count, kTileUnit, DivideRoundingUp(sizes->tile_count, sizes->block_tiles)};
  Partition filters{sizes->filters, functions->columns, 1};
  const bool is_shared =
      call.workers > 1 &&
      ShareAmongWorkers(Blocking::Of(GemmType::kInt8), conv.groups * kPoints * sizes->terms(), call, tiles, filters);
  const auto run = [&](int64_t task, std::byte* scratch) {
    const int64_t part = task / filters.parts % tiles.parts;
    const Block block(problem, task / filters.parts / tiles.parts, tiles.Start(part), tiles.Start(part + 1), scratch);
    const int64_t end = filters.Start(task % filters.parts + 1);
    for (int64_t first = filters.Start(task % filters.parts); first < end; first += filters.unit)
      block.RunFilters(first);
  };
  const int64_t tasks = conv.groups * tiles.parts * filters.parts;
  if (is_shared) call.ParallelFor(tasks, run);
  for (int64_t task = 0; !is_shared && task < tasks; ++task) run(task, call.worker_scratch);
}

}  // namespace preheat
