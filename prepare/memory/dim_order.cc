#include "prepare/memory/dim_order.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "kernels/portable/copy.h"
#include "kernels/portable/views.h"
#include "prepare/graph/infer.h"

namespace preheat {
namespace {

void MoveInnermost(TensorType& type, int axis) {
  uint8_t* end = type.dim_order + type.rank;
  uint8_t* place = std::find(type.dim_order, end, axis);
  if (place != end) std::rotate(place, place + 1, end);
}

int InnermostAxis(const TensorType& type) {
  for (int i = type.rank; i-- > 0;) {
    if (type.sizes[type.dim_order[i]] != 1) return type.dim_order[i];
  }
  return kAnyAxis;
}

// Returns the operand whose dim order the result should follow: the one that is updated in place, or else the first of
// the largest ones.
const Tensor* LeadingOperand(const Kernel& kernel, Span<const Tensor> inputs, int rank) {
  if (!kernel.elementwise && (kernel.overwritable_inputs & 1) != 0)
    return inputs[0].rank == rank ? inputs.data() : nullptr;
  const Tensor* leader = nullptr;
  int64_t max_elements = 0;
  for (const Tensor& input : inputs) {
    int64_t distinct = 1;
    for (int axis = 0; axis < input.rank; ++axis) distinct *= input.strides[axis] == 0 ? 1 : input.sizes[axis];
    if (kernel.keeps_dim_order && input.present() && distinct > max_elements) {
      leader = input.rank == rank && distinct == input.ElementCount() ? &input : nullptr;
      max_elements = distinct;
    }
  }
  return leader;
}

const Node* OnlyReader(const Value& value) {
  const Node* reader = nullptr;
  for (const Node* user : value.users) {
    if (user->kernel->reads_only_shapes) continue;
    if (reader != nullptr) return nullptr;
    reader = user;
  }
  return reader;
}

// Returns the dim order in which the only reader of `start`, after any permutes, would need no copy.
std::optional<TensorType> OrderPreferredByReader(const OutputPorts& ports, const Value& start) {
  TensorType preferred = start.type;
  uint8_t axis_of_start[kMaxRank];
  std::iota(axis_of_start, axis_of_start + kMaxRank, 0);
  const Value* value = &start;
  const Node* reader = OnlyReader(start);
  for (; reader != nullptr && reader->Is(kPermute); reader = OnlyReader(*value)) {
    const IntList axes = reader->attributes<PermuteAttributes>().axes;
    for (int i = 0; i < preferred.rank; ++i) preferred.dim_order[i] = axis_of_start[axes.items[i]];
    std::copy_n(preferred.dim_order, preferred.rank, axis_of_start);
    value = reader->output();
  }
  if (reader == nullptr || !(reader->Is(kReshape) || reader->Is(kYield))) return std::nullopt;
  const Port* port = ports.Get(value);
  for (int i = 0; i < preferred.rank; ++i)
    preferred.dim_order[i] = axis_of_start[port != nullptr ? port->type.dim_order[i] : i];
  return preferred;
}

}  // namespace

OutputPorts OutputPortsOf(const Method& method) {
  OutputPorts ports;
  size_t result = 0;
  for (const Port& port : method.outputs) {
    if (port.literal) continue;
    const Port*& first = ports[method.body->results()[result++]];
    if (first == nullptr) first = &port;
  }
  return ports;
}

TensorType WithInnerAxis(const TensorType& type, int axis) {
  TensorType ordered = type;
  std::iota(ordered.dim_order, ordered.dim_order + kMaxRank, 0);
  MoveInnermost(ordered, axis);
  return ordered;
}

TensorType ChooseDimOrder(const OutputPorts& ports, const Node& node, size_t output, Span<const Tensor> inputs,
                          int unit_axis) {
  const Value& result = *node.output(output);
  TensorType type = WithInnerAxis(result.type, kAnyAxis);
  if (const Tensor* leader = inputs.empty() ? nullptr : LeadingOperand(*node.kernel, inputs, type.rank)) {
    TensorType followed = TensorType::Of(*leader);
    followed.SetDimOrderFromStrides(leader->strides);
    if (!leader->IsRowMajor()) std::copy_n(followed.dim_order, type.rank, type.dim_order);
  }
  MoveInnermost(type, unit_axis);

  const std::optional<TensorType> preferred = OrderPreferredByReader(ports, result);
  const bool transposes = RunsAs(node, kCopy);
  return preferred && (transposes || InnermostAxis(*preferred) == InnermostAxis(type)) ? *preferred : type;
}

}  // namespace preheat
