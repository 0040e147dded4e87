#include "runtime/executor.h"

#include <algorithm>
#include <new>

#include "runtime/arena_size.h"
#include "runtime/parts.h"

namespace preheat {
namespace {

int64_t ToWord(const void* address) { return static_cast<int64_t>(reinterpret_cast<uintptr_t>(address)); }

std::byte* ToAddress(int64_t word) {
  return reinterpret_cast<std::byte*>(static_cast<uintptr_t>(word));  // NOLINT(performance-no-int-to-ptr)
}

bool IsStatic(const plan::Tensor& entry) {
  return !IsKept(Part::kDynamicShapes) || entry.locate() == plan::Locate::Static;
}

// The operands of one call. They are left unset until used, since clearing them would take longer than a small kernel's
// call.
union OperandStorage {
  OperandStorage() {}  // NOLINT(modernize-use-equals-default)
  Tensor tensors[IsKept(Part::kManyOperands) ? kMaxInputs + kMaxOutputs : kFewOperands];
};

// Keeps the pool's workers awake for one call.
class CallInProgress {
 public:
  explicit CallInProgress(ThreadPool* pool) : pool_(pool) {
    if (pool_ != nullptr) pool_->SetCallInProgress(true);
  }
  CallInProgress(const CallInProgress&) = delete;
  CallInProgress& operator=(const CallInProgress&) = delete;
  ~CallInProgress() {
    if (pool_ != nullptr) pool_->SetCallInProgress(false);
  }

