#include "support/weight_checks.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/elements.h"
#include "kernels/common/local_tensor.h"
#include "kernels/common/strided_walk.h"
#include "kernels/portable/indexing.h"
#include "runtime/verifier.h"
#include "support/fast_checksum.h"
#include "support/primitive.h"

namespace preheat {
namespace {

constexpr size_t kBlocksPerTask = 4;
// A smaller table is checked whole, which spares later calls the look at their indices.
constexpr uint64_t kMinBytesCheckedByRow = 16 * kWeightBlockBytes;

bool IsIn(const plan::Tensor& tensor, plan::Space space) { return tensor.space() == static_cast<uint32_t>(space); }

size_t FirstStateWrite(const MethodCode& code) {
  size_t first = 0;
  const auto is_state = [&](uint32_t tensor) { return IsIn(code.tensors[tensor], plan::Space::State); };
  for (; first < code.instructions.size(); ++first) {
    if (code.instructions[first].opcode() != plan::Opcode::Call) continue;
    const Operands operands(code, code.instructions[first]);
    if (std::any_of(operands.outputs.begin(), operands.outputs.end(), is_state)) break;
  }
  // The whole body of a loop around that instruction runs again after it.
  for (size_t index = code.instructions.size(); index-- > first;) {
    const plan::Instruction& instruction = code.instructions[index];
    if (instruction.opcode() == plan::Opcode::LoopEnd) first = std::min<size_t>(first, instruction.target());
  }
  return first;
}

}  // namespace

CheckedWeights::CheckedWeights(const Plan& plan) : blocks_(plan), has_passed_(blocks_.count()) {}

bool CheckedWeights::IsIntact(size_t block) const {
  const uint64_t stored = blocks_.checksum(block);
  return stored == 0 || stored == FastChecksum(blocks_.bytes(block));
}

CheckedWeights::BlockRange CheckedWeights::Unchecked(uint64_t offset, uint64_t bytes) const {
  if (bytes == 0) return {0, 0};
  const auto block_at = [&](uint64_t at) { return std::min<uint64_t>(at / blocks_.block_bytes(), blocks_.count()); };
  BlockRange range{static_cast<size_t>(block_at(offset)),
                   std::min(static_cast<size_t>(block_at(offset + bytes - 1)) + 1, blocks_.count())};
  while (range.first < range.end && has_passed_[range.first].load(std::memory_order_relaxed)) ++range.first;
  return range;
}

bool CheckedWeights::HasPassed(uint64_t offset, uint64_t bytes) const {
  const BlockRange range = Unchecked(offset, bytes);
  return range.first >= range.end;
}

Status CheckedWeights::Check(uint64_t offset, uint64_t bytes, ThreadPool* pool) {
  const BlockRange range = Unchecked(offset, bytes);
  if (range.first >= range.end) return Ok();
  Call tasks;
  tasks.pool = pool;
  tasks.workers = pool != nullptr && blocks_.checksum(range.first) != 0 ? pool->worker_count() : 1;
  const auto task_count = static_cast<int64_t>((range.end - range.first + kBlocksPerTask - 1) / kBlocksPerTask);
  tasks.ParallelFor(task_count, [&](int64_t task, std::byte* /*scratch*/) {
    const size_t first = range.first + static_cast<size_t>(task) * kBlocksPerTask;
    for (size_t block = first; block < std::min(first + kBlocksPerTask, range.end); ++block) {
      std::atomic<bool>& has_passed = has_passed_[block];
      if (!has_passed.load(std::memory_order_relaxed) && IsIntact(block))
        has_passed.store(true, std::memory_order_relaxed);
    }
  });
  return HasPassed(offset, bytes) ? Ok() : Damaged(kDamagedWeightsMessage);
}

bool CheckedWeights::AreStillIntact() const {
  for (size_t block = 0; block < blocks_.count(); ++block) {
    if (has_passed_[block] && !IsIntact(block)) return false;
  }
  return true;
}

CheckedMethod::CheckedMethod(const Plan& plan, const plan::Code& code, CheckedWeights& weights)
    : plan_(plan),
      code_(code),
      weights_(weights),
      first_state_write_(plan.tables().state_bytes() > 0 ? FirstStateWrite(code_) : code_.instructions.size()),
      passed_from_(code_.instructions.size()) {}

template <typename Visit>
bool CheckedMethod::AllWeightsOf(size_t instruction, size_t skipped_inputs, const Visit& visit) const {
  const plan::Instruction& stored = code_.instructions[instruction];
  const Operands operands(code_, stored);
  const auto passes = [&](uint32_t tensor) {
    return tensor >= code_.tensors.size() || !IsIn(code_.tensors[tensor], plan::Space::Weights) ||
           visit(code_.tensors[tensor]);
  };
  if (stored.opcode() == plan::Opcode::Call) {
    const Kernel& kernel = plan_.kernel(stored.kernel());
    if (kernel.view != nullptr) skipped_inputs = 1;  // A view's result is checked by the instruction that reads it.
    if (kernel.reads_only_shapes) skipped_inputs = operands.inputs.size();
  }
  for (size_t i = 1; i < operands.bindings.size(); i += 2) {
    if (!passes(operands.bindings[i])) return false;
  }
  return std::all_of(operands.inputs.begin() + skipped_inputs, operands.inputs.end(), passes);
}

bool CheckedMethod::CheckInputs(size_t instruction, size_t skipped_inputs, ThreadPool* pool) {
  return AllWeightsOf(instruction, skipped_inputs, [&](const plan::Tensor& tensor) {
    return weights_.Check(tensor.offset(), tensor.bytes(), pool).ok();
  });
}

// The kernel is known by its name, so that a build without it need not link it.
bool CheckedMethod::GathersRows(size_t instruction) const {
  const plan::Instruction& stored = code_.instructions[instruction];
  if (stored.opcode() != plan::Opcode::Call || stored.input_count() != 2 || stored.binding_count() != 0) return false;
  const Kernel& kernel = plan_.kernel(stored.kernel());
  if (std::strcmp(PrimitiveOf(kernel).name, "gather") != 0) return false;
  const Operands operands(code_, stored);
  if (operands.inputs[0] == kNoTensor || operands.inputs[1] == kNoTensor) return false;
  const plan::Tensor& table = code_.tensors[operands.inputs[0]];
  const auto indexing = ReadAttributes<Indexing>(code_.numbers.subspan(stored.words(), stored.word_count()));
  return indexing.axis == 0 && indexing.per_element == 0 && IsIn(table, plan::Space::Weights) &&
         table.locate() == plan::Locate::Static && table.rank() > 0 && table.bytes() >= kMinBytesCheckedByRow &&
         IsInteger(static_cast<DType>(code_.tensors[operands.inputs[1]].dtype()));
}

// An index that is out of range is left for the kernel to refuse.
bool CheckedMethod::CheckRows(const Tensor& table, const Tensor& indices) {
  const int64_t row_bytes = LocalTensor(table).Select(0, 0).ExtentBytes();
  bool is_intact = true;
  const StridedWalk walk({&indices});
  walk.ForEachElement(0, walk.element_count(), [&](const int64_t* at) {
    auto row = Load<int64_t>(indices, at[0]);
    if (row < 0) row += table.sizes[0];
    if (!is_intact || row < 0 || row >= table.sizes[0]) return;
    is_intact = weights_.Check(table.at(row * table.strides[0]) - plan_.weights().data(), row_bytes).ok();
  });
  return is_intact;
}

bool CheckedMethod::Check(const Executor& executor, size_t instruction, ThreadPool* pool) {
  const size_t passed_from = passed_from_.load(std::memory_order_relaxed);
  if (instruction >= passed_from) return true;
  if (instruction >= first_state_write_) {
    for (size_t later = first_state_write_; later < passed_from; ++later) {
      if (!CheckInputs(later, 0, pool)) return false;
    }
    passed_from_.store(first_state_write_, std::memory_order_relaxed);
    return true;
  }
  if (!GathersRows(instruction)) return CheckInputs(instruction, 0, pool);
  const Operands operands(code_, code_.instructions[instruction]);
  return CheckInputs(instruction, 1, pool) &&
         CheckRows(executor.Locate(operands.inputs[0]), executor.Locate(operands.inputs[1]));
}

void CheckedMethod::SkipWhatHasPassed() {
  const auto has_passed = [&](const plan::Tensor& tensor) {
    return weights_.HasPassed(tensor.offset(), tensor.bytes());
  };
  const size_t known = passed_from_.load(std::memory_order_relaxed);
  size_t from = known;
  while (from > 0 && AllWeightsOf(from - 1, 0, has_passed)) --from;
  if (from != known) passed_from_.store(from, std::memory_order_relaxed);
}

Status CheckedMethod::Call::BeforeInstruction(const Executor& executor, size_t instruction) {
  found_damage_ = !method_.Check(executor, instruction, pool_);
  return found_damage_ ? Damaged(kDamagedWeightsMessage) : Ok();
}

}  // namespace preheat
