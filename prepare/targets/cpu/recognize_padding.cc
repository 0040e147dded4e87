#include "prepare/targets/cpu/recognize_padding.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/portable/gather.h"
#include "kernels/portable/pad.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

// Whether padding an axis of this size reads these positions.
bool PadsAs(const std::vector<double>& indices, int64_t size, PadMode mode, int64_t before) {
  int64_t position = -before;
  return std::all_of(indices.begin(), indices.end(), [&](double index) {
    const int64_t at = position++;
    const int64_t source =
        mode == PadMode::kReflect ? size - 1 - std::abs(size - 1 - std::abs(at)) : std::clamp<int64_t>(at, 0, size - 1);
    return source >= 0 && index == static_cast<double>(source);
  });
}

Value* GatherAsPad(Rewriter& b, Node& node) {
  if (!node.Is(kGather) || node.inputs.size() != 2 || node.input(1)->type.rank != 1) return nullptr;
  Value* x = node.input(0);
  const int64_t axis = node.attributes<Indexing>().axis;
  const Size size = b.sizes.Of(x, axis);
  const int64_t count = node.input(1)->type.sizes[0];
  if (!size.known() || size.factor == 0 || count <= size.factor) return nullptr;
  const std::optional<std::vector<double>> indices = Elements(node.input(1));
  if (!indices || indices->front() < 0 || indices->front() >= static_cast<double>(size.factor)) return nullptr;

  const auto first = static_cast<int64_t>(indices->front());
  const int64_t zeros =
      std::find_if(indices->begin(), indices->end(), [](double i) { return i != 0; }) - indices->begin();
  const std::pair<PadMode, int64_t> candidates[] = {{PadMode::kReflect, first},
                                                    {PadMode::kReplicate, zeros - 1},
                                                    {PadMode::kReflect, -first},
                                                    {PadMode::kReplicate, -first}};
  for (const auto& [mode, before] : candidates) {
    if (!PadsAs(*indices, size.factor, mode, before)) continue;
    PadAttributes pad{mode, {x->type.rank, {}}, {x->type.rank, {}}};
    pad.before.items[axis] = before;
    pad.after.items[axis] = count - size.factor - before;
    return b.Add(kPad, {x}, pad);
  }
  return nullptr;
}

Value* MergePads(Rewriter& b, Node& node) {
  const Node* first = node.Is(kPad) ? ExclusiveProducer(node.input(0), kPad) : nullptr;
  if (first == nullptr || !node.dynamic_words.empty() || !first->dynamic_words.empty()) return nullptr;
  auto pad = node.attributes<PadAttributes>();
  const auto other = first->attributes<PadAttributes>();
  if (pad.mode != other.mode || pad.mode == PadMode::kConstant) return nullptr;
  for (int64_t axis = 0; axis < pad.before.count; ++axis) {
    if (other.before.items[axis] == 0 && other.after.items[axis] == 0) continue;
    if (pad.before.items[axis] != 0 || pad.after.items[axis] != 0) return nullptr;
    pad.before.items[axis] = other.before.items[axis];
    pad.after.items[axis] = other.after.items[axis];
  }
  return b.Add(kPad, {first->input(0)}, pad);
}

}  // namespace

Error RecognizePadding(Graph& graph, Method& method) {
  if (!graph.MayHave({&kGather, &kPad})) return {};
  return ApplyRules(graph, method, {GatherAsPad, MergePads});
}

}  // namespace preheat
