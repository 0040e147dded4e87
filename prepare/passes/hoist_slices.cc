#include "prepare/passes/hoist_slices.h"

#include <algorithm>
#include <unordered_map>

#include "kernels/common/operands.h"
#include "kernels/portable/attention.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/views.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

constexpr size_t kMaxNodes = 256;
constexpr int64_t kWhole = -1;

// Gives the axis of an operand that broadcasts to the result, or kWhole if the operand is the same all along that axis.
std::optional<int64_t> BroadcastAxis(SizeFacts& sizes, const Node& node, size_t operand, int64_t axis) {
  Value* input = node.input(operand);
  if (input == nullptr) return kWhole;
  const int64_t own = axis + input->type.rank - node.output()->type.rank;
  if (own < 0 || sizes.Of(input, own).Is(1)) return kWhole;
  return sizes.Of(input, own) == sizes.Of(node.output(), axis) ? std::optional(own) : std::nullopt;
}

// Gives the axis of a reshape's operand that becomes this axis of its result unchanged.
std::optional<int64_t> AxisBeforeReshape(SizeFacts& sizes, const Node& node, int64_t axis) {
  const Sizes& from = sizes.Of(node.input(0));
  const Sizes& to = sizes.Of(node.output());
  const Size before = Product({to.data(), static_cast<size_t>(axis)});
  for (size_t own = 0; own < from.size(); ++own) {
    if (from[own] == to[axis] && Product({from.data(), own}) == before) return own;
  }
  return std::nullopt;
}

// Gives the axis along which an operand must be sliced so that the node gives a slice of its result along `axis`. It is
// kWhole if the operand stays as it is, and nothing if the node mixes the positions of that axis.
std::optional<int64_t> OperandAxis(SizeFacts& sizes, const Node& node, size_t operand, int64_t axis) {
  const int rank = node.output()->type.rank;
  if (node.Is(kReshape)) return AxisBeforeReshape(sizes, node, axis);
  if (!node.dynamic_words.empty()) return std::nullopt;
  if (node.Is(kPermute)) return AxesOf(node)[axis];
  if (node.Is(kMatMul) && axis < rank - 1) {
    const bool is_whole = operand == gemm_input::kBias || (operand == gemm_input::kWeight && axis == rank - 2);
    return is_whole ? kWhole : BroadcastAxis(sizes, node, operand, axis);
  }
  if (node.Is(kAttention) && axis == rank - 2) {
    const auto attention = node.attributes<AttentionAttributes>();
    if (attention.causal != 0 || attention.cached != 0) return std::nullopt;
    return operand == attention_input::kKeys || operand == attention_input::kValues
               ? kWhole
               : BroadcastAxis(sizes, node, operand, axis);
  }
  // An integer operation may refuse a row, and must then still see it.
  const bool is_by_row = node.Is(kNormalize) ? axis < node.attributes<NormalizeAttributes>().first_axis
                                             : node.kernel->elementwise && IsFloat(node.output()->type.dtype);
  return is_by_row ? BroadcastAxis(sizes, node, operand, axis) : std::nullopt;
}

// A node that is to compute only the slice.
struct Step {
  const Node* node;
  int64_t axis;
  Axes operand_axes;
};

// Lists the nodes that can compute just a slice of `last`, each before those whose results it reads.
std::vector<Step> StepsBefore(SizeFacts& sizes, const Node& reader, Value* last, int64_t axis) {
  struct Reads {
    int64_t axis;
    size_t count;
  };
  std::unordered_map<const Value*, Reads> reads;
  std::vector<Step> steps;
  const auto read = [&](Value* value, int64_t along) {
    Reads& so_far = reads.try_emplace(value, Reads{along, 0}).first->second;
    const Node* node = value->constant ? nullptr : value->producer;
    if (along != so_far.axis || ++so_far.count < value->users.size() || node == nullptr ||
        node->parent != reader.parent || node->outputs.size() != 1 || node->operand_count() == 0) {
      return;
    }
    Step step{node, along, {}};
    for (size_t i = 0; i < node->operand_count(); ++i) {
      const std::optional<int64_t> operand_axis = OperandAxis(sizes, *node, i, along);
      if (!operand_axis) return;
      step.operand_axes.push_back(*operand_axis);
    }
    steps.push_back(std::move(step));
  };
  read(last, axis);
  for (size_t done = 0; done < steps.size() && steps.size() < kMaxNodes; ++done) {
    const Step step = steps[done];
    for (size_t i = 0; i < step.operand_axes.size(); ++i) {
      if (step.operand_axes[i] != kWhole) read(step.node->input(i), step.operand_axes[i]);
    }
  }
  return steps;
}

Value* Hoist(Rewriter& b, Node& node) {
  if (!(node.Is(kSelect) || node.Is(kSlice)) || !node.dynamic_words.empty()) return nullptr;
  auto slice = node.attributes<SliceAttributes>();
  if (node.Is(kSelect)) {
    const auto [axis, index] = node.attributes<SelectAttributes>();
    slice = {axis, index, index == -1 || index == INT64_MAX ? INT64_MAX : index + 1, 1};
  }
  // A slice that keeps most rows would gain little, and cost a copy wherever it is reshaped.
  if (2 * node.output()->type.ElementCount() > node.input(0)->type.ElementCount()) return nullptr;
  const std::vector<Step> steps = StepsBefore(b.sizes, node, node.input(0), slice.axis);
  const auto multiplies = [](const Step& step) { return step.node->Is(kMatMul) || step.node->Is(kAttention); };
  if (std::none_of(steps.begin(), steps.end(), multiplies)) return nullptr;

  std::unordered_map<const Value*, Value*> sliced;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    Values operands;
    for (const int64_t axis : step->operand_axes) {
      Value* operand = step->node->input(operands.size());
      const auto known = sliced.find(operand);
      operands.push_back(axis == kWhole          ? operand
                         : known != sliced.end() ? known->second
                                                 : Slice(b, operand, axis, slice.start, slice.stop, slice.step));
    }
    if (!b.ok()) return nullptr;
    if (step->node->Is(kReshape)) {
      const Dynamic<ReshapeAttributes> reshape(*step->node);
      Dims dims = reshape.Get(reshape.sizes);
      dims[step->axis] = SizeOf(b, operands[0], step->operand_axes[0]);
      sliced[step->node->output()] = Reshape(b, operands[0], dims);
    } else {
      sliced[step->node->output()] = b.AddLike(*step->node, operands)[0];
    }
  }
  Value* result = sliced[node.input(0)];
  return node.Is(kSelect) ? Select(b, result, slice.axis, 0) : result;
}

}  // namespace

Error HoistSlices(Graph& graph, Method& method) {
  if (!graph.MayHave({&kSelect, &kSlice})) return {};
  return ApplyRules(graph, method, {}, {Hoist});
}

}  // namespace preheat
