// Checks each block of a Plan's weights against its checksum just before the block is first used. The kernel then finds
// the block in the CPU's cache, and blocks that are never used, such as most rows of an embedding, are never read.
#pragma once

#include <atomic>
#include <vector>

#include "runtime/checksums.h"
#include "runtime/executor.h"

namespace preheat {

// Remembers which blocks of one Plan have passed. Thread-safe.
class CheckedWeights {
 public:
  explicit CheckedWeights(const Plan& plan);

  // Checks the blocks under a range of the weights that have not passed yet. `pool` may be null.
  Status Check(uint64_t offset, uint64_t bytes, ThreadPool* pool = nullptr);
  bool HasPassed(uint64_t offset, uint64_t bytes) const;
  // Whether the blocks that have passed would still pass.
  bool AreStillIntact() const;

 private:
  struct BlockRange {
    size_t first;
    size_t end;
  };

  // Returns the blocks under a range, from the first that has not passed.
  BlockRange Unchecked(uint64_t offset, uint64_t bytes) const;
  bool IsIntact(size_t block) const;

  WeightBlocks blocks_;
  std::vector<std::atomic<bool>> has_passed_;
};

// Remembers which instructions of one method need no further check. Thread-safe.
class CheckedMethod {
 public:
  // `code` belongs to `plan`, which has been linked. All arguments are kept.
  CheckedMethod(const Plan& plan, const plan::Code& code, CheckedWeights& weights);

  // The checks of one call. They fail only before the call's first write to the state, so that it can be made again.
  class Call final : public WeightCheck {
   public:
    Call(CheckedMethod& method, ThreadPool* pool) : method_(method), pool_(pool) {}
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { method_.SkipWhatHasPassed(); }

    // Returns the value for Environment::weight_check, which is null once the whole method has passed.
    WeightCheck* IfNeeded() { return method_.passed_from_.load(std::memory_order_relaxed) > 0 ? this : nullptr; }
    bool found_damage() const { return found_damage_; }

    Status BeforeInstruction(const Executor& executor, size_t instruction) override;

   private:
    CheckedMethod& method_;
    ThreadPool* pool_;
    bool found_damage_ = false;
  };

 private:
  // Calls visit(tensor) for each tensor among the weights that an instruction reads, until one returns false. It leaves
  // out this many leading inputs.
  template <typename Visit>
  bool AllWeightsOf(size_t instruction, size_t skipped_inputs, const Visit& visit) const;
  bool CheckInputs(size_t instruction, size_t skipped_inputs, ThreadPool* pool);
  bool Check(const Executor& executor, size_t instruction, ThreadPool* pool);
  bool GathersRows(size_t instruction) const;
  bool CheckRows(const Tensor& table, const Tensor& indices);
  void SkipWhatHasPassed();

  const Plan& plan_;
  MethodCode code_;
  CheckedWeights& weights_;
  size_t first_state_write_;         // No instruction before this one can run after a write to the state.
  std::atomic<size_t> passed_from_;  // All weights of this instruction and the later ones have passed.
};

}  // namespace preheat
