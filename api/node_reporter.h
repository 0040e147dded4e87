#pragma once

#include <preheat/preheat.h>

#include "runtime/executor.h"
#include "support/platform.h"

namespace preheat {

struct NodeCallback {
  void (*function)(void* user, const preheat_node* node) = nullptr;
  void* user = nullptr;
};

// Times each kernel of one call, and tells the app.
class NodeReporter final : public Observer {
 public:
  NodeReporter(Platform& platform, const Plan& plan, const MethodCode& code, NodeCallback callback)
      : platform_(platform), plan_(plan), code_(code), callback_(callback) {}

  void BeforeKernel() override { started_ns_ = platform_.MonotonicNanoseconds(); }
  void AfterKernel(size_t instruction, const Call& call) override;

 private:
  Platform& platform_;
  const Plan& plan_;
  const MethodCode& code_;
  NodeCallback callback_;
  uint64_t started_ns_ = 0;
};

}  // namespace preheat
