// The search works on estimates, which know nothing of scratch and of gaps in the arena. So it lowers a budget step by
// step, finds the cheapest tiling for each, and lays that out in earnest until one fits.
#include "prepare/passes/fit_arena.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "kernels/portable/concat.h"
#include "prepare/graph/copy_method.h"
#include "prepare/passes/live_bytes.h"
#include "prepare/passes/remove_dead_code.h"
#include "prepare/passes/tiled_chain.h"

namespace preheat {
namespace {

// These two bound the time of the search and the size of the Plan.
constexpr size_t kMaxChainNodes = 64;
constexpr int64_t kMaxRounds = 128;

// Costs are in copied bytes.
constexpr double kTileCost = 1024;
constexpr double kRereadCost = 0.25;
constexpr double kExcessCost = 1e6;  // Of a byte over the budget. What cannot fit is still made as small as it can be.

// How to tile the nodes [first, end) of a method's body.
struct Tiling {
  bool operator==(const Tiling& other) const {
    return std::tie(first, end, axis, tile_rows) == std::tie(other.first, other.end, other.axis, other.tile_rows);
  }

  size_t first;
  size_t end;
  int axis;
  int64_t tile_rows;
};

class TilingSearch {
 public:
  struct Solution {
    std::vector<Tiling> tilings;  // From the last to the first.
    double peak_bytes = 0;
  };

  TilingSearch(const Method& method, bool counts_inputs) : nodes_(NodesOf(*method.body)) {
    const Span<Value* const> parameters = method.body->parameters;
    live_ = LiveBytesAt(nodes_, parameters.subspan(0, counts_inputs ? parameters.size() - method.states.size() : 0));
    for (const Node* node : nodes_) {
      uint32_t axes = 0;
      for (int axis = 0; axis < kMaxRank; ++axis) axes |= InputRegionsOf(*node, axis) ? 1U << axis : 0;
      axes_.push_back(axes);
    }
  }

  // Finds the cheapest way to keep within a budget, by dynamic programming over the places between nodes.
  Solution Solve(double budget) {
    struct Prefix {
      double cost = 0;
      double peak_bytes = 0;
      const Tiling* last = nullptr;  // Null if the prefix ends with an untiled node.
    };
    std::vector<Prefix> best(nodes_.size());
    for (size_t end = 1; end < nodes_.size(); ++end) {
      const auto extend = [&](size_t first, double cost, double peak_bytes, const Tiling* tiling) {
        const double excess = std::max(peak_bytes - budget, 0.0) * static_cast<double>(end - first);
        return Prefix{best[first].cost + cost + kExcessCost * excess, std::max(best[first].peak_bytes, peak_bytes),
                      tiling};
      };
      best[end] = extend(end - 1, 0, UntiledBytes(end - 1), nullptr);
      double untiled_peak = 0;
      for (size_t first = end; first-- > 0 && end - first <= kMaxChainNodes && axes_[first] != 0;) {
        untiled_peak = std::max(untiled_peak, UntiledBytes(first));
        if (untiled_peak <= budget || !MayBegin(first) || !MayEnd(end)) continue;
        for (const Candidate& candidate : CandidatesFor(first, end)) {
          const Prefix tiled = extend(first, candidate.cost, candidate.peak_bytes, &candidate.tiling);
          if (tiled.cost < best[end].cost) best[end] = tiled;
        }
      }
    }
    Solution solution{{}, best.back().peak_bytes};
    for (size_t end = nodes_.size() - 1; end > 0;) {
      if (best[end].last != nullptr) solution.tilings.push_back(*best[end].last);
      end = best[end].last != nullptr ? best[end].last->first : end - 1;
    }
    return solution;
  }

 private:
  struct Candidate {
    Tiling tiling;
    double peak_bytes;
    double cost;
  };

  double UntiledBytes(size_t index) const {
    const bool is_in_place = nodes_[index]->kernel->elementwise || nodes_[index]->Is(kConcat);
    return is_in_place ? std::max(live_[index].before, live_[index + 1].before) : live_[index].during;
  }

