#include "runtime/instruction.h"

namespace preheat {

ListedCall::ListedCall(const Kernel& kernel, const MethodCode& code, const plan::Instruction& instruction) {
  const Operands operands(code, instruction);
  call_.kernel = &kernel;
  call_.inputs = {tensors_, operands.inputs.size()};
  call_.outputs = {call_.inputs.end(), operands.outputs.size()};
  call_.attribute_words = code.numbers.subspan(instruction.words(), instruction.word_count());
  call_.sizes_are_bounds = !operands.bindings.empty() || kernel.shape_from_data;
  for (size_t i = 0; i < operands.inputs.size() + operands.outputs.size(); ++i) {
    const uint32_t tensor = operands.inputs.data()[i];
    if (tensor == kNoTensor) continue;
    tensors_[i] = code.Listed(code.tensors[tensor]);
    if (code.tensors[tensor].locate() != plan::Locate::Static) call_.sizes_are_bounds = true;
  }
}

Status CheckResult(const MethodCode& code, const plan::Tensor& entry, const TensorType& result) {
  const Tensor listed = code.Listed(entry);
  if (result.dtype != listed.dtype || result.rank != listed.rank) {
    return Failure(Code::kInvalidModel, "a result has another dtype or rank than was planned");
  }
  const bool is_static = entry.locate() == plan::Locate::Static;
  const bool overflows =
      entry.locate() == plan::Locate::Bounded && static_cast<uint64_t>(result.ByteSize()) > entry.bytes();
  for (int axis = 0; axis < result.rank; ++axis) {
    if (is_static && result.sizes[axis] != listed.sizes[axis]) {
      return Invalid("axis {} of the result comes to {}, but the model fixes it at {}", axis, result.sizes[axis],
                     listed.sizes[axis]);
    }
    if (overflows && result.sizes[axis] > listed.sizes[axis]) {
      return Invalid("axis {} of the result comes to {}, beyond its bound of {}", axis, result.sizes[axis],
                     listed.sizes[axis]);
    }
  }
  return Ok();
}

Status CheckInPlace(const Tensor& input, const Tensor& output) {
  if (input.ElementCount() == 0 || output.ElementCount() == 0) return Ok();
  if (input.ElementCount() != output.ElementCount()) {
    return Invalid("an operand of {} elements was to fit {}", input.ElementCount(), output.ElementCount());
  }
  bool alike = input.rank == output.rank && ElementBytes(input.dtype) == ElementBytes(output.dtype);
  for (int axis = 0; alike && axis < input.rank; ++axis) {
    alike = input.sizes[axis] == output.sizes[axis] &&
            (input.sizes[axis] == 1 || input.strides[axis] == output.strides[axis]);
  }
  return alike ? Ok() : Failure(Code::kInvalidModel, "it would overwrite an operand of another layout");
}

Status CheckScratch(const Call& call, const plan::Instruction& instruction, Scratch& need) {
  need = ScratchOf(call);
  const auto bytes = static_cast<uint64_t>(need.shared_bytes + need.worker_bytes);
  if (bytes <= instruction.scratch_bytes()) return Ok();
  return Invalid("needs {} bytes of scratch, but {} were planned", bytes, instruction.scratch_bytes());
}

}  // namespace preheat
