#include "prepare/import/xnnpack/delegate.h"

#include <algorithm>

#include "prepare/import/xnnpack/nodes.h"

namespace preheat {

Expected<std::vector<size_t>> XnnpackOutputs(Bytes payload, size_t argument_count) {
  PREHEAT_ASSIGN(const XnnpackPayload opened, XnnpackPayload::Open(payload));
  PREHEAT_ASSIGN(const std::vector<XnnpackValue> values, ListValues(opened, argument_count));
  std::vector<size_t> outputs;
  for (const XnnpackValue& value : values) {
    if (value.is_output()) outputs.push_back(value.tensor->argument());
  }
  std::sort(outputs.begin(), outputs.end());
  const auto repeated = std::adjacent_find(outputs.begin(), outputs.end());
  if (repeated != outputs.end()) return BadModel("two XNNPACK values are both written to argument {}", *repeated);
  return outputs;
}

void LowerXnnpack(Builder& b, const DelegateCall& call) {
  const Expected<XnnpackPayload> payload = XnnpackPayload::Open(call.payload);
  if (!payload.ok()) return static_cast<void>(b.Fail(payload.error()));
  XnnpackValues values(b, *payload, call);
  const auto* nodes = payload->graph().nodes();
  for (size_t i = 0; i < flatbuffers::VectorLength(nodes) && b.ok(); ++i) {
    const xnn::Node& node = *nodes->Get(i);
    const std::string origin = Format("xnnpack::{}", xnn::EnumNameOperation(node.operation_type()));
    b.SetOrigin(origin);
    LowerXnnpackNode(b, values, node);
    if (!b.ok()) b.Fail(b.TakeError().In(Format("node {} ({})", i, origin)));
  }
  values.WriteOutputs();
  values.CorrectSoftmaxAxes();
}

}  // namespace preheat
