#include "prepare/targets/cpu/separate_gathers.h"

#include "kernels/portable/gather.h"
#include "prepare/passes/match.h"
#include "prepare/passes/merge_common_subexpressions.h"

namespace preheat {
namespace {

Value* SeparateGather(Rewriter& b, Node& node) {
  constexpr int64_t kMaxShrinking = 4;  // The first gather also works on the rows that the second skips.
  if (!node.Is(kGather) || node.inputs.size() != 3 || node.input(1)->type.rank != 2 || node.input(2)->type.rank != 1) {
    return nullptr;
  }
  auto indexing = node.attributes<Indexing>();
  Value* x = node.input(0);
  Value* rows = node.input(1);
  if (!b.sizes.Of(rows, 1).Is(1) || x->type.sizes[indexing.axis] / kMaxShrinking >= rows->type.sizes[0]) return nullptr;
  ++indexing.axis;
  Value* columns = b.Add(kGather, {x, node.input(2)}, indexing);
  --indexing.axis;
  return b.Add(kGather, {columns, Select(b, rows, 1, 0)}, indexing);
}

// Returns the gather that computes `value`, if it reads each position of one axis at least once on average.
const Node* RepeatingGather(const Value* value) {
  const Node* gather = Producer(value, kGather);
  if (gather == nullptr || gather->inputs.size() != 2 || gather->input(1)->type.rank != 1) return nullptr;
  const auto indexing = gather->attributes<Indexing>();
  const bool repeats = gather->input(1)->type.sizes[0] >= gather->input(0)->type.sizes[indexing.axis];
  return indexing.per_element == 0 && repeats ? gather : nullptr;
}

Value* ComputeBeforeGather(Rewriter& b, Node& node) {
  if (!node.Is(kBinary) || !IsFloat(node.output()->type.dtype)) return nullptr;
  const Node* gather = RepeatingGather(node.input(0));
  if (gather == nullptr) gather = RepeatingGather(node.input(1));
  if (gather == nullptr || !SameShape(gather->output()->type.shape(), node.output()->type.shape())) return nullptr;
  const int64_t axis = gather->attributes<Indexing>().axis - node.output()->type.rank;
  Values operands;
  for (Value* operand : node.inputs) {
    const Node* other = RepeatingGather(operand);
    const bool is_alike = other != nullptr && IsExclusive(operand) && other->input(1) == gather->input(1) &&
                          other->attribute_words == gather->attribute_words &&
                          operand->type.rank == node.output()->type.rank &&
                          b.sizes.Of(other->input(0), axis) == b.sizes.Of(gather->input(0), axis);
    if (!is_alike && operand->type.rank >= -axis && !b.sizes.Of(operand, axis).Is(1)) return nullptr;
    operands.push_back(is_alike ? other->input(0) : operand);
  }
  return operands != node.inputs ? b.AddLike(*gather, {b.AddLike(node, operands)[0], gather->input(1)})[0] : nullptr;
}

}  // namespace

Error SeparateGathers(Graph& graph, Method& method) {
  if (!graph.MayHave({&kGather})) return {};
  const size_t value_count = graph.value_count();
  PREHEAT_TRY(ApplyRules(graph, method, {}, {SeparateGather}));
  if (graph.value_count() == value_count) return {};
  PREHEAT_TRY(MergeCommonSubexpressions(graph, method));
  return ApplyRules(graph, method, {}, {ComputeBeforeGather});
}

}  // namespace preheat
