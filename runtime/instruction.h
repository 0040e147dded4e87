// Reads an instruction of a Plan, for the verifier and the executor alike.
#pragma once

#include "runtime/plan.h"

namespace preheat {

// Counts the words that a dynamic tensor has in the arena's table: an offset, its sizes and its strides.
constexpr uint32_t DescriptorWords(int rank) { return 1 + 2 * static_cast<uint32_t>(rank); }
inline constexpr uint32_t kLoopWords = 2;

// A method's tables as plain arrays.
struct MethodCode {
  explicit MethodCode(const plan::Code& code)
      : instructions(ArrayOf(*code.instructions())),
        tensors(ArrayOf(*code.tensors())),
        inputs(ArrayOf(*code.inputs())),
        outputs(ArrayOf(*code.outputs())),
        operands(code.operands()->data(), code.operands()->size()),
        numbers(code.numbers()->data(), code.numbers()->size()),
        table_words(code.table_words()),
        arena_bytes(code.arena_bytes()) {}

  // Returns a tensor's listed sizes and strides, without data. The strides are meaningful only for a static tensor.
  Tensor Listed(const plan::Tensor& entry) const {
    const int64_t* sizes = numbers.data() + entry.numbers();
    return {nullptr, static_cast<DType>(entry.dtype()), entry.rank(), sizes, sizes + entry.rank()};
  }
  size_t space_count() const { return static_cast<size_t>(plan::Space::Ports) + inputs.size() + outputs.size(); }
  const plan::PortBuffer& port(size_t i) const { return i < inputs.size() ? inputs[i] : outputs[i - inputs.size()]; }

  Span<const plan::Instruction> instructions;
  Span<const plan::Tensor> tensors;
  Span<const plan::PortBuffer> inputs;
  Span<const plan::PortBuffer> outputs;
  Span<const uint32_t> operands;
  Span<const int64_t> numbers;
  uint32_t table_words;
  uint64_t arena_bytes;

 private:
  template <typename Struct>
  static Span<const Struct> ArrayOf(const flatbuffers::Vector<const Struct*>& vector) {
    return {reinterpret_cast<const Struct*>(vector.Data()), vector.size()};
  }
};

// An instruction's part of the operand list.
struct Operands {
  Operands(const MethodCode& code, const plan::Instruction& instruction)
      : inputs(code.operands.subspan(instruction.operands(), instruction.input_count())),
        outputs(inputs.end(), instruction.output_count()),
        bindings(outputs.end(), size_t{2} * instruction.binding_count()) {}

  Span<const uint32_t> inputs;
  Span<const uint32_t> outputs;
  Span<const uint32_t> bindings;  // Pairs of an attribute word's position and a tensor.
};

// An instruction's Call with the sizes that the Plan lists, and without data. Its operands and attribute words must be
// in range. Call::sizes_are_bounds is set if the executor reruns the shape rule, and the strides then mean nothing.
class ListedCall {
 public:
  ListedCall(const Kernel& kernel, const MethodCode& code, const plan::Instruction& instruction);
  ListedCall(const ListedCall&) = delete;
  ListedCall& operator=(const ListedCall&) = delete;

  const Call& call() const { return call_; }

 private:
  Tensor tensors_[kMaxInputs + kMaxOutputs];
  Call call_;
};

// Checks that a result is what the Plan has room for: the listed dtype and rank and, if static, the listed sizes.
Status CheckResult(const MethodCode& code, const plan::Tensor& entry, const TensorType& result);

// Checks that a result which starts where an operand does puts each element on the operand's own. Otherwise a kernel
// could read what it has written, in place of a number that it has checked.
Status CheckInPlace(const Tensor& input, const Tensor& output);

// Sets `need` to the kernel's scratch, and checks that the instruction has room for it with one worker.
Status CheckScratch(const Call& call, const plan::Instruction& instruction, Scratch& need);

}  // namespace preheat