 private:
  ThreadPool* pool_;
};

}  // namespace

Status Executor::Begin(Span<std::byte> arena, std::byte* state) {
  // The firmware API has made these checks when it was given the blocks.
  if (kIsHosted && arena.size() < code_.arena_bytes) {
    return Failure(Code::kOutOfMemory, "the arena has {} bytes, but needs {}", arena.size(), code_.arena_bytes);
  }
  if (kIsHosted && (ToWord(arena.data()) | ToWord(state)) % kAlignment != 0) {
    return Invalid("the arena and the state must be aligned to {} bytes", kAlignment);
  }
  table_ = reinterpret_cast<int64_t*>(arena.data());
  arena_bytes_ = arena.size();
  std::fill_n(table_, code_.table_words, 0);
  table_[static_cast<size_t>(plan::Space::Weights)] = ToWord(plan_->weights().data());
  table_[static_cast<size_t>(plan::Space::Arena)] = ToWord(arena.data());
  table_[static_cast<size_t>(plan::Space::State)] = ToWord(state);
  for (size_t port = 0; port < code_.inputs.size() + code_.outputs.size(); ++port) {
    BindPort(port, arena.data() + code_.port(port).arena_offset());
  }
  return Ok();
}

void Executor::BindPort(size_t port, void* data) {
  table_[static_cast<size_t>(plan::Space::Ports) + port] = ToWord(data);
}

std::byte* Executor::AddressOf(const plan::Tensor& entry) const {
  return ToAddress(table_[entry.space()]) + entry.offset();
}

// A descriptor's first word counts from the listed offset, so that a descriptor of zeros is an empty tensor in the
// right place.
Tensor Executor::Locate(uint32_t tensor) const {
  const plan::Tensor& entry = code_.tensors[tensor];
  Tensor located = code_.Listed(entry);
  located.data = AddressOf(entry);
  if (!IsStatic(entry)) {
    const int64_t* descriptor = table_ + entry.descriptor();
    located.data = located.as<std::byte>() + descriptor[0];
    located.sizes = descriptor + 1;
    located.strides = located.sizes + located.rank;
  }
  return located;
}

void Executor::Describe(const plan::Tensor& entry, Span<const int64_t> sizes) {
  if (IsStatic(entry)) return;
  int64_t* described = table_ + entry.descriptor() + 1;
  std::copy(sizes.begin(), sizes.end(), described);
  if (entry.locate() == plan::Locate::View) return;
  uint8_t dim_order[kMaxRank];
  std::copy_n(code_.Listed(entry).strides, entry.rank(), dim_order);
  DenseStrides(sizes, dim_order, described + entry.rank());
}

Tensor Executor::ShapeInput(size_t input, Span<const int64_t> sizes) {
  const uint32_t tensor = code_.inputs[input].tensor();
  Describe(code_.tensors[tensor], sizes);
  return Locate(tensor);
}

// Runs a dynamic instruction's shape rule, checks its results as the verifier does for a static one, and records their
// sizes.
Status Executor::Reshape(const Call& call, const Operands& operands) {
  Results results;
  PREHEAT_TRY(InferResults(call, results));
  if (results.size() != operands.outputs.size())
    return Failure(Code::kInvalidModel, "it has {} results", results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const plan::Tensor& entry = code_.tensors[operands.outputs[i]];
    const bool is_also_input =
        std::find(operands.inputs.begin(), operands.inputs.end(), operands.outputs[i]) != operands.inputs.end();
    if (is_also_input && !IsStatic(entry)) return Failure(Code::kInvalidModel, "it would resize its own operand");
    PREHEAT_TRY(CheckResult(code_, entry, results[i]));
    Describe(entry, results[i].shape());
  }
  // With dynamic sizes, an operand that shares the result's memory may turn out to be broadcast.
  for (const Tensor& input : call.inputs) {
    if (call.kernel->elementwise && input.data == call.output().data) PREHEAT_TRY(CheckInPlace(input, call.output()));
  }
  if (call.kernel->view == nullptr) return CheckUnitAxes(call);

  ViewLayout layout;
  if (!call.kernel->view(call, layout)) return Failure(Code::kInvalidModel, "its operand's strides allow no such view");
  const plan::Tensor& entry = code_.tensors[operands.outputs[0]];
  int64_t* descriptor = table_ + entry.descriptor();
  descriptor[0] = call.input(0).as<std::byte>() + layout.offset_bytes - AddressOf(entry);
  std::copy_n(layout.strides, entry.rank(), descriptor + 1 + entry.rank());
  return Ok();
}

// Gives the call as many of the pool's workers as have scratch, first in the instruction's own `room` and then at the
// end of the arena.
void Executor::ShareScratch(Call& call, int64_t room) const {
  const int64_t each = call.worker_scratch_stride;
  call.workers = call.pool->worker_count();
  if (each * call.workers <= room) return;
  const int64_t spare_offset = SpareScratchOffset(code_.arena_bytes);
  const int64_t spare = std::max<int64_t>(static_cast<int64_t>(arena_bytes_) - kOverreadBytes - spare_offset, 0);
  call.spare_scratch = reinterpret_cast<std::byte*>(table_) + spare_offset;
  call.planned_workers = static_cast<int>(room / each);
  call.workers = static_cast<int>(std::min<int64_t>(call.workers, call.planned_workers + spare / each));
}

Status Executor::RunCall(size_t index, Environment& environment) {
  const plan::Instruction& instruction = code_.instructions[index];
  const Operands operands(code_, instruction);
  Call call;
  call.kernel = &plan_->kernel(instruction.kernel());
  call.attribute_words = code_.numbers.subspan(instruction.words(), instruction.word_count());

  bool dynamic = call.kernel->shape_from_data || !operands.bindings.empty();
  OperandStorage storage;
  Tensor* tensors = storage.tensors;
  for (size_t i = 0; i < operands.inputs.size() + operands.outputs.size(); ++i) {
    const uint32_t tensor = operands.inputs.data()[i];
    new (tensors + i) Tensor(tensor == kNoTensor ? Tensor() : Locate(tensor));
    dynamic = dynamic || (tensor != kNoTensor && !IsStatic(code_.tensors[tensor]));
  }
  call.inputs = {tensors, operands.inputs.size()};
  call.outputs = {call.inputs.end(), operands.outputs.size()};

  int64_t words[kMaxAttributeWords];
  if (IsKept(Part::kDynamicShapes) && !operands.bindings.empty()) {
    std::copy(call.attribute_words.begin(), call.attribute_words.end(), words);
    for (size_t i = 0; i < operands.bindings.size(); i += 2) {
      words[operands.bindings[i]] = *Locate(operands.bindings[i + 1]).as<int64_t>();
    }
    call.attribute_words = {words, call.attribute_words.size()};
  }
  if (IsKept(Part::kDynamicShapes) && dynamic) PREHEAT_TRY(Reshape(call, operands));
  if (call.kernel->view != nullptr) return Ok();

  Scratch need;
  if (IsKept(Part::kDynamicShapes)) {
    PREHEAT_TRY(CheckScratch(call, instruction, need));
  } else if (call.kernel->scratch != nullptr) {
    need = ScratchOf(call);
  }
  AssignScratch(call, need, reinterpret_cast<std::byte*>(table_) + instruction.scratch_offset());
  call.pool = environment.pool;
  call.random_state = &environment.random_state;
  if (kIsHosted && call.pool != nullptr)
    ShareScratch(call, static_cast<int64_t>(instruction.scratch_bytes()) - need.shared_bytes);

  for (size_t i = 0; IsKept(Part::kState) && environment.undo_log != nullptr && i < operands.outputs.size(); ++i) {
    if (code_.tensors[operands.outputs[i]].space() == static_cast<uint32_t>(plan::Space::State)) {
      environment.undo_log->BeforeWrite(index, call, i);
    }
  }
  if (!kIsHosted || environment.observer == nullptr) return RunKernel(call);
  environment.observer->BeforeKernel();
  PREHEAT_TRY(RunKernel(call));
  environment.observer->AfterKernel(index, call);
  return Ok();
}

// Runs a jump or loop instruction, and returns the index of the next one. A loop's counters lie in the table, where no
// kernel can reach them.
size_t Executor::Branch(size_t index) {
  const plan::Instruction& instruction = code_.instructions[index];
  if (instruction.opcode() == plan::Opcode::Jump) return instruction.target();
  if (instruction.opcode() == plan::Opcode::JumpIfFalse) {
    return *Locate(Operands(code_, instruction).inputs[0]).as<uint8_t>() != 0 ? index + 1 : instruction.target();
  }
  const bool begins = instruction.opcode() == plan::Opcode::LoopBegin;
  const size_t head = begins ? index : instruction.target();
  const Operands operands(code_, code_.instructions[head]);
  int64_t& next = table_[code_.instructions[head].words()];
  int64_t& count = table_[code_.instructions[head].words() + 1];
  if (begins) {
    next = 0;
    count = *Locate(operands.inputs[0]).as<int64_t>();
  }
  if (next >= count) return begins ? instruction.target() : index + 1;
  *Locate(operands.outputs[0]).as<int64_t>() = next++;
  return head + 1;
}

Status Executor::Run(Environment& environment) {
  const CallInProgress in_progress(kIsHosted ? environment.pool : nullptr);
  for (size_t index = 0; index < code_.instructions.size();) {
    if (kIsHosted && environment.cancelled != nullptr && environment.cancelled->load(std::memory_order_relaxed)) {
      return Failure(Code::kCancelled, "the call was cancelled");
    }
    if (kIsHosted && environment.weight_check != nullptr)
      PREHEAT_TRY(environment.weight_check->BeforeInstruction(*this, index));
    if (IsKept(Part::kControlFlow) && code_.instructions[index].opcode() != plan::Opcode::Call) {
      index = Branch(index);
      continue;
    }
    Status status = RunCall(index, environment);
    if (!status.ok()) {
      status.instruction = static_cast<int32_t>(index);
      return status;
    }
    ++index;
  }
  return Ok();
}

}  // namespace preheat
