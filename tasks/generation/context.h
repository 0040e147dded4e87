// Keeps a model's state in step with a sequence of tokens, and computes as few of them again as is safe.
//
// Going back is the hard part. A KV cache only needs an earlier position. Recurrent and convolutional layers cannot go
// back at all, and a sliding window can until it has wrapped around. No file says which it has, so the context tests
// it: it repeats the last call before the change, and compares the logits with those that the call first gave. If any
// bit differs, it goes back to a snapshot or to the start. From then on it takes snapshots, which a model with a plain
// KV cache therefore never pays for.
#pragma once

#include <atomic>
#include <deque>
#include <string>
#include <vector>

#include "tasks/generation/language_model.h"

namespace preheat::tasks {

class Context {
 public:
  // A call of the model, which ran the tokens from the previous call's end up to its own.
  struct Call {
    uint64_t end;
    uint64_t logits_hash;
  };

  enum class Outcome : uint8_t { kDone, kFull, kCancelled };

  explicit Context(LanguageModel& model) : model_(model) {}

  const Ids& tokens() const { return tokens_; }
  bool is_state_lost() const { return is_state_lost_; }
  const std::vector<Call>& calls() const { return calls_; }
  // Those of the latest call. The caller may change them.
  std::vector<float>& logits() { return logits_; }

  // Goes back until it holds only a start of `prompt`, and not all of that unless it has just computed the logits.
  void GoBackFor(const Ids& prompt);
  // Runs the rest of `sequence`, which starts with the tokens that it holds.
  Outcome Extend(const Ids& sequence, bool is_prompt, const std::atomic<bool>& cancelled);

  // Forgets all tokens. The caller resets the model's state, or restores it and then calls Adopt.
  void Forget();
  void Adopt(Ids tokens, std::vector<Call> calls);
  // Refuses calls that Adopt could not take.
  static void CheckCalls(const std::vector<Call>& calls, size_t token_count);

 private:
  struct Checkpoint {
    size_t call_count;
    std::string snapshot;
  };

  uint64_t Run(const Ids& sequence, size_t start, size_t end);
  void KeepCalls(size_t count);
  size_t EndOfCalls(size_t count) const { return count > 0 ? calls_[count - 1].end : 0; }

  LanguageModel& model_;
  Ids tokens_;
  std::vector<Call> calls_;
  std::vector<float> logits_;
  bool is_state_lost_ = false;  // A call has failed, and may have written part of the state.
  bool needs_checkpoints_ = false;
  std::deque<Checkpoint> checkpoints_;
};

}  // namespace preheat::tasks
