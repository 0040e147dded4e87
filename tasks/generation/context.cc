#include "tasks/generation/context.h"

#include <algorithm>
#include <utility>

#include "tasks/common/failure.h"

namespace preheat::tasks {
namespace {

// Longer chunks are no faster, but would delay a cancellation and make going back dearer.
constexpr size_t kMaxChunkTokens = 128;
// A checkpoint lies this far before the end of a prompt, since templates often rewrite the start of a past reply.
constexpr size_t kCheckpointMargin = 16;
// One serves to answer again, and the one before it to edit the last question.
constexpr size_t kMaxCheckpoints = 2;

}  // namespace

uint64_t Context::Run(const Ids& sequence, size_t start, size_t end) {
  is_state_lost_ = true;
  model_.Decode({&sequence[start], end - start}, start, logits_);
  is_state_lost_ = false;
  return HashBytes({reinterpret_cast<const char*>(logits_.data()), logits_.size() * sizeof(float)});
}

void Context::KeepCalls(size_t count) {
  tokens_.resize(EndOfCalls(count));
  calls_.resize(count);
  while (!checkpoints_.empty() && checkpoints_.back().call_count > count) checkpoints_.pop_back();
}

void Context::GoBackFor(const Ids& prompt) {
  const size_t common =
      std::mismatch(tokens_.begin(), tokens_.end(), prompt.begin(), prompt.end()).first - tokens_.begin();
  if (!model_.has_state()) return KeepCalls(0);
  if (!is_state_lost_ && common == tokens_.size() && common < prompt.size()) return;

  const auto is_within = [&](const Call& call) { return call.end <= common; };
  const size_t count = std::partition_point(calls_.begin(), calls_.end(), is_within) - calls_.begin();
  KeepCalls(is_state_lost_ ? 0 : count);
  // A model that needed checkpoints once will again, so it is spared the test.
  if (!calls_.empty() && !needs_checkpoints_) {
    if (Run(tokens_, EndOfCalls(count - 1), tokens_.size()) == calls_.back().logits_hash) return;
    needs_checkpoints_ = true;
  }
  if (!checkpoints_.empty() && EndOfCalls(checkpoints_.back().call_count) == prompt.size()) checkpoints_.pop_back();
  is_state_lost_ = true;
  checkpoints_.empty() ? model_.Reset() : model_.Restore(checkpoints_.back().snapshot);
  KeepCalls(checkpoints_.empty() ? 0 : checkpoints_.back().call_count);
  is_state_lost_ = false;
}

Context::Outcome Context::Extend(const Ids& sequence, bool is_prompt, const std::atomic<bool>& cancelled) {
  if (model_.context_tokens() != 0 && sequence.size() > model_.context_tokens()) return Outcome::kFull;
  if (!model_.has_state()) {
    if (!cancelled) model_.Decode({sequence.data(), sequence.size()}, 0, logits_);
    return cancelled ? Outcome::kCancelled : Outcome::kDone;
  }
  const bool takes_checkpoint = needs_checkpoints_ && is_prompt && sequence.size() > kCheckpointMargin;
  const size_t checkpoint = takes_checkpoint ? sequence.size() - kCheckpointMargin : 0;
  while (tokens_.size() < sequence.size()) {
    if (cancelled) return Outcome::kCancelled;
    const size_t start = tokens_.size();
    const size_t end = std::min(start + std::min(model_.max_tokens(), kMaxChunkTokens),
                                start < checkpoint ? checkpoint : sequence.size());
    try {
      calls_.push_back({end, Run(sequence, start, end)});
    } catch (const Failure& failure) {
      // Not every file states its context. Since the tokens have been checked, what a model refuses is their position.
      // A refused call leaves the state as it was.
      if (failure.status() != PREHEAT_INVALID_ARGUMENT || start == 0) throw;
      is_state_lost_ = false;
      return Outcome::kFull;
    }
    tokens_.insert(tokens_.end(), &sequence[start], sequence.data() + end);
    if (end != checkpoint) continue;
    if (checkpoints_.size() == kMaxCheckpoints) checkpoints_.pop_front();
    checkpoints_.push_back({calls_.size(), model_.Snapshot()});
  }
  return Outcome::kDone;
}

void Context::Forget() {
  KeepCalls(0);
  is_state_lost_ = false;
}

void Context::Adopt(Ids tokens, std::vector<Call> calls) {
  Forget();
  tokens_ = std::move(tokens);
  calls_ = std::move(calls);
}

void Context::CheckCalls(const std::vector<Call>& calls, size_t token_count) {
  uint64_t start = 0;
  for (const Call& call : calls) {
    if (call.end <= std::exchange(start, call.end)) RefuseDamaged();
  }
  if (start != token_count) RefuseDamaged();
}

}  // namespace preheat::tasks
