#include "prepare/passes/tiled_chain.h"

#include <algorithm>
#include <unordered_map>

#include "kernels/portable/copy.h"
#include "prepare/graph/ops.h"

namespace preheat {

std::vector<Node*> NodesOf(const Region& region) {
  std::vector<Node*> nodes;
  for (Node* node = region.first; node != nullptr; node = node->next) nodes.push_back(node);
  return nodes;
}

std::optional<TiledChain> TiledChain::Of(Span<Node* const> nodes, int last_axis) {
  TiledChain chain;
  std::vector<Stage>& stages = chain.stages_;
  std::unordered_map<const Value*, size_t> stage_of;
  for (Node* node : nodes) {
    if (node->outputs.size() != 1) return std::nullopt;
    stage_of[node->output()] = stages.size();
    stages.push_back({node});
  }
  // A stage takes its axis from its readers.
  for (size_t index = stages.size(); index-- > 0;) {
    Stage& stage = stages[index];
    const Value& result = *stage.node->output();
    stage.axis = stage.readers.empty() ? last_axis : stage.readers[0].region.axis;
    std::optional<InputRegions> regions = InputRegionsOf(*stage.node, stage.axis);
    const auto agrees = [&](const Edge& edge) { return edge.region.axis == stage.axis; };
    if (!regions || !std::all_of(stage.readers.begin(), stage.readers.end(), agrees)) return std::nullopt;
    stage.regions = std::move(*regions);
    stage.rows = result.type.sizes[stage.axis];
    stage.is_read_later = result.users.size() > stage.readers.size();
    chain.rows_ = std::max(chain.rows_, stage.rows);
    for (size_t i = 0; i < stage.regions.size(); ++i) {
      const auto found = stage_of.find(stage.node->inputs[i]);
      stage.producers.push_back(found != stage_of.end() ? found->second : kOutside);
      if (found == stage_of.end()) continue;
      const std::optional<InputRegion>& region = stage.regions[i];
      if (!region) return std::nullopt;
      stage.reads.push_back({found->second, index, *region});
      stages[found->second].readers.push_back(stage.reads.back());
    }
  }
  return chain;
}

template <typename OnTile, typename OnDrop>
void TiledChain::ForEachTile(int64_t tile_rows, const OnTile& on_tile, const OnDrop& on_drop) const {
  std::vector<Rows> kept(stages_.size(), {0, 0});  // Its end is the number of rows that have been computed.
  const auto drop_unneeded = [&](size_t index) {
    Rows rest = {kept[index].end, kept[index].end};
    for (const Edge& edge : stages_[index].readers) {
      const Rows pending = {kept[edge.reader].end, stages_[edge.reader].rows};
      if (pending.count() > 0) rest.first = std::min(rest.first, edge.region.Of(pending).first);
    }
    if (stages_[index].is_read_later || rest.first <= kept[index].first) return;
    on_drop(index, kept[index], rest);
    kept[index] = rest;
  };

  for (int64_t round = 1, unfinished = 1; unfinished > 0; ++round) {
    unfinished = 0;
    for (size_t index = 0; index < stages_.size(); ++index) {
      const Stage& stage = stages_[index];
      const int64_t scale = stage.regions[0] ? stage.regions[0]->scale : 1;
      const auto rows_after = [&](int64_t rounds) {
        return RoundUp(DivideRoundingUp(SaturatingMultiply(std::min(rounds * tile_rows, rows_), stage.rows), rows_),
                       scale);
      };
      // A stage neither runs ahead of the others, nor catches up with one large tile.
      Rows rows = {kept[index].end, std::min({stage.rows, rows_after(round), kept[index].end + rows_after(1)})};
      for (const Edge& edge : stage.reads)
        rows.end = std::min(rows.end, edge.region.ResultRowsWithin(kept[edge.producer].end));
      if (rows.count() > 0) {
        on_tile(index, rows, kept[index]);
        kept[index].end = rows.end;
      }
      for (const Edge& edge : stage.reads) {
        if (stages_[edge.producer].readers[0].reader == index) drop_unneeded(edge.producer);
      }
      unfinished += stage.rows - kept[index].end;
    }
  }
}

TiledChain::Estimate TiledChain::EstimateFor(int64_t tile_rows) const {
  const auto bytes_of = [&](size_t index, int64_t rows) {
    const Stage& stage = stages_[index];
    return static_cast<double>(stage.node->output()->type.ByteSize()) * static_cast<double>(rows) /
           static_cast<double>(stage.rows);
  };
  Estimate estimate;
  double live = 0;
  const auto allocate = [&](double bytes, double then_freed) {
    estimate.peak_bytes = std::max(estimate.peak_bytes, live + bytes);
    live += bytes - then_freed;
  };
  const auto on_tile = [&](size_t index, Rows rows, Rows kept) {
    const Stage& stage = stages_[index];
    if (stage.is_read_later) {
      if (rows.first == 0) allocate(bytes_of(index, stage.rows), 0);
    } else {
      allocate(bytes_of(index, kept.count() + rows.count()), bytes_of(index, kept.count()));
      estimate.copied_bytes += bytes_of(index, kept.count());
    }
    if (rows.first == 0 || stage.node->kernel->view != nullptr) return;
    ++estimate.tiles;
    for (size_t i = 0; i < stage.regions.size(); ++i) {
      const Value* operand = stage.node->inputs[i];
      if (operand != nullptr && !stage.regions[i])
        estimate.reread_bytes += static_cast<double>(operand->type.ByteSize());
    }
  };
  ForEachTile(tile_rows, on_tile, [&](size_t index, Rows kept, Rows rest) {
    allocate(bytes_of(index, rest.count()), bytes_of(index, kept.count()));
    estimate.copied_bytes += bytes_of(index, rest.count());
  });
  return estimate;
}

// A line buffer is the concat of the kept rows and the new tile, which the layout stage computes in place. Dropping
// rows copies the others out, so that the larger buffer is free while the other stages run.
Error TiledChain::Apply(Graph& graph, int64_t tile_rows) const {
  struct LineBuffer {
    Value* value = nullptr;
    int64_t first_row = 0;
  };
  std::vector<LineBuffer> buffers(stages_.size());
  Builder b(graph, *stages_[0].node);
  const auto on_tile = [&](size_t index, Rows rows, Rows kept) {
    const Stage& stage = stages_[index];
    if (!b.ok()) return;
    b.SetOrigin(stage.node->origin);
    Values operands = stage.node->inputs;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!stage.regions[i]) continue;
      const LineBuffer from = stage.producers[i] == kOutside ? LineBuffer{operands[i]} : buffers[stage.producers[i]];
      const Rows needed = stage.regions[i]->Of(rows);
      operands[i] =
          Slice(b, from.value, stage.regions[i]->axis, needed.first - from.first_row, needed.end - from.first_row);
      if (b.ok() && from.value->constant && !operands[i]->constant) {
        Node& slice = *operands[i]->producer;
        operands[i] = graph.Fold(slice);
        Graph::Erase(slice);
      }
    }
    Value* tile = AddTile(b, *stage.node, stage.axis, rows, operands);
    buffers[index] = {kept.count() > 0 ? Concat(b, {buffers[index].value, tile}, stage.axis) : tile, kept.first};
  };
  ForEachTile(tile_rows, on_tile, [&](size_t index, Rows kept, Rows rest) {
    if (rest.count() == 0 || !b.ok()) return;
    Value* needed = Slice(b, buffers[index].value, stages_[index].axis, rest.first - kept.first, kept.count());
    buffers[index] = {b.Add(kCopy, {needed}), rest.first};
  });
  PREHEAT_TRY(b.TakeError());

  for (size_t index = stages_.size(); index-- > 0;) {
    const Stage& stage = stages_[index];
    if (stage.is_read_later) Graph::Replace(*stage.node->output(), *buffers[index].value);
    Graph::Erase(*stage.node);
  }
  return {};
}

}  // namespace preheat
