#pragma once

#include "prepare/graph/graph.h"
#include "prepare/graph/value_map.h"

namespace preheat {

// Maps each of a method's results to the first output that returns it.
using OutputPorts = ValueMap<const Port*>;
OutputPorts OutputPortsOf(const Method& method);

// Returns `type` in row-major order, except that `axis` is innermost unless it is kAnyAxis.
TensorType WithInnerAxis(const TensorType& type, int axis);

// Chooses the dim order of a node's result, given the strides of its operands and the axis that its kernel needs
// innermost. A result follows its operands, so that channels-last flows through a network. Its outer axes are arranged
// for its reader, so that a later reshape, or the method's output, needs no copy.
TensorType ChooseDimOrder(const OutputPorts& ports, const Node& node, size_t output, Span<const Tensor> inputs,
                          int unit_axis);

}  // namespace preheat
