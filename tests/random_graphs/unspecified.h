#pragma once

#include "runtime/executor.h"

namespace preheat::random_graphs {

// Notices the cases, listed in docs/operators.md, in which an infinity or a NaN may or may not reach a result.
class UnspecifiedWatch final : public Observer {
 public:
  explicit UnspecifiedWatch(bool is_plain_plan) : is_plain_plan_(is_plain_plan) {}

  void BeforeKernel() override {}
  void AfterKernel(size_t instruction, const Call& call) override;

  bool has_seen() const { return has_seen_; }

 private:
  bool is_plain_plan_;
  bool has_seen_ = false;
};

}  // namespace preheat::random_graphs
