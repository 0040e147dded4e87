#pragma once

#include <vector>

#include "prepare/memory/schedule.h"

namespace preheat {

// Appends steps to a schedule, and tracks the lifetimes of the buffers that they touch. Placements are passed by index.
class StepList {
 public:
  explicit StepList(const ScheduleOptions& options) : options_(options) {}

  Placement& operator[](int placement) { return schedule_.placements[placement]; }
  Buffer& BufferOf(int placement) { return schedule_.buffers[(*this)[placement].buffer]; }
  Step& step(int index) { return schedule_.steps[index]; }
  int next_step() const { return static_cast<int>(schedule_.steps.size()); }

  // Makes room for this many tensors and steps, since growing would copy the long lists of a large method.
  void Reserve(size_t count);

  // Returns the layout for a placement. Without `strides`, it has those of a dense tensor of the type.
  const StridedType* LayoutOf(const TensorType& type, const int64_t* strides = nullptr);
  // Adds a dense tensor in a new buffer.
  int AddTensor(const TensorType& type, Buffer::Home home = Buffer::Home::kArena, size_t index = 0);
  // Adds a tensor in a new buffer that must reuse the memory of `placement`, as the new contents of a state do.
  int AddSuccessor(int placement);
  int AddView(const Placement& view);

  // Appends a step, adds a buffer for its kernel's scratch, and returns the step's index.
  int Append(Step step);
  // Appends a copy, and returns `to`.
  int Copy(int from, int to, std::string_view origin, bool is_move = false);

  // Begins a loop. What its body reads from outside stays alive to the loop's end, since the next iteration needs it.
  // The carries are exempt, because each iteration writes them again.
  void EnterLoop(const std::vector<int>& carries);
  // Ends a loop, after its last step has been appended. `results` stay alive outside the loop.
  void LeaveLoop(const std::vector<int>& results);

  void KeepAliveUntil(int placement, int step);
  Schedule Take() { return std::move(schedule_); }

  // The operands of a step, as its kernel's rules see them: at their bounds and without data.
  struct Operands {
    std::vector<Tensor> tensors;
    Call call;
  };
  Operands OperandsOf(const Step& step) const;

 private:
  int AddBuffer(const Buffer& buffer);
  void Read(int placement);

  const ScheduleOptions& options_;
  Schedule schedule_;
  std::vector<size_t> loop_depths_;  // For each buffer, the number of loops around its definition.
  // For each open loop, the placements that it reads from the scope just outside it.
  std::vector<std::vector<int>> read_in_loop_;
};

}  // namespace preheat
