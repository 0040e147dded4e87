#include "api/execution.h"

#include <algorithm>
#include <iterator>

#include "api/f16_range_watch.h"
#include "api/snapshot.h"
#include "kernels/common/elements.h"
#include "kernels/cpu/copy/pixels.h"
#include "runtime/call_rules.h"

namespace preheat {
namespace {

Bytes ExtentOf(const Tensor& tensor) {
  return {tensor.as<const std::byte>(), static_cast<size_t>(tensor.ExtentBytes())};
}

// Checks that a buffer can hold an output. A null buffer, which removes a binding, passes for any output tensor.
Error CheckBuffer(const preheat_method& method, size_t index, Bytes buffer) {
  if (index >= method.output_count || method.outputs[index].kind != PREHEAT_TENSOR) {
    return BadArgument("there is no output tensor {}", index);
  }
  const auto needed = static_cast<uint64_t>(ToTensor(method.outputs[index]).ExtentBytes() + kOverreadBytes);
  if (buffer.data() != nullptr && buffer.size() < needed) {
    return {Code::kOutOfMemory, "output {} needs {} bytes with its padding, not {}", index, needed, buffer.size()};
  }
  if (IsAligned(buffer.data(), ElementBytes(static_cast<DType>(method.outputs[index].dtype)))) return {};
  return BadArgument("the buffer of output {} is not aligned for its dtype", index);
}

bool SameStrides(const Tensor& a, const Tensor& b) {
  for (int axis = 0; axis < a.rank; ++axis) {
    if (a.sizes[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

// Whether every call writes all of the arena. A call with dynamic sizes or branches may leave most of it untouched.
bool UsesWholeArena(const MethodCode& code) {
  const auto is_static = [](const plan::Tensor& tensor) { return tensor.locate() == plan::Locate::Static; };
  const auto is_call = [](const plan::Instruction& instruction) { return instruction.opcode() == plan::Opcode::Call; };
  return std::all_of(code.tensors.begin(), code.tensors.end(), is_static) &&
         std::all_of(code.instructions.begin(), code.instructions.end(), is_call);
}

}  // namespace

Execution::Execution(std::shared_ptr<Model> model) : model_(std::move(model)), plan_(model_->CurrentPlan()) {
  environment_.cancelled = &cancelled_;
}

Execution::~Execution() {
  if (environment_.pool != nullptr && !app_pool_) model_->platform().StopThreads(environment_.pool);
}

Expected<std::unique_ptr<Execution>> Execution::Create(std::shared_ptr<Model> model) {
  auto execution = std::make_unique<Execution>(std::move(model));
  PREHEAT_TRY(execution->ResetState());
  PREHEAT_TRY(execution->StartThreads());
  return execution;
}

Error Execution::StartThreads() {
  const int threads = model_->threads();
  if (threads == 1) return {};
  if (model_->app_thread_pool().parallel_for == nullptr)
    return model_->platform().StartThreads(threads, environment_.pool);
  environment_.pool = &app_pool_.emplace(model_->app_thread_pool(), threads);
  return {};
}

// Takes new pages instead of clearing the old ones, so that the unused part of a KV cache takes no memory.
Error Execution::ResetState() {
  PREHEAT_TRY(model_->CheckWeightsAreUnchanged());
  PREHEAT_ASSIGN(state_, Memory::Allocate(model_->platform(), plan().tables().state_bytes()));
  plan().InitializeState(state_.data());
  is_state_partly_updated_ = false;
  return {};
}

Error Execution::CheckState() const {
  return is_state_partly_updated_ ? BadArgument(kPartlyUpdatedStateMessage) : Error();
}

Error Execution::SnapshotState(Span<std::byte> snapshot) const {
  PREHEAT_TRY(CheckState());
  return WriteSnapshot(plan(), state_.data(), snapshot);
}

Error Execution::CompactSnapshot(Span<std::byte> snapshot, size_t& bytes) const {
  PREHEAT_TRY(CheckState());
  PREHEAT_TRY(model_->CheckWeightsAreUnchanged());
  return WriteCompactSnapshot(plan(), state_.data(), snapshot, bytes);
}

Error Execution::RestoreState(Bytes snapshot) {
  PREHEAT_TRY(model_->CheckWeightsAreUnchanged());
  PREHEAT_TRY(ReadSnapshot(plan(), snapshot, model_->platform(), state_));
  is_state_partly_updated_ = false;
  return {};
}

Error Execution::SetArena(Span<std::byte> arena) {
  if (!IsAligned(arena.data(), kAlignment)) return BadArgument("the arena must be aligned to {} bytes", kAlignment);
  if (arena.data() == nullptr) arena = {};
  for (const BoundOutput& bound : bound_outputs_) {
    if (Overlap(arena, bound.written)) {
      return model_->InMethod(BadArgument("the arena overlaps the buffer of an output"), bound.method);
    }
  }
  last_ = nullptr;
  own_arena_ = Memory();
  fallback_arena_ = Memory();
  is_own_arena_new_ = false;
  arena_ = arena;
  return {};
}

Expected<Model::Prepared> Execution::Resolve(size_t method, const Model::Inputs& inputs) {
  if (!model_->IsCurrent(*plan_)) plan_ = model_->CurrentPlan();
  if (const CallablePlan::Entry* entry = inputs ? plan_->Find(method, *inputs) : nullptr) {
    model_->MarkUsed(*entry);
    return Model::Prepared{plan_, entry};
  }
  PREHEAT_ASSIGN(Model::Prepared prepared, model_->Prepare(method, inputs, &cancelled_));
  plan_ = prepared.plan;
  return prepared;
}

Error Execution::MakeReady(size_t method) {
  PREHEAT_ASSIGN(const Model::Prepared prepared, Resolve(method, std::nullopt));
  PREHEAT_TRY(FitUndoLog(*prepared.entry));
  return FitArena(*prepared.entry);
}

// Pages of the log that are never written take no memory. With the extra room for a loop, the log resorts to copying
// the whole state only after the loop itself has written about as much.
Error Execution::FitUndoLog(const CallablePlan::Entry& entry) {
  const uint64_t needed = static_cast<uint64_t>(entry.undo.bytes) + (entry.undo.in_loop ? state_.size() : 0);
  if (undo_storage_.size() >= needed) return {};
  Expected<Memory> larger = Memory::Allocate(model_->platform(), needed);
  if (!larger.ok()) return model_->InMethod(larger.error().In("the state's undo log"), entry.method);
  undo_storage_ = std::move(*larger);
  return {};
}

Error Execution::FitArena(const CallablePlan::Entry& entry) {
  const size_t method = entry.method;
  outputs_.resize(std::max(outputs_.size(), entry.signature->method().output_count));
  const uint64_t needed = entry.arena_bytes;
  if (arena_.size() >= needed) return {};
  if (arena_.data() != own_arena_.data()) {
    return model_->InMethod({Code::kOutOfMemory, "the arena has {} bytes, but needs {}", arena_.size(), needed},
                            method);
  }
  Expected<Memory> larger = Memory::Allocate(model_->platform(), needed);
  if (!larger.ok()) return model_->InMethod(larger.error().In("the arena"), method);
  last_ = nullptr;
  own_arena_ = std::move(*larger);
  is_own_arena_new_ = true;
  arena_ = own_arena_;
  return {};
}

Expected<Span<std::byte>> Execution::FallbackArena(const CallablePlan::Entry& fallback) {
  outputs_.resize(std::max(outputs_.size(), fallback.signature->method().output_count));
  const uint64_t needed = fallback.arena_bytes;
  if (arena_.size() >= needed) return arena_;
  if (fallback_arena_.size() < needed) {
    Expected<Memory> larger = Memory::Allocate(model_->platform(), needed);
    if (!larger.ok()) return model_->InMethod(larger.error().In("the arena for full precision"), fallback.method);
    fallback_arena_ = std::move(*larger);
  }
  return Span<std::byte>(fallback_arena_);
}

bool Execution::Overwrites(size_t method, Bytes bytes) const {
  return Overlap(bytes, arena_) || Overlap(bytes, fallback_arena_) ||
         std::any_of(bound_outputs_.begin(), bound_outputs_.end(),
                     [&](const BoundOutput& bound) { return bound.method == method && Overlap(bytes, bound.written); });
}

// Copies each input that lies in memory which the call overwrites. Usually there is none, and the list is then empty,
// so that nothing is allocated.
Expected<std::vector<Memory>> Execution::SetAside(size_t method, Span<const preheat_value> inputs) const {
  std::vector<Memory> copies;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Bytes extent = inputs[i].kind == PREHEAT_TENSOR ? ExtentOf(ToTensor(inputs[i])) : Bytes();
    if (!Overwrites(method, extent)) continue;
    copies.resize(inputs.size());
    PREHEAT_ASSIGN(copies[i], Memory::Allocate(model_->platform(), extent.size()));
    std::copy(extent.begin(), extent.end(), copies[i].data());
  }
  return copies;
}

void Execution::PassInput(Executor& executor, size_t buffer, const preheat_value& value, const Memory* set_aside) {
  if (value.kind != PREHEAT_TENSOR) {
    const Tensor scalar = executor.ShapeInput(buffer, {});
    return value.kind == PREHEAT_REAL ? Store(value.real, scalar) : Store(value.integer, scalar);
  }
  LocalTensor given = ToTensor(value);
  const Tensor wanted = executor.ShapeInput(buffer, given.shape());
  if (set_aside != nullptr && set_aside->size() > 0) {
    given.data = set_aside->data();
  } else if (CanReadInPlace(ExtentOf(given), value.bytes, given.dtype) && SameStrides(given, wanted)) {
    return executor.BindInput(buffer, given.data);
  }
  CopyPixels(given, wanted);
}

Error Execution::BindOutputs(const CallablePlan::Entry& entry, Executor& executor) const {
  for (const BoundOutput& bound : bound_outputs_) {
    if (bound.method != entry.method) continue;
    const Bytes buffer(bound.written.data(), bound.written.size() + kOverreadBytes);
    PREHEAT_TRY(CheckBuffer(entry.signature->method(), bound.index, buffer));
    executor.BindOutput(entry.signature->OutputBuffer(bound.index), bound.written.data());
  }
  return {};
}

Error Execution::Run(size_t method, Span<const preheat_value> inputs) {
  PREHEAT_TRY(model_->InMethod(CheckState(), method));
  PREHEAT_ASSIGN(Model::Prepared prepared, Resolve(method, inputs));
  PREHEAT_TRY(model_->InMethod(prepared.entry->signature->CheckTypes(inputs), method));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Error error = CheckElements(inputs[i]);
    if (!error.ok()) return model_->InMethod(error.In(Format("input {}", i)), method);
  }
  PREHEAT_ASSIGN(const std::vector<Memory> set_aside, SetAside(method, inputs));
  for (;;) {
    bool found_damage = false;
    Error error = Call(prepared, inputs, set_aside, found_damage);
    if (!found_damage) return error;
    PREHEAT_TRY(model_->Repair(*prepared.plan, error, &cancelled_));
    PREHEAT_ASSIGN(prepared, Resolve(method, inputs));
  }
}

Error Execution::RunNamed(size_t method, Span<const preheat_named_value> inputs) {
  PREHEAT_TRY(model_->InMethod(OrderByName(model_->signature(method).method(), inputs, ordered_inputs_), method));
  return Run(method, ordered_inputs_);
}

Error Execution::Call(const Model::Prepared& prepared, Span<const preheat_value> inputs,
                      const std::vector<Memory>& set_aside, bool& found_damage) {
  has_left_f16_range_ = false;
  PREHEAT_TRY(model_->CheckWeightsAreUnchanged());
  PREHEAT_TRY(FitUndoLog(*prepared.entry));
  PREHEAT_TRY(FitArena(*prepared.entry));
  PREHEAT_TRY(CallIn(arena_, prepared, inputs, set_aside, found_damage));
  const CallablePlan::Entry* fallback = prepared.entry->fallback.get();
  if (!has_left_f16_range_ || fallback == nullptr) return {};

  // A Plan is untrusted, so its fallback may have other ports.
  PREHEAT_TRY(model_->InMethod(fallback->signature->CheckTypes(inputs), fallback->method));
  PREHEAT_TRY(FitUndoLog(*fallback));
  PREHEAT_ASSIGN(const Span<std::byte> arena, FallbackArena(*fallback));
  return CallIn(arena, {prepared.plan, fallback}, inputs, set_aside, found_damage);
}

Error Execution::CallIn(Span<std::byte> arena, const Model::Prepared& prepared, Span<const preheat_value> inputs,
                        const std::vector<Memory>& set_aside, bool& found_damage) {
  const size_t method = prepared.entry->method;
  const Signature& signature = *prepared.entry->signature;
  last_ = nullptr;

  const plan::Code& code = *prepared.entry->code;
  Executor executor(plan(), code);
  if (std::exchange(is_own_arena_new_, false) && UsesWholeArena(executor.code()))
    model_->platform().WillWriteAll(own_arena_);
  PREHEAT_TRY(Error(executor.Begin(arena, state_.data())));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int buffer = signature.InputBuffer(i);
    if (buffer >= 0) PassInput(executor, buffer, inputs[i], set_aside.empty() ? nullptr : &set_aside[i]);
  }
  PREHEAT_TRY(model_->InMethod(BindOutputs(*prepared.entry, executor), method));

  NodeReporter reporter(model_->platform(), plan(), executor.code(), callback_);
  UndoLog undo_log(prepared.entry->undo, state_, undo_storage_);
  Environment environment = environment_;
  environment.observer = callback_.function != nullptr ? &reporter : nullptr;
  environment.undo_log = &undo_log;
  CheckedMethod::Call checks(*prepared.entry->checks, environment.pool);
  environment.weight_check = checks.IfNeeded();
  std::optional<F16RangeWatch> watch;
  if (prepared.entry->fallback != nullptr || watches_all_calls_) watch.emplace(environment);
  const Status status = executor.Run(environment);
  if (watch) has_left_f16_range_ = watch->has_left_range();
  if (Error changed = model_->CheckWeightsAreUnchanged(); !changed.ok()) {
    is_state_partly_updated_ = state_.size() > 0;
    return changed;
  }
  // The watch refuses the rest of a call that has left the range, which the undo log can take back.
  if (has_left_f16_range_ && prepared.entry->fallback != nullptr &&
      (status.ok() || status.code == Code::kInvalidArgument)) {
    is_state_partly_updated_ = !undo_log.RollBack(status.code);
    return model_->InMethod(CheckState(), method);
  }
  if (!status.ok()) {
    found_damage = checks.found_damage();
    is_state_partly_updated_ = !undo_log.RollBack(status.code);
    return model_->InMethod(plan_->loaded().Explain(status, code), method);
  }
  environment_.random_state = environment.random_state;
  for (size_t i = 0; i < executor.code().outputs.size(); ++i) outputs_[i] = LocalTensor(executor.Output(i));
  last_ = prepared.entry;
  last_plan_ = prepared.plan;
  return {};
}

Expected<preheat_value> Execution::Output(size_t index) const {
  if (last_ == nullptr) return BadArgument(kNoOutputsMessage);
  const Signature& signature = *last_->signature;
  if (index >= signature.method().output_count) {
    return model_->InMethod(BadArgument("there is no output {}, only {}", index, signature.method().output_count),
                            last_->method);
  }
  preheat_value value = signature.method().outputs[index];
  if (signature.OutputBuffer(index) < 0) return value;
  const Tensor& tensor = outputs_[signature.OutputBuffer(index)];
  if (value.kind == PREHEAT_TENSOR) return ToValue(tensor);
  value.dynamic = 0;
  if (value.kind == PREHEAT_STRING) {
    value.data = tensor.data;
    value.bytes = static_cast<size_t>(tensor.sizes[0]);
    return value;
  }
  value.integer = value.kind == PREHEAT_REAL ? 0 : Load<int64_t>(tensor);
  value.real = value.kind == PREHEAT_REAL ? Load<double>(tensor) : 0;
  return value;
}

Expected<size_t> Execution::FindOutput(const char* name) const {
  if (last_ == nullptr) return BadArgument(kNoOutputsMessage);
  const preheat_method& method = last_->signature->method();
  Expected<size_t> found = FindPort({method.output_names, method.output_count}, name, "output");
  return found.ok() ? found : model_->InMethod(found.error(), last_->method);
}

Error Execution::CopyOutput(size_t index, Span<std::byte> destination) const {
  PREHEAT_ASSIGN(const preheat_value output, Output(index));
  if (output.kind != PREHEAT_TENSOR)
    return model_->InMethod(BadArgument("output {} is no tensor", index), last_->method);
  const LocalTensor tensor = ToTensor(output);
  const TensorType type = TensorType::Of(tensor);
  if (destination.size() < static_cast<uint64_t>(type.ByteSize())) {
    return model_->InMethod({Code::kOutOfMemory, "output {} is {} and needs {} bytes, not {}", index, type,
                             type.ByteSize(), destination.size()},
                            last_->method);
  }
  const bool is_there_already = destination.data() == tensor.data && tensor.IsRowMajor();
  if (!is_there_already && Overlap(destination.subspan(0, type.ByteSize()), ExtentOf(tensor))) {
    return model_->InMethod(BadArgument("output {} cannot be copied over itself", index), last_->method);
  }
  CopyPixels(tensor, LocalTensor(type, destination.data()));
  return {};
}

Error Execution::BindOutput(size_t method, size_t index, Span<std::byte> buffer) {
  const preheat_method& declared = model_->signature(method).method();
  Span<std::byte> written;
  if (declared.needs_shapes == 0 && !model_->signature(method).axes().can_grow()) {
    PREHEAT_TRY(model_->InMethod(CheckBuffer(declared, index, buffer), method));
    written = {buffer.data(), declared.outputs[index].bytes};
  } else if (buffer.size() >= kOverreadBytes || buffer.data() == nullptr) {  // Each call checks the size.
    written = buffer.subspan(0, buffer.size() - static_cast<size_t>(kOverreadBytes));
  } else {
    return model_->InMethod({Code::kOutOfMemory, "a buffer of {} bytes lacks even the padding", buffer.size()}, method);
  }

  std::vector<BoundOutput> others;
  std::copy_if(bound_outputs_.begin(), bound_outputs_.end(), std::back_inserter(others),
               [&](const BoundOutput& bound) { return bound.method != method || bound.index != index; });
  others.reserve(others.size() + 1);
  bound_outputs_.swap(others);
  if (buffer.data() == nullptr) return {};
  if (Overwrites(method, written)) {
    bound_outputs_.swap(others);
    return model_->InMethod(BadArgument("the buffer of output {} overlaps another, or the arena", index), method);
  }
  bound_outputs_.push_back({method, index, written});
  return {};
}

}  // namespace preheat