  // A chain's inputs and results exist whole, so it pays only to begin before the live bytes rise and to end after they
  // fall.
  bool MayBegin(size_t first) const {
    return first == 0 || (axes_[first] & ~axes_[first - 1]) != 0 || live_[first].before < live_[first + 1].before;
  }
  bool MayEnd(size_t end) const {
    return (axes_[end - 1] & ~axes_[end]) != 0 || live_[end].before < live_[end - 1].before;
  }

  const std::vector<Candidate>& CandidatesFor(size_t first, size_t end) {
    const auto [entry, is_new] = candidates_.try_emplace({first, end});
    for (int axis = 0, found = 0; is_new && axis < kMaxRank && found < 2; ++axis) {
      if ((axes_[end - 1] >> axis & 1) == 0) continue;
      const std::optional<TiledChain> chain = TiledChain::Of({&nodes_[first], end - first}, axis);
      if (!chain) continue;
      found += chain->rows() < kMaxRounds / 8 ? 1 : 2;  // After a short axis, such as the batch, the next is tried too.
      // The rows of a tile are 1, 2, 3, 4, 6, 8, 12 and so on.
      for (int64_t rows = 1; rows < chain->rows();
           rows = (rows & (rows - 1)) == 0 ? (3 * rows + 1) / 2 : rows / 3 * 4) {
        if (rows * kMaxRounds < chain->rows()) continue;
        const TiledChain::Estimate estimate = chain->EstimateFor(rows);
        entry->second.push_back({{first, end, axis, rows},
                                 live_[first].before + estimate.peak_bytes,
                                 estimate.copied_bytes + kRereadCost * estimate.reread_bytes +
                                     kTileCost * static_cast<double>(estimate.tiles)});
      }
    }
    return entry->second;
  }

  const std::vector<Node*> nodes_;  // The last is the yield.
  std::vector<LiveBytes> live_;
  std::vector<uint32_t> axes_;  // For each node, a bit for each axis along which it can be tiled.
  std::map<std::pair<size_t, size_t>, std::vector<Candidate>> candidates_;
};

Error ApplyTilings(Graph& graph, Method& method, const std::vector<Tiling>& tilings) {
  const std::vector<Node*> nodes = NodesOf(*method.body);
  for (const Tiling& tiling : tilings) {
    const std::optional<TiledChain> chain =
        TiledChain::Of({&nodes[tiling.first], tiling.end - tiling.first}, tiling.axis);
    if (chain) PREHEAT_TRY(chain->Apply(graph, tiling.tile_rows));
  }
  return tilings.empty() ? Error() : RemoveDeadCode(graph, method);
}

}  // namespace

Error FitArena(Graph& graph, Method& method, const PassContext& context) {
  if (context.arena_limit == nullptr) return {};
  const ArenaLimit& limit = *context.arena_limit;
  const auto measure = [&](const std::vector<Tiling>& tilings) -> Expected<int64_t> {
    Method copy = CopyMethod(graph, method);
    PREHEAT_TRY(ApplyTilings(graph, copy, tilings));
    return limit.arena_bytes_of(copy);
  };
  PREHEAT_ASSIGN(int64_t least, measure({}));
  if (least <= limit.bytes) return {};

  // The budgets do not depend on the limit, and a higher limit only adds to those that are tried. So the size that the
  // error gives is sure to be reached when it is asked for.
  constexpr double kStep = 0.96;
  TilingSearch search(method, limit.counts_inputs);
  const double lowest = search.Solve(0).peak_bytes;
  const double highest = std::max(1.5 * static_cast<double>(limit.bytes), 1.3 * lowest);
  std::vector<Tiling> tried;
  for (double budget = search.Solve(HUGE_VAL).peak_bytes; budget > std::max(lowest / 2, 1.0); budget *= kStep) {
    if (budget > highest) continue;
    PREHEAT_TRY(context.progress.Check());
    const std::vector<Tiling> tilings = search.Solve(budget).tilings;
    if (tilings == tried) continue;
    tried = tilings;
    PREHEAT_ASSIGN(const int64_t bytes, measure(tilings));
    if (bytes <= limit.bytes) return ApplyTilings(graph, method, tilings);
    least = std::min(least, bytes);
  }
  return ArenaLimit::Exceeded(limit.bytes, least);
}

}  // namespace preheat
