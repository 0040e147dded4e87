#include "api/node_reporter.h"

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
  const preheat_node node{instruction, call.kernel->name, origin, nanoseconds, outputs, ids, call.outputs.size()};
  callback_.function(callback_.user, &node);
}

}  // namespace preheat
