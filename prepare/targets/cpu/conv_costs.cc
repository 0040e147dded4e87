#include "prepare/targets/cpu/conv_costs.h"

#include <algorithm>

#include "kernels/cpu/conv/dot_conv.h"
#include "kernels/cpu/features/caches.h"
#include "kernels/cpu/gemm/im2col.h"
#include "prepare/targets/cpu/gemm_for_node.h"

namespace preheat {
namespace {

// These costs count multiply-adds of whole vectors.
constexpr double kPointerCost = 3;        // Finding one pixel for the im2col.
constexpr double kRowCost = 10;           // Starting and storing the sums of one pixel.
constexpr double kDotCost = 1.1;          // One step of dot_conv, for a pixel and a filter.
constexpr double kLeastDotCost = 2;       // The same for a single filter, which has to load an input for itself.
constexpr double kTransformCost = 10;     // Winograd's transform of one vector in a square tile.
constexpr double kLineTransformCost = 8;  // The same in a line.
constexpr double kPointCost = 6;          // Starting the products of one tile at one point.
constexpr double kTileCost = 150;         // Finding, checking and storing a Winograd tile.
// Pieces that do not fill a vector are stored across cache lines and over each other.
constexpr double kRaggedPieceFactor = 2.5;
// Winograd's method makes a Plan larger and a little less accurate, so it must win by a margin.
constexpr double kWinogradMargin = 1.05;
// Any form but the plain GEMM takes so many more cycles to start.
constexpr double kStartCycles = 1000;

// Each worker has a block's inputs and products in the arena.
constexpr int64_t kMaxBlockBytes = 1400 << 10;

double Real(int64_t count) { return static_cast<double>(count); }

// The sizes of a conv, and of the vectors that a form has.
struct Problem {
  Problem(const Node& node, const GemmForm& form)
      : weight(node.input(1)->type, nullptr),
        out(node.output()->type, nullptr),
        conv(node.attributes<ConvAttributes>()),
        packing(PackWinogradAttributes::For(conv, form.microkernel->nr(), form.winograd_size, form.pieces)),
        lanes(form.microkernel->nr() / 2),
        channels(weight.size(-1)),
        filters(weight.sizes[0] / conv.groups) {}

  double Vectors(int64_t count) const { return Real(DivideRoundingUp(count, lanes)); }
  double pixels() const { return Real(RowsOf(out).ElementCount()); }
  // The mean number of taps that reach an output.
  double taps() const {
    return Real(RowsOf(weight).ElementCount()) / Real(weight.sizes[0]) / Real(Phase::Count(conv, weight.rank - 2));
  }
  // How many taps share each pointer of the im2col.
  int64_t joined_taps() const {
    const bool joins = conv.groups == 1 && conv.transposed == 0 && channels <= Im2col::kMaxJoinedChannels &&
                       conv.window.dilation[weight.rank - 3] == 1;
    return joins ? weight.size(-2) : 1;
  }
  double segments() const { return taps() / Real(joined_taps()); }

