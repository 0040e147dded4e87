#include "api/node_reporter.h"

#include <algorithm>

#include "api/signature.h"

namespace preheat {

void NodeReporter::AfterKernel(size_t instruction, const Call& call) {
  const uint64_t nanoseconds = platform_.MonotonicNanoseconds() - started_ns_;
  const Operands operands(code_, code_.instructions[instruction]);
  preheat_value outputs[kMaxOutputs];
  int32_t ids[kMaxOutputs];
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    outputs[i] = ToValue(call.output(i));
    ids[i] = code_.tensors[operands.outputs[i]].source();
  }
  const char* origin = plan_.tables().origins()->Get(code_.instructions[instruction].origin())->c_str();
  preheat_node node{instruction, call.kernel->name, origin, nanoseconds, outputs, ids, call.outputs.size(), 0, 0};
  if (call.kernel->macs_per_result != nullptr)
    node.multiply_adds = SaturatingMultiply(call.kernel->macs_per_result(call), call.output().ElementCount());
  for (const Span<const Tensor> side : {call.inputs, call.outputs}) {
    for (const Tensor& tensor : side) {
      if (tensor.present())
        node.bytes += std::min(tensor.ExtentBytes(), tensor.ElementCount() * ElementBytes(tensor.dtype));
    }
  }
  callback_.function(callback_.user, &node);
}

}  // namespace preheat
