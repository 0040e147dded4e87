#include "prepare/targets/cpu/tile_large_tensors.h"

#include <algorithm>

#include "kernels/portable/conv.h"
#include "prepare/passes/live_bytes.h"
#include "prepare/passes/remove_dead_code.h"
#include "prepare/passes/tiled_chain.h"

namespace preheat {
namespace {

constexpr int64_t kLargeBytes = 1 << 20;
constexpr int64_t kTileBytes = 512 << 10;  // Of a chain's largest result. That is still work enough for four threads.
constexpr int64_t kRowMultiple = 16;       // Of its shortest result, so that few of Winograd's tiles are partly empty.
constexpr int64_t kMaxRounds = 64;
constexpr double kGain = 0.75;

bool IsLarge(const Value* value) {
  return value != nullptr && !value->constant && IsFloat(value->type.dtype) && value->type.ByteSize() >= kLargeBytes;
}

// Returns the outermost axis of a node's result, if the node reads or writes a large tensor and can be tiled along it.
std::optional<int> TileAxisOf(const Node& node) {
  if (node.outputs.size() != 1 ||
      !(IsLarge(node.output()) || std::any_of(node.inputs.begin(), node.inputs.end(), IsLarge)))
    return std::nullopt;
  const TensorType& type = node.output()->type;
  int axis = 0;
  while (axis < type.rank && type.sizes[axis] == 1) ++axis;
  return InputRegionsOf(node, axis) ? std::optional(axis) : std::nullopt;
}

// Tiles a chain if its own values then take clearly less than `untiled_bytes`.
Error TileIfItPays(Graph& graph, Span<Node* const> nodes, double untiled_bytes) {
  if (std::count_if(nodes.begin(), nodes.end(), [](const Node* node) { return node->Is(kConv); }) < 2) return {};
  const std::optional<TiledChain> chain = TiledChain::Of(nodes, *TileAxisOf(*nodes[nodes.size() - 1]));
  if (!chain) return {};
  int64_t largest = 0;
  int64_t shortest = chain->rows();
  double written_bytes = 0;
  for (const Node* node : nodes) {
    const TensorType& type = node->output()->type;
    shortest = std::min(shortest, type.sizes[*TileAxisOf(*node)]);
    largest = std::max(largest, type.ByteSize());
    if (node->kernel->view == nullptr) written_bytes += static_cast<double>(type.ByteSize());
  }
  const int64_t rounds = std::clamp<int64_t>(largest / kTileBytes, 1, kMaxRounds);
  const int64_t short_rows = RoundUp(DivideRoundingUp(shortest, rounds), kRowMultiple);
  if (short_rows >= shortest) return {};
  const int64_t tile_rows = SaturatingMultiply(short_rows, chain->rows()) / shortest;
  const TiledChain::Estimate estimate = chain->EstimateFor(tile_rows);
  const bool pays =
      estimate.peak_bytes < kGain * untiled_bytes && estimate.copied_bytes + estimate.reread_bytes < written_bytes;
  return pays ? chain->Apply(graph, tile_rows) : Error();
}

}  // namespace

Error TileLargeTensors(Graph& graph, Method& method) {
  if (!graph.MayHave({&kConv})) return {};
  const std::vector<Node*> nodes = NodesOf(*method.body);
  std::vector<bool> is_candidate;
  is_candidate.reserve(nodes.size());
  for (const Node* node : nodes) is_candidate.push_back(TileAxisOf(*node).has_value());
  if (std::count(is_candidate.begin(), is_candidate.end(), true) < 2) return {};

  const std::vector<LiveBytes> live = LiveBytesAt(nodes);
  const auto peak_of = [&](size_t first, size_t end) {
    double peak = 0;
    for (size_t i = first; i < end; ++i) peak = std::max(peak, live[i].during);
    return peak;
  };
  double floor = 0;  // What the arena takes in any case, so that a chain gains nothing below it.
  for (size_t i = 0; i < nodes.size(); ++i) floor = std::max(floor, is_candidate[i] ? 0 : live[i].during);
  for (size_t first = 0, end = 0; first < nodes.size(); first = end + 1) {
    for (end = first; is_candidate[end];) ++end;  // The yield is no candidate.
    const double peak = peak_of(first, end);
    if (kGain * peak > floor) PREHEAT_TRY(TileIfItPays(graph, {&nodes[first], end - first}, peak - live[first].before));
  }
  return RemoveDeadCode(graph, method);
}

}  // namespace preheat
