#include "api/execution.h"

#include <algorithm>
#include <functional>

#include "kernels/elements.h"

namespace preheat {
namespace {

bool Overlap(Bytes a, Bytes b) {
  return !a.empty() && !b.empty() && std::less<>()(a.begin(), b.end()) && std::less<>()(b.begin(), a.end());
}

bool IsAligned(const void* address, int64_t alignment) { return reinterpret_cast<uintptr_t>(address) % alignment == 0; }

Bytes ExtentOf(const Tensor& tensor) {
  return {tensor.as<const std::byte>(), static_cast<size_t>(tensor.ExtentBytes())};
}

bool OverlapsAny(Bytes bytes, const std::vector<Span<std::byte>>& others) {
  return std::any_of(others.begin(), others.end(), [&](Bytes other) { return Overlap(bytes, other); });
}

bool SameStrides(const Tensor& a, const Tensor& b) {
  for (int axis = 0; axis < a.rank; ++axis) {
    if (a.sizes[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

}  // namespace

Execution::Execution(std::shared_ptr<Model> model) : model_(std::move(model)), plan_(model_->CurrentPlan()) {
  for (const Signature& signature : model_->signatures()) {
    bound_outputs_.emplace_back(signature.method().output_count);
    outputs_.resize(std::max(outputs_.size(), signature.method().output_count));
  }
}

Execution::~Execution() {
  if (environment_.pool != nullptr) model_->platform().StopThreads(environment_.pool);
}

Expected<std::unique_ptr<Execution>> Execution::Create(std::shared_ptr<Model> model) {
  auto execution = std::make_unique<Execution>(std::move(model));
  PREHEAT_TRY(execution->ResetState());
  const int threads = execution->model_->threads();
  if (threads > 1) PREHEAT_TRY(execution->model_->platform().StartThreads(threads, execution->environment_.pool));
  return execution;
}

// With new pages rather than by clearing, so that a cache which is never filled is never touched.
Error Execution::ResetState() {
  PREHEAT_ASSIGN(state_, Memory::Allocate(model_->platform(), plan().tables().state_bytes()));
  plan().InitializeState(state_.data());
  return {};
}

Error Execution::SetArena(Span<std::byte> arena) {
  if (!IsAligned(arena.data(), kAlignment)) return BadArgument("the arena must be aligned to {} bytes", kAlignment);
  if (arena.data() == nullptr) arena = {};
  for (size_t method = 0; method < bound_outputs_.size(); ++method) {
    if (OverlapsAny(arena, bound_outputs_[method])) {
      return model_->Blame(BadArgument("the arena overlaps the buffer of an output"), method);
    }
  }
  last_method_.reset();
  own_arena_ = Memory();
  arena_ = arena;
  return {};
}

Error Execution::MakeReady(size_t method) {
  if (plan_->method(method).code() == nullptr) {
    PREHEAT_ASSIGN(const Model::Prepared prepared, model_->Prepare(method));
    plan_ = prepared.plan;
  }
  const uint64_t needed = plan_->method(method).code()->arena_bytes();
  if (arena_.size() >= needed) return {};
  if (arena_.data() != own_arena_.data()) {
    return model_->Blame({Code::kOutOfMemory, "the arena has {} bytes, but needs {}", arena_.size(), needed}, method);
  }
  Expected<Memory> larger = Memory::Allocate(model_->platform(), needed);
  if (!larger.ok()) return model_->Blame(larger.error().In("the arena"), method);
  last_method_.reset();
  own_arena_ = std::move(*larger);
  arena_ = own_arena_;
  return {};
}

bool Execution::Overwrites(size_t method, Bytes bytes) const {
  return Overlap(bytes, arena_) || OverlapsAny(bytes, bound_outputs_[method]);
}

// Copies of the inputs that the call would destroy before it has read them. As a rule there is none, and no list
// either.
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
  } else if (value.bytes >= ExtentOf(given).size() + kOverreadBytes && SameStrides(given, wanted) &&
             given.data != nullptr && IsAligned(given.data, ElementBytes(given.dtype))) {
    return executor.BindInput(buffer, given.data);
  }
  CopyElements(given, wanted);
}

Error Execution::Run(size_t method, Span<const preheat_value> inputs) {
  const Signature& signature = model_->signatures()[method];
  PREHEAT_TRY(model_->Blame(signature.CheckInputs(inputs), method));
  PREHEAT_ASSIGN(const std::vector<Memory> set_aside, SetAside(method, inputs));
  PREHEAT_TRY(MakeReady(method));
  last_method_.reset();

  const plan::Code& code = *plan_->method(method).code();
  Executor executor(plan(), code);
  PREHEAT_TRY(Error(executor.Begin(arena_, state_.data())));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int buffer = signature.InputBuffer(i);
    if (buffer >= 0) PassInput(executor, buffer, inputs[i], set_aside.empty() ? nullptr : &set_aside[i]);
  }
  for (size_t i = 0; i < bound_outputs_[method].size(); ++i) {
    if (std::byte* data = bound_outputs_[method][i].data()) executor.BindOutput(signature.OutputBuffer(i), data);
  }

  NodeReporter reporter(model_->platform(), plan(), executor.code(), callback_);
  environment_.observer = callback_.function != nullptr ? &reporter : nullptr;
  const Status status = executor.Run(environment_);
  environment_.observer = nullptr;
  if (!status.ok()) return model_->Blame(plan_->Explain(status, code), method);
  for (size_t i = 0; i < executor.code().outputs.size(); ++i) outputs_[i] = LocalTensor(executor.Output(i));
  last_method_ = method;
  return {};
}

Expected<preheat_value> Execution::Output(size_t index) const {
  if (!last_method_)
    return BadArgument("there are no outputs: the last call failed, or its arena is gone, or there was none");
  const Signature& signature = model_->signatures()[*last_method_];
  if (index >= signature.method().output_count) {
    return model_->Blame(BadArgument("there is no output {}, only {}", index, signature.method().output_count),
                         *last_method_);
  }
  preheat_value value = signature.method().outputs[index];
  if (signature.OutputBuffer(index) < 0) return value;
  const Tensor& tensor = outputs_[signature.OutputBuffer(index)];
  if (value.kind == PREHEAT_TENSOR) return ToValue(tensor);
  value.dynamic = 0;
  value.integer = value.kind == PREHEAT_REAL ? 0 : Load<int64_t>(tensor);
  value.real = value.kind == PREHEAT_REAL ? Load<double>(tensor) : 0;
  return value;
}

Error Execution::CopyOutput(size_t index, Span<std::byte> destination) const {
  PREHEAT_ASSIGN(const preheat_value output, Output(index));
  if (output.kind != PREHEAT_TENSOR) return model_->Blame(BadArgument("output {} is no tensor", index), *last_method_);
  const LocalTensor tensor = ToTensor(output);
  const TensorType type = TensorType::Of(tensor);
  if (destination.size() < static_cast<uint64_t>(type.ByteSize())) {
    return model_->Blame({Code::kOutOfMemory, "output {} is {} and needs {} bytes, not {}", index, type,
                          type.ByteSize(), destination.size()},
                         *last_method_);
  }
  const bool is_there_already = destination.data() == tensor.data && tensor.IsRowMajor();
  if (!is_there_already && Overlap(destination.subspan(0, type.ByteSize()), ExtentOf(tensor))) {
    return model_->Blame(BadArgument("output {} cannot be copied over itself", index), *last_method_);
  }
  CopyElements(tensor, LocalTensor(type, destination.data()));
  return {};
}

Error Execution::BindOutput(size_t method, size_t index, Span<std::byte> buffer) {
  const preheat_method& signature = model_->signatures()[method].method();
  if (index >= signature.output_count || signature.outputs[index].kind != PREHEAT_TENSOR) {
    return model_->Blame(BadArgument("there is no output tensor {}", index), method);
  }
  const preheat_value& type = signature.outputs[index];
  const size_t needed = type.bytes + kOverreadBytes;
  if (buffer.data() != nullptr && buffer.size() < needed) {
    return model_->Blame(
        {Code::kOutOfMemory, "output {} needs {} bytes with its padding, not {}", index, needed, buffer.size()},
        method);
  }
  if (!IsAligned(buffer.data(), ElementBytes(static_cast<DType>(type.dtype)))) {
    return model_->Blame(BadArgument("the buffer of output {} is not aligned for its dtype", index), method);
  }
  const Span<std::byte> written(buffer.data(), buffer.data() != nullptr ? type.bytes : 0);
  const Span<std::byte> before = std::exchange(bound_outputs_[method][index], {});
  const bool clashes = Overwrites(method, written);
  bound_outputs_[method][index] = clashes ? before : written;
  return clashes ? model_->Blame(BadArgument("the buffer of output {} overlaps another, or the arena", index), method)
                 : Error();
}

}  // namespace preheat
