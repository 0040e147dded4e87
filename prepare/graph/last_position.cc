#include "prepare/graph/last_position.h"

#include "prepare/graph/ops.h"

namespace preheat {

Error KeepLastPositions(Graph& graph) {
  for (Method& method : graph.methods) {
    if (!method.failure.ok() || method.states.empty()) continue;
    Builder b(graph, *method.body);
    b.SetOrigin("output");
    size_t next = 0;
    for (Port& port : method.outputs) {
      if (port.literal) continue;
      const size_t index = next++;
      if (port.type.rank != 3 || port.type.is_static() || !IsFloat(port.type.dtype)) continue;
      Graph::SetInput(*method.body->yield, index, Slice(b, method.body->results()[index], 1, -1, INT64_MAX));
      port.type.sizes[1] = 1;
      if (!port.axes.empty()) port.axes[1] = {AxisRule::kUnknown};
    }
    PREHEAT_TRY(b.TakeError());
  }
  return {};
}

}  // namespace preheat
