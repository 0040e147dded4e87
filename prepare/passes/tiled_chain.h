// Runs consecutive nodes by tiles, so that the tensors between them never exist whole.
//
// The nodes take turns. In each round, a node computes its next few rows as far as its operands have been computed.
// Rows that a later tile needs again, such as a conv's halo or a residual branch, are kept in a line buffer, so that
// nothing is computed twice.
#pragma once

#include <optional>
#include <vector>

#include "prepare/passes/input_regions.h"

namespace preheat {

// Lists a region's own nodes in order, with its yield last.
std::vector<Node*> NodesOf(const Region& region);

class TiledChain {
 public:
  struct Estimate {
    double peak_bytes = 0;  // Of the chain's own values, including those that are read after it.
    // What tiling adds.
    double copied_bytes = 0;
    double reread_bytes = 0;  // The weights, and other operands that each tile needs whole.
    int64_t tiles = 0;
  };

  // Returns nothing unless the nodes, which are consecutive in a region, can be tiled together along this axis of
  // the last one's result.
  static std::optional<TiledChain> Of(Span<Node* const> nodes, int last_axis);

  // The rows of the tallest result. In a round it gets `tile_rows` of them, and each other result the same fraction.
  int64_t rows() const { return rows_; }

  Estimate EstimateFor(int64_t tile_rows) const;

  // Replaces the nodes with their tiles. The chain must not be used afterwards.
  Error Apply(Graph& graph, int64_t tile_rows) const;

 private:
  static constexpr size_t kOutside = SIZE_MAX;

  // A node that reads the rows of an earlier one.
  struct Edge {
    size_t producer;
    size_t reader;
    InputRegion region;
  };
  struct Stage {
    Node* node;
    int axis = 0;
    InputRegions regions = {};
    std::vector<size_t> producers = {};  // For each operand, the stage that computes it, or kOutside.
    std::vector<Edge> reads = {};
    std::vector<Edge> readers = {};  // From the last to the first.
    int64_t rows = 0;
    bool is_read_later = false;  // By a node after the chain, so that every row must be kept.
  };

  // Calls on_tile(stage, rows, kept) for each tile in order, where `kept` is the rows that the stage holds from before.
  // Calls on_drop(stage, kept, rest) when a stage needs to hold only the rows `rest`, which may be none.
  template <typename OnTile, typename OnDrop>
  void ForEachTile(int64_t tile_rows, const OnTile& on_tile, const OnDrop& on_drop) const;

  std::vector<Stage> stages_;
  int64_t rows_ = 0;
};

}  // namespace preheat
