#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "api/model.h"
#include "api/node_reporter.h"
#include "runtime/executor.h"

namespace preheat {

// What calls of a model change: an arena, a state and threads. See preheat.h for each function's contract.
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
  Expected<preheat_value> Output(size_t index) const;
  Error CopyOutput(size_t index, Span<std::byte> destination) const;
  Error BindOutput(size_t method, size_t index, Span<std::byte> buffer);
  void SetSeed(uint64_t seed) { environment_.random_state = seed; }
  void SetObserver(NodeCallback callback) { callback_ = callback; }

  Error ResetState();
  const Plan& plan() const { return plan_->plan(); }
  std::byte* state() const { return state_.data(); }

 private:
  // Whether a call of the method may write to any of these bytes.
  bool Overwrites(size_t method, Bytes bytes) const;
  Expected<std::vector<Memory>> SetAside(size_t method, Span<const preheat_value> inputs) const;
  static void PassInput(Executor& executor, size_t buffer, const preheat_value& value, const Memory* set_aside);

  std::shared_ptr<Model> model_;
  std::shared_ptr<const LoadedPlan> plan_;
  Memory state_;
  Memory own_arena_;
  Span<std::byte> arena_;  // The above, or the caller's.
  Environment environment_;
  NodeCallback callback_;
  std::vector<std::vector<Span<std::byte>>> bound_outputs_;  // For each method and output.
  std::optional<size_t> last_method_;                        // That of the last call, while its outputs last.
  // With sizes of their own, which stay readable when they are passed to the next call: by then the arena's table has
  // been cleared, and the Plan may have been replaced.
  std::vector<LocalTensor> outputs_;
};

}  // namespace preheat
