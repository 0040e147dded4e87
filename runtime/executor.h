#pragma once

#include <atomic>

#include "runtime/instruction.h"
#include "runtime/undo_log.h"

namespace preheat {

class Executor;

// Is told of each kernel that runs.
class Observer {
 public:
  virtual void BeforeKernel() = 0;
  virtual void AfterKernel(size_t instruction, const Call& call) = 0;

 protected:
  ~Observer() = default;
};

// Is asked before each instruction whether the weights that it reads are intact.
class WeightCheck {
 public:
  virtual Status BeforeInstruction(const Executor& executor, size_t instruction) = 0;

 protected:
  ~WeightCheck() = default;
};

// What kernels may use beyond their operands.
struct Environment {
  ThreadPool* pool = nullptr;
  Observer* observer = nullptr;
  UndoLog* undo_log = nullptr;  // Is told of each write to the state.
  WeightCheck* weight_check = nullptr;
  uint64_t random_state = 0;
  const std::atomic<bool>* cancelled = nullptr;  // Is read before each instruction.
};

// One call of a method: Begin, set every input, Run, and read the outputs. All that changes lies in the arena, so an
// Executor is cheap to make and to copy. Inputs and outputs are numbered without the literals.
class Executor {
 public:
  // `code` is that of a method of `plan`, which has been linked.
  Executor(const Plan& plan, const plan::Code& code) : plan_(&plan), code_(code) {}

  const MethodCode& code() const { return code_; }

  // Both blocks are aligned to kAlignment. The state has the Plan's state_bytes. What the arena has beyond the method's
  // arena_bytes serves as scratch for further workers.
  Status Begin(Span<std::byte> arena, std::byte* state);

  // Gives an input these sizes, and tells where its elements go. The sizes are the listed ones, or within their bounds.
  Tensor ShapeInput(size_t input, Span<const int64_t> sizes);

  // Makes an input or output use the caller's buffer in place of the arena's. The buffer is aligned for the dtype,
  // holds the tensor and kOverreadBytes more, and overlaps nothing that the call writes. An output's must hold it at
  // its bounds.
  void BindInput(size_t input, const void* data) { BindPort(input, const_cast<void*>(data)); }
  void BindOutput(size_t output, void* data) { BindPort(code_.inputs.size() + output, data); }

  Status Run(Environment& environment);

  Tensor Output(size_t output) const { return Locate(code_.outputs[output].tensor()); }
  // Returns a tensor of the method with its present address and sizes.
  Tensor Locate(uint32_t tensor) const;

 private:
  void BindPort(size_t port, void* data);
  std::byte* AddressOf(const plan::Tensor& entry) const;
  void Describe(const plan::Tensor& entry, Span<const int64_t> sizes);
  void ShareScratch(Call& call, int64_t room) const;
  Status RunCall(size_t index, Environment& environment);
  Status Reshape(const Call& call, const Operands& operands);
  size_t Branch(size_t index);

  const Plan* plan_;
  MethodCode code_;
  int64_t* table_ = nullptr;  // The start of the arena.
  size_t arena_bytes_ = 0;
};

}  // namespace preheat