  LocalTensor weight;
  LocalTensor out;
  ConvAttributes conv;
  PackWinogradAttributes packing;
  int64_t lanes;
  int64_t channels;  // These two are for one group.
  int64_t filters;
};

// In the three functions below, the cycles count multiply-adds of whole vectors.
ConvWork WorkOfGemm(const Problem& p) {
  // A row that does not fill a vector is stored in pieces.
  const double overhead = p.segments() * kPointerCost + (p.filters < p.lanes ? 2 : 1) * kRowCost;
  const double row = p.Vectors(p.filters) * p.taps() * Real(p.channels) + overhead;
  return {p.pixels() * Real(p.conv.groups) * row, Real(p.weight.ElementCount())};
}

ConvWork WorkOfDot(const Problem& p) {
  const bool share_vectors = InterleavesGroups(p.conv.groups, p.channels) && p.channels < p.lanes;
  const double slices = share_vectors ? p.Vectors(p.conv.groups * p.channels) : Real(p.conv.groups);
  const double passes = Real(DivideRoundingUp(p.filters, share_vectors ? std::min<int64_t>(p.channels, 4) : 4));
  const double steps = p.segments() * p.Vectors(p.joined_taps() * p.channels);
  const double reduction = Real(p.lanes + 2);
  const double slice = steps * std::max(kDotCost * Real(p.filters), kLeastDotCost) + passes * reduction;
  return {p.pixels() * (slices * slice + p.segments() * kPointerCost + kRowCost), Real(p.weight.ElementCount())};
}

ConvWork WorkOfWinograd(const Problem& p) {
  const WinogradShape shape(p.weight, p.packing);
  const double matrices = Real(p.conv.groups) * Real(shape.phases);
  const double ragged = shape.piece_count > 1 && p.channels < p.lanes ? kRaggedPieceFactor : 1;
  const double inputs =
      shape.is_folded ? p.Vectors(shape.terms()) : Real(shape.piece_count) * p.Vectors(p.channels) * ragged;
  const double transforms = (inputs + p.Vectors(p.filters)) * (shape.rank() == 1 ? kLineTransformCost : kTransformCost);
  const double tile =
      Real(shape.points()) * (Real(shape.terms()) * p.Vectors(p.filters) + transforms + kPointCost) + kTileCost;
  return {matrices * Real(shape.TileCount(p.out, p.conv)) * tile,
          matrices * Real(shape.points()) * Real(shape.terms()) * p.Vectors(p.filters) * Real(p.lanes)};
}

void AddWinogradForms(const Node& node, CpuFeatures cpu, GemmType type, std::vector<GemmForm>& forms) {
  const auto add = [&](int64_t size, WinogradPieces pieces) {
    const GemmForm form{&BestDirectGemm(cpu, type), size, pieces};
    const Problem p(node, form);
    const bool is_folded = p.packing.is_folded != 0;
    // A whole window only gains by folding. With fewer taps, no pixel would serve as a probe.
    if (pieces.is_whole() && (!is_folded || p.weight.sizes[1] < 4)) return;
    if (type == GemmType::kF16 && !is_folded && p.channels % kWinogradF16Channels != 0) return;
    if (WinogradShape::Check(p.weight, p.packing, p.conv).ok()) forms.push_back(form);
  };
  const TensorType& weight = node.input(1)->type;
  int64_t wide_axes = 0;
  for (int axis = 0; axis < weight.rank - 2; ++axis) wide_axes |= weight.sizes[1 + axis] > 1 ? 1 << axis : 0;
  for (const int64_t size : {2, 4}) {
    // Of equally fast forms, the one that transforms the last axes comes first.
    for (int64_t axes = wide_axes; axes != 0; axes = (axes - 1) & wide_axes) {
      for (int64_t taps = 2; taps <= WinogradShape::kMaxTaps; ++taps) add(size, {taps, axes});
    }
    if (wide_axes != 0) add(size, {});
  }
}

}  // namespace

ConvWork WorkOfConv(const Node& node, const GemmForm& form) {
  const Problem p(node, form);
  const ConvWork work = form.winograd_size != 0 ? WorkOfWinograd(p) : form.is_dot ? WorkOfDot(p) : WorkOfGemm(p);
  return {work.cycles * Real(p.lanes) / form.microkernel->peak, work.weights};
}

std::vector<GemmForm> FormsByCost(const Node& node, CpuFeatures cpu, GemmType type) {
  std::vector<GemmForm> forms = {{&GemmForNode(node, cpu, type)}};
  if (!node.Is(kConv) || IsDepthwise(node) || !node.input(1)->constant || node.input(1)->type.ElementCount() == 0)
    return forms;
  // Only a GEMM keeps a very long sum accurate.
  const TensorType& weight = node.input(1)->type;
  if (weight.ElementCount() / weight.sizes[0] <= kMaxPlainSum) forms.push_back({&BestDirectGemm(cpu), 0, {}, true});
  AddWinogradForms(node, cpu, type, forms);

  std::vector<std::pair<double, GemmForm>> costs;
  for (const GemmForm& form : forms) {
    const ConvWork work = WorkOfConv(node, form);
    const double bytes = work.weights * Real(LhsElementBytes(form.microkernel->key.layout.type));
    const double cycles =
        work.cycles + (form.is_one_gemm() ? 0 : kStartCycles) + bytes / Real(CachesOf(cpu).memory_bytes_per_cycle);
    costs.emplace_back(form.winograd_size != 0 ? kWinogradMargin * cycles : cycles, form);
  }
  std::stable_sort(costs.begin(), costs.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  std::transform(costs.begin(), costs.end(), forms.begin(), [](const auto& cost) { return cost.second; });
  return forms;
}

WinogradBlocks CheapestWinogradBlocks(const Node& node, const GemmForm& form) {
  const GemmMicrokernel& microkernel = *form.microkernel;
  if (!microkernel.needs.Has(isa::kNeon)) return {};  // The default blocks were timed on x86.
  const Problem p(node, form);
  const WinogradShape shape(p.weight, p.packing);
  const int64_t all_tiles = std::max<int64_t>(shape.TileCount(p.out, p.conv), 1);
  const double point_bytes = Real(shape.points() * LhsElementBytes(microkernel.key.layout.type));
  const double room = 0.9 * Real(CachesOf(microkernel.needs).level2_bytes);
  const double weights = point_bytes * Real(shape.terms()) * Real(shape.filters);
  WinogradBlocks best{};
  double lowest = INFINITY;
  for (const int64_t filters : {32, 16, 64, 128}) {
    for (int64_t most = 2 * microkernel.mr(); most <= WinogradBlocks::kMaxTiles; most += microkernel.mr()) {
      const int64_t blocks = DivideRoundingUp(all_tiles, most);
      const int64_t tiles = DivideRoundingUp(all_tiles, blocks);
      const double inputs = point_bytes * Real(tiles) * Real(shape.terms());
      const double products = point_bytes * Real(tiles * filters);
      if (best.tiles != 0 && inputs + products > kMaxBlockBytes) break;
      const double passes = Real(DivideRoundingUp(shape.filters, filters));
      const double pixels =
          (inputs + products * passes) * Real(shape.down().outputs() * shape.across().outputs()) / Real(shape.points());
      // What a pass over the points touches either stays in the cache, or is all fetched again in the next.
      double missed = inputs + products + pixels + weights <= room ? weights : weights * Real(blocks);
      if (inputs + products + weights / passes > room)
        missed += Real(blocks) * (inputs + passes * (inputs + 2 * products));
      // Smaller blocks call the microkernel more often, and larger ones need more memory, so a change must gain much.
      if (missed < 0.95 * lowest) {
        lowest = missed;
        best = {tiles, filters};
      }
    }
  }
  return best;
}

}  // namespace preheat
