#pragma once

#include <preheat/firmware.h>

#include <optional>

#include "platforms/baremetal/message.h"
#include "runtime/executor.h"

namespace preheat::firmware {

// The contents of a preheat_fw. All zeros is a session without a Plan. firmware.h has each function's contract.
class Session {
 public:
  static Session& Of(preheat_fw* fw) { return *reinterpret_cast<Session*>(fw); }
  static const Session& Of(const preheat_fw* fw) { return *reinterpret_cast<const Session*>(fw); }

  const char* error() const { return message_.text(); }
  size_t arena_bytes() const { return arena_bytes_; }
  size_t StateBytes() const;  // Includes the undo log.
  void set_seed(uint64_t seed) { random_state_ = seed; }

  void Close();
  preheat_status Open(Bytes bytes, const preheat_fw_kernels& kernels);
  preheat_status SetArena(Span<std::byte> arena);
  preheat_status ResetState(Span<std::byte> state);
  preheat_status InputType(const char* method, size_t index, preheat_fw_tensor& type);
  preheat_status FindPort(const char* method, bool is_input, const char* name, size_t& index);
  preheat_status Run(const char* method, Span<const preheat_fw_input> inputs);
  preheat_status Output(size_t index, preheat_fw_tensor& output);

  // Stores the message of a failure, followed by `name` if that is given, and returns the status code.
  preheat_status Report(const Status& status, const char* name = nullptr);
  preheat_status Report(Code code, const char* text);

 private:
  static constexpr size_t kMaxKernels = 64;

  Status OpenLinked(Bytes bytes, const preheat_fw_kernels& kernels);
  preheat_status OpenAndVerify(Bytes bytes, const preheat_fw_kernels& kernels);
  preheat_status FindKernels(const preheat_fw_kernels& kernels);
  preheat_status CheckDTypes();
  Status MeasureMemory();
  Status CheckOpen() const;
  Status CheckState() const;
  Status CheckBlock(const char* too_small, Span<std::byte> block, size_t needed) const;
  preheat_status FindMethod(const char* name, const plan::Method*& method);
  preheat_status CheckAxes(const plan::Method& method, Span<const preheat_fw_input> inputs);
  Status PassInput(Executor& executor, size_t index, size_t buffer, const preheat_fw_input& input) const;
  Status RunWithLog(Executor& executor, UndoLog* undo_log);
  Status RunOrRollBack(Executor& executor);
  preheat_status ReportAtNode(const Status& status, const plan::Code* code);

  uint64_t random_state_;
  Plan plan_;
  bool is_open_;
  bool is_state_partly_updated_;  // A failed call could not be undone.
  size_t arena_bytes_;
  Span<std::byte> arena_;
  Span<std::byte> state_;
  // ResetState sets this, so that the linker drops that analysis from a firmware which has no state.
  decltype(&UndoNeedsOf) undo_needs_of_;
  const plan::Method* last_method_;   // The last call's method, while its outputs can be read.
  std::optional<Executor> executor_;  // The last call's executor, which locates its outputs.
  const Kernel* kernels_[kMaxKernels];
  Message message_;
};

static_assert(sizeof(Session) <= sizeof(preheat_fw));
static_assert(alignof(Session) <= alignof(preheat_fw));

}  // namespace preheat::firmware
