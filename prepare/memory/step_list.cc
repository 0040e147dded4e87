#include "prepare/memory/step_list.h"

#include <algorithm>

#include "kernels/portable/copy.h"

namespace preheat {

void StepList::Reserve(size_t count) {
  schedule_.buffers.reserve(count);
  schedule_.placements.reserve(count);
  schedule_.steps.reserve(count);
}

const StridedType* StepList::LayoutOf(const TensorType& type, const int64_t* strides) {
  StridedType layout{type};
  if (strides != nullptr) {
    std::copy_n(strides, type.rank, layout.strides);
  } else {
    type.GetStrides(layout.strides);
  }
  return &*schedule_.layouts->insert(layout).first;
}

int StepList::AddBuffer(const Buffer& buffer) {
  schedule_.buffers.push_back(buffer);
  loop_depths_.push_back(buffer.home == Buffer::Home::kArena ? read_in_loop_.size() : 0);
  return static_cast<int>(schedule_.buffers.size() - 1);
}

int StepList::AddView(const Placement& view) {
  schedule_.placements.push_back(view);
  return static_cast<int>(schedule_.placements.size() - 1);
}

int StepList::AddTensor(const TensorType& type, Buffer::Home home, size_t index) {
  Buffer buffer;
  buffer.home = home;
  buffer.index = index;
  buffer.bytes = type.ByteSize();
  Placement placement;
  placement.layout = LayoutOf(type);
  placement.buffer = AddBuffer(buffer);
  placement.fills = placement.dense = true;
  placement.exact_strides = type.is_static();
  return AddView(placement);
}

int StepList::AddSuccessor(int placement) {
  const Placement old = (*this)[placement];
  const int successor = AddTensor(old.type(), BufferOf(placement).home, BufferOf(placement).index);
  BufferOf(successor).succeeds = old.buffer;
  (*this)[successor].continues = placement;
  return successor;
}

void StepList::KeepAliveUntil(int placement, int step) {
  BufferOf(placement).last = std::max(BufferOf(placement).last, step);
}

void StepList::Read(int placement) {
  if (placement == kNoIndex) return;
  KeepAliveUntil(placement, next_step());
  const size_t depth = loop_depths_[(*this)[placement].buffer];
  if (depth < read_in_loop_.size()) read_in_loop_[depth].push_back(placement);
}

StepList::Operands StepList::OperandsOf(const Step& step) const {
  Operands operands;
  for (const std::vector<int>* side : {&step.inputs, &step.outputs}) {
    for (const int placement : *side) {
      operands.tensors.push_back(placement == kNoIndex ? Tensor() : schedule_.placements[placement].tensor());
      operands.call.sizes_are_bounds |= placement != kNoIndex && !schedule_.placements[placement].type().is_static();
    }
  }
  operands.call.kernel = step.kernel;
  operands.call.inputs = {operands.tensors.data(), step.inputs.size()};
  operands.call.outputs = {operands.call.inputs.end(), step.outputs.size()};
  if (step.node != nullptr) operands.call.attribute_words = step.node->attribute_words;
  return operands;
}

int StepList::Append(Step step) {
  const int index = next_step();
  const bool is_call = step.kind == Step::Kind::kCall;
  const bool is_view = is_call && step.kernel->view != nullptr;
  // Reading only an operand's sizes does not keep it alive, since sizes lie in the executor's table.
  if (!is_view && !(is_call && step.kernel->reads_only_shapes)) {
    for (const int input : step.inputs) Read(input);
  }
  for (const int scalar : step.dynamic_scalars) Read(scalar);
  if (!is_view) {
    for (const int output : step.outputs) {
      Buffer& buffer = BufferOf(output);
      if (buffer.first < 0 || (*this)[output].fills) buffer.first = index;
      buffer.last = index;
    }
  }
  if (is_call && step.kernel->scratch != nullptr) {
    const Scratch need = ScratchOf(OperandsOf(step).call);
    Buffer scratch;
    scratch.bytes = SaturatingAdd(need.shared_bytes, need.worker_bytes);
    step.worker_bytes = need.worker_bytes;
    scratch.first = scratch.last = index;
    step.scratch = AddBuffer(scratch);
  }
  schedule_.steps.push_back(std::move(step));
  return index;
}

int StepList::Copy(int from, int to, std::string_view origin, bool is_move) {
  Step step;
  step.kernel = &kCopy;
  step.origin = origin;
  step.inputs = {from};
  step.outputs = {to};
  step.is_move = is_move;
  Operands operands = OperandsOf(step);
  for (const Kernel* fast : options_.fast_kernels) {
    if (fast->replaces != &kCopy || fast->unit_axis != nullptr) continue;
    operands.call.kernel = fast;
    Results results;
    if (step.kernel == &kCopy && InferResults(operands.call, results).ok()) step.kernel = fast;
  }
  Append(std::move(step));
  return to;
}

void StepList::EnterLoop(const std::vector<int>& carries) {
  read_in_loop_.emplace_back();
  for (const int carry : carries) loop_depths_[(*this)[carry].buffer] = read_in_loop_.size();
}

void StepList::LeaveLoop(const std::vector<int>& results) {
  for (const int placement : read_in_loop_.back()) KeepAliveUntil(placement, next_step() - 1);
  read_in_loop_.pop_back();
  for (const int result : results) {
    KeepAliveUntil(result, next_step() - 1);
    loop_depths_[(*this)[result].buffer] = read_in_loop_.size();
  }
}

}  // namespace preheat
