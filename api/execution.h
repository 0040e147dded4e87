#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "api/app_thread_pool.h"
#include "api/model.h"
#include "api/node_reporter.h"
#include "runtime/executor.h"

namespace preheat {

// Holds all that a call of a model changes: an arena, a state and threads. preheat.h has each function's contract.
class Execution {
 public:
  static Expected<std::unique_ptr<Execution>> Create(std::shared_ptr<Model> model);

  explicit Execution(std::shared_ptr<Model> model);
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;
  ~Execution();

  const Model& model() const { return *model_; }

  Error SetArena(Span<std::byte> arena);
  Error MakeReady(size_t method);
  Error Run(size_t method, Span<const preheat_value> inputs);
  Error RunNamed(size_t method, Span<const preheat_named_value> inputs);
  void SetCancelled(bool cancelled) { cancelled_ = cancelled; }
  // The signature of the last call, or null if that call's outputs cannot be read.
  const Signature* last_signature() const { return last_ != nullptr ? last_->signature.get() : nullptr; }
  Expected<preheat_value> Output(size_t index) const;
  Expected<size_t> FindOutput(const char* name) const;
  Error CopyOutput(size_t index, Span<std::byte> destination) const;
  Error BindOutput(size_t method, size_t index, Span<std::byte> buffer);
  void SetSeed(uint64_t seed) { environment_.random_state = seed; }
  void SetObserver(NodeCallback callback) { callback_ = callback; }
  // Whether the last call left the range of f16. Only methods with a fallback are watched, or all after WatchF16Range.
  // Such a call of a method without a fallback may fail with kInvalidArgument.
  bool has_left_f16_range() const { return has_left_f16_range_; }
  void WatchF16Range() { watches_all_calls_ = true; }

  Error ResetState();
  Error SnapshotState(Span<std::byte> snapshot) const;
  Error CompactSnapshot(Span<std::byte> snapshot, size_t& bytes) const;
  Error RestoreState(Bytes snapshot);
  const Plan& plan() const { return plan_->plan(); }

 private:
  // The caller's buffer for an output.
  struct BoundOutput {
    size_t method;
    size_t index;
    Span<std::byte> written;  // The buffer without its padding.
  };

  Error StartThreads();
  // Finds or prepares the code for a call. It switches to the model's newest Plan, so that older ones can be unmapped.
  Expected<Model::Prepared> Resolve(size_t method, const Model::Inputs& inputs);
  // Grows the arena if the method needs more, which makes the last call's outputs unreadable.
  Error FitArena(const CallablePlan::Entry& entry);
  Error FitUndoLog(const CallablePlan::Entry& entry);
  Error CheckState() const;
  // Finds room for a fallback, which may need more than the arena has.
  Expected<Span<std::byte>> FallbackArena(const CallablePlan::Entry& fallback);
  // Runs the method, and then its fallback if need be, with inputs that have been checked. After `found_damage`, the
  // state is as it was.
  Error Call(const Model::Prepared& prepared, Span<const preheat_value> inputs, const std::vector<Memory>& set_aside,
             bool& found_damage);
  // Runs the code once. If the call is to be repeated by a fallback, this undoes it and succeeds.
  Error CallIn(Span<std::byte> arena, const Model::Prepared& prepared, Span<const preheat_value> inputs,
               const std::vector<Memory>& set_aside, bool& found_damage);
  Error BindOutputs(const CallablePlan::Entry& entry, Executor& executor) const;
  // Whether a call of the method may write to any of these bytes.
  bool Overwrites(size_t method, Bytes bytes) const;
  Expected<std::vector<Memory>> SetAside(size_t method, Span<const preheat_value> inputs) const;
  static void PassInput(Executor& executor, size_t buffer, const preheat_value& value, const Memory* set_aside);

  std::shared_ptr<Model> model_;
  std::shared_ptr<const CallablePlan> plan_;
  Memory state_;
  bool is_state_partly_updated_ = false;  // A failed call could not be undone.
  Memory undo_storage_;
  Memory own_arena_;
  bool is_own_arena_new_ = false;
  Span<std::byte> arena_;  // Either own_arena_ or the caller's block.
  Memory fallback_arena_;
  bool watches_all_calls_ = false;
  bool has_left_f16_range_ = false;
  std::optional<AppThreadPool> app_pool_;
  Environment environment_;  // Its pool is app_pool_, or else comes from the platform.
  NodeCallback callback_;
  std::atomic<bool> cancelled_{false};
  std::vector<BoundOutput> bound_outputs_;
  std::vector<preheat_value> ordered_inputs_;      // RunNamed keeps this, so that it allocates only once.
  const CallablePlan::Entry* last_ = nullptr;      // The last call's entry, while its outputs can be read.
  std::shared_ptr<const CallablePlan> last_plan_;  // Keeps the Plan of last_ alive.
  // The last call's outputs. They hold copies of their sizes, so that they can be passed to the next call, which clears
  // the arena's table and may replace the Plan.
  std::deque<LocalTensor> outputs_;
};

}  // namespace preheat
