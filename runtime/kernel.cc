#include "runtime/kernel.h"

namespace preheat {

Status InferResults(const Call& call, Results& results) {
  const Kernel& kernel = *call.kernel;
  if (call.inputs.size() > kernel.max_inputs) {
    return Invalid("takes at most {} operands, not {}", kernel.max_inputs, call.inputs.size());
  }
  for (size_t i = 0; i < kernel.required_inputs; ++i) {
    if (!call.input(i).present()) return Invalid("operand {} is missing", i);
  }
  if (call.attribute_words.size() > kernel.attribute_words) {
    return Failure(Code::kUnsupported, "has {} attribute words, but this version knows {}", call.attribute_words.size(),
                   kernel.attribute_words);
  }
  PREHEAT_TRY(kernel.infer(call, results));
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].IsValid()) return Invalid("result {} would have a negative or far too large size", i);
  }
  return Ok();
}

Status CheckUnitAxes(const Call& call) {
  if (call.kernel->unit_axis == nullptr) return Ok();
  const size_t input_count = call.inputs.size();
  for (size_t i = 0; i < input_count + call.outputs.size(); ++i) {
    const Tensor& operand = i < input_count ? call.inputs[i] : call.outputs[i - input_count];
    if (!operand.present()) continue;
    const int axis = call.kernel->unit_axis(call, i);
    if (axis != kAnyAxis && operand.sizes[axis] > 1 && operand.strides[axis] != 1 && operand.ElementCount() != 0) {
      return Failure(Code::kInvalidModel, "axis {} of operand {} must have stride 1, not {}", axis, i,
                     operand.strides[axis]);
    }
  }
  return Ok();
}

Scratch ScratchOf(const Call& call) {
  if (call.kernel->scratch == nullptr) return {};
  const Scratch need = call.kernel->scratch(call);
  const auto rounded = [](int64_t bytes) { return IsSize(bytes) ? RoundUp(bytes, kAlignment) : kTooLarge; };
  return {rounded(need.shared_bytes), rounded(need.worker_bytes)};
}

void AssignScratch(Call& call, const Scratch& need, std::byte* block) {
  call.shared_scratch = block;
  call.worker_scratch = block + need.shared_bytes;
  call.worker_scratch_stride = need.worker_bytes;
}

Status RunKernel(const Call& call) {
  for (const Tensor& output : call.outputs) {
    if (output.ElementCount() != 0) return call.kernel->run(call);
  }
  return Ok();
}

}  // namespace preheat
