#pragma once

#include <vector>

#include "prepare/memory/schedule.h"

namespace preheat {

// Appends steps to a schedule, and keeps the lifetimes of the buffers that they touch. Placements are indices.
class StepList {
 public:
  explicit StepList(const ScheduleOptions& options) : options_(options) {}

  Placement& operator[](int placement) { return schedule_.placements[placement]; }
  Buffer& BufferOf(int placement) { return schedule_.buffers[(*this)[placement].buffer]; }
  Step& step(int index) { return schedule_.steps[index]; }
  int next_step() const { return static_cast<int>(schedule_.steps.size()); }

  // A dense tensor in a new buffer.
  int AddTensor(const TensorType& type, Buffer::Home home = Buffer::Home::kArena, size_t index = 0);
  // New contents for a tensor's memory.
  int AddSuccessor(int placement);
  int AddView(const Placement& view);

  // Gives a kernel its scratch too. Returns the step's index.
  int Append(Step step);
  // Gives `to`.
  int Copy(int from, int to, std::string_view origin, bool is_move = false);

  // What a loop's body reads from outside stays alive to the loop's end, for the next iteration. Carries do not, since
  // each iteration gives them anew.
  void EnterLoop(const std::vector<int>& carries);
  // After the loop's last step. `results` go on living outside.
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
  std::vector<size_t> loop_depths_;             // Of each buffer's definition.
  std::vector<std::vector<int>> read_in_loop_;  // For each open loop, the placements from just outside it.
};

}  // namespace preheat
