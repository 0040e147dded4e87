#include "prepare/graph/bounds.h"

#include <algorithm>

#include "prepare/graph/infer.h"

namespace preheat {
namespace {

// Applies one of the caller's bounds to `type`. `original` is the type that the file declares.
Error SetBound(TensorType& type, const TensorType& original, const AxisBound& bound) {
  if (bound.axis < -type.rank || bound.axis >= type.rank) return BadArgument("{} has no axis {}", original, bound.axis);
  const int64_t axis = bound.axis < 0 ? bound.axis + type.rank : bound.axis;
  if (original.is_static()) return BadArgument("{} is static, and so takes no bound", original);
  if (bound.size < 1) return BadArgument("the bound of axis {} must be positive, not {}", axis, bound.size);
  if (original.dynamism == Dynamism::kBounded && bound.size > original.sizes[axis]) {
    return BadArgument("the file bounds axis {} at {}, which cannot be raised to {}", axis, original.sizes[axis],
                       bound.size);
  }
  type.sizes[axis] = bound.size;
  type.dynamism = Dynamism::kBounded;
  return type.IsValid() ? Error() : BadArgument("a bound of {} makes it far too large", bound.size);
}

Error InferAgain(Graph& graph, const Region& region) {
  for (Node* node = region.first; node != nullptr; node = node->next) {
    // The carries' bounds must cover their initial values before the body is inferred.
    if (node->Is(kLoop)) PREHEAT_TRY(Infer(graph, *node));
    for (const Region* inner : node->regions) PREHEAT_TRY(InferAgain(graph, *inner));
    PREHEAT_TRY(Infer(graph, *node));
  }
  return {};
}

}  // namespace

Error ApplyBounds(Graph& graph, Method& method, const std::vector<AxisBound>& bounds) {
  const std::vector<Port> original = method.inputs;
  for (const AxisBound& bound : bounds) {
    if (bound.input >= method.inputs.size() || method.inputs[bound.input].kind != PortKind::kTensor) {
      return BadArgument("a bound names input {}, which is no tensor of this method", bound.input);
    }
    PREHEAT_TRY(SetBound(method.inputs[bound.input].type, original[bound.input].type, bound)
                    .In(Format("input {}", bound.input)));
  }
  if (!method.failure.ok()) return {};

  size_t next = 0;
  for (const Port& port : method.inputs) {
    if (port.literal) continue;
    Value& parameter = *method.body->parameters[next++];
    parameter.type = port.type;
    if (!method.symbols.empty()) parameter.axes = port.axes;
  }
  if (!bounds.empty()) PREHEAT_TRY(InferAgain(graph, *method.body));

  next = 0;
  for (size_t i = 0; i < method.outputs.size(); ++i) {
    TensorType& type = method.outputs[i].type;
    if (method.outputs[i].literal) continue;
    const TensorType& result = method.body->results()[next++]->type;
    if (result.dtype != type.dtype || result.rank != type.rank) {
      method.failure = BadModel("output {} is declared as {}, but comes to {}", i, type, result);
    } else if (!type.is_static()) {
      std::copy_n(result.sizes, result.rank, type.sizes);
      type.dynamism = type.rank == 0 ? Dynamism::kStatic : std::max(result.dynamism, Dynamism::kBounded);
    }
  }
  return {};
}

}  // namespace preheat
