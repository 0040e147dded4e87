#include "platforms/baremetal/session.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "kernels/common/kept_dtypes.h"
#include "runtime/arena_size.h"
#include "runtime/axis_rules.h"
#include "runtime/call_rules.h"
#include "runtime/checksums.h"
#include "runtime/parts.h"

#define PREHEAT_FW_TRY(expression)                                                          \
  do {                                                                                      \
    if (const preheat_status outcome = (expression); outcome != PREHEAT_OK) return outcome; \
  } while (false)

namespace preheat::firmware {
namespace {

using Ports = flatbuffers::Vector<flatbuffers::Offset<plan::Port>>;

constexpr char kTooManyKernels[] = "the Plan has over {} kernels";

bool IsNamed(const flatbuffers::String& stored, const char* name) { return stored.string_view() == name; }

const Kernel* FindKernel(const flatbuffers::String& name, const preheat_fw_kernels& kernels) {
  for (size_t index = 0;; ++index) {
    const auto* kernel = static_cast<const Kernel*>(kernels.private_kernel_at(index));
    if (kernel == nullptr || IsNamed(name, kernel->name)) return kernel;
  }
}

bool IsLiteral(const plan::Port& port) { return IsKept(Part::kScalarPorts) && !HasBuffer(port); }

// The Executor's number for an input or output that has a buffer.
size_t BufferOf(const Ports& ports, size_t index) {
  size_t buffer = 0;
  for (size_t i = 0; i < index; ++i) buffer += IsLiteral(*ports[i]) ? 0 : 1;
  return buffer;
}

preheat_fw_tensor Describe(const plan::Type& type, const Tensor& tensor) {
  return {static_cast<preheat_dtype>(tensor.dtype),
          tensor.rank,
          tensor.sizes,
          type.dim_order()->data(),
          tensor.data,
          static_cast<size_t>(tensor.ElementCount() * ElementBytes(tensor.dtype))};
}

// The data points into the Plan. FlatBuffers does not store a field that is zero, so that value comes from a constant.
preheat_fw_tensor DescribeLiteral(const plan::Port& port) {
  static constexpr int64_t kZero = 0;
  preheat_fw_tensor literal = {};
  if (port.kind() == plan::Kind::None || port.kind() == plan::Kind::String) {
    if (port.text() != nullptr) {
      literal.data = port.text()->c_str();
      literal.bytes = port.text()->size();
    }
    return literal;
  }
  const bool is_real = port.kind() == plan::Kind::Real;
  const bool is_boolean = port.kind() == plan::Kind::Boolean;
  const void* value = reinterpret_cast<const flatbuffers::Table&>(port).GetAddressOf(is_real ? plan::Port::VT_REAL
                                                                                             : plan::Port::VT_INTEGER);
  literal.dtype = is_real ? PREHEAT_F64 : is_boolean ? PREHEAT_BOOL : PREHEAT_I64;
  literal.data = value != nullptr ? value : &kZero;
  literal.bytes = is_boolean ? 1 : sizeof(kZero);
  return literal;
}

template <typename T>
T Read(const void* data) {
  T value;
  std::memcpy(&value, data, sizeof(value));
  return value;
}

// Whether an input has the value that the export fixed. An input without data stands for that value, and so does the
// integer 0 in place of None or a string, which have no dtype.
bool HasFixedValue(const plan::Port& port, const preheat_fw_input& input) {
  if (input.data == nullptr || input.bytes == 0) return true;
  const LiteralValue fixed{port.kind(), port.integer(), port.real(), flatbuffers::GetStringView(port.text())};
  const size_t unpadded = input.bytes >= kOverreadBytes ? input.bytes - kOverreadBytes : input.bytes;
  const auto* data = static_cast<const char*>(input.data);
  LiteralValue given;
  const bool is_narrow = unpadded == sizeof(int32_t);  // A number may also be an int32_t or a float.
  const bool is_number = is_narrow || input.bytes >= sizeof(int64_t);
  if (!is_number && (fixed.kind == plan::Kind::Integer || fixed.kind == plan::Kind::Real)) return false;
  if (is_number) given.integer = is_narrow ? Read<int32_t>(data) : Read<int64_t>(data);
  if (fixed.kind == plan::Kind::Real) {
    if (is_narrow) return Read<float>(data) == static_cast<float>(fixed.real);
    given.real = Read<double>(data);
  }
  if (fixed.kind == plan::Kind::Boolean) given.integer = static_cast<uint8_t>(data[0]);
  if (fixed.kind == plan::Kind::None || fixed.kind == plan::Kind::String) {
    if (is_number && unpadded <= sizeof(int64_t) && given.integer == 0) return true;
    if (fixed.kind == plan::Kind::None) return unpadded == 0;
    const size_t length = fixed.text.size();
    const bool ends_there = unpadded == length || (input.bytes > length && data[length] == 0);
    given.text = {data, ends_there ? length : input.bytes};
  }
  return MatchesLiteral(fixed, given);
}

// A call as FindAxisFault reads it. An integer without data is refused later, and so has no rule here.
struct CallAxes {
  const plan::Port& PortOf(size_t input) const { return *method.inputs()->Get(input); }
  bool IsTensor(size_t input) const { return PortOf(input).kind() == plan::Kind::Tensor; }
  size_t RuleCount(size_t input) const {
    const bool has_size = IsTensor(input) || (inputs[input].data != nullptr && inputs[input].bytes >= sizeof(int64_t));
    return has_size ? flatbuffers::VectorLength(PortOf(input).axes()) : 0;
  }
  AxisLimits Limits(size_t input, size_t axis) const { return ReadAxisLimits(method, PortOf(input), axis); }
  int64_t Size(size_t input, size_t axis) const {
    if (!IsTensor(input)) return Read<int64_t>(inputs[input].data);
    if (inputs[input].sizes != nullptr) return inputs[input].sizes[axis];
    return Read<int64_t>(PortOf(input).type()->sizes()->Data() + axis * sizeof(int64_t));
  }

  const plan::Method& method;
  const preheat_fw_input* inputs;
};

}  // namespace

preheat_status Session::Report(const Status& status, const char* name) {
  if (status.ok()) return PREHEAT_OK;
  message_.Clear().Add(status);
  if (name != nullptr) message_.AddName(name);
  return static_cast<preheat_status>(status.code);
}

preheat_status Session::Report(Code code, const char* text) {
  message_.Clear().Add(text);
  return static_cast<preheat_status>(code);
}

// Reports a failure with the number of its node. `code` is null until it has been verified, and else gives the kernel.
preheat_status Session::ReportAtNode(const Status& status, const plan::Code* code) {
  if (status.instruction < 0) return Report(status);
  message_.Clear().Add(Invalid("node {}", status.instruction));
  if (code != nullptr) {
    message_.Add(" (").Add(plan_.kernel(code->instructions()->Get(status.instruction)->kernel()).name).Add(")");
  }
  message_.Add(": ").Add(status);
  return static_cast<preheat_status>(status.code);
}

void Session::Close() { new (this) Session(); }

preheat_status Session::Open(Bytes bytes, const preheat_fw_kernels& kernels) {
  Close();
  PREHEAT_FW_TRY(IsKept(Part::kUpdates) ? OpenAndVerify(bytes, kernels) : Report(OpenLinked(bytes, kernels)));
  is_open_ = true;
  return PREHEAT_OK;
}

// Without a verifier, the only Plan that may run is the one that was verified when it was embedded with these kernels.
Status Session::OpenLinked(Bytes bytes, const preheat_fw_kernels& kernels) {
  if (bytes.empty() || bytes.data() != kernels.private_plan) {
    return Failure(Code::kUnsupported, "this firmware was built without updates, and opens only its own Plans");
  }
  if ((kernels.private_parts & ~kKeptParts) != 0) return Failure(Code::kUnsupported, "PREHEAT_PARTS lacks a number");
  size_t count = 0;
  for (const void* kernel = nullptr; (kernel = kernels.private_kernel_at(count)) != nullptr;) {
    if (count == kMaxKernels) return Failure(Code::kUnsupported, kTooManyKernels, kMaxKernels);
    kernels_[count++] = static_cast<const Kernel*>(kernel);
  }
  plan_.OpenVerified(bytes.data(), {kernels_, count});
  arena_bytes_ = kernels.private_arena_bytes;
  return Ok();
}

preheat_status Session::OpenAndVerify(Bytes bytes, const preheat_fw_kernels& kernels) {
  PREHEAT_FW_TRY(Report(plan_.Open(bytes)));
  PREHEAT_FW_TRY(Report(CheckHeaderAndTables(plan_)));
  PREHEAT_FW_TRY(Report(CheckWeights(plan_)));
  PREHEAT_FW_TRY(FindKernels(kernels));
  PREHEAT_FW_TRY(ReportAtNode(plan_.Link({kernels_, plan_.tables().kernels()->size()}), nullptr));
  PREHEAT_FW_TRY(CheckDTypes());
  return Report(MeasureMemory());
}

// A Plan that was prepared for the host is fine, as long as it uses only portable kernels.
preheat_status Session::FindKernels(const preheat_fw_kernels& kernels) {
  const flatbuffers::String* target = plan_.tables().target();
  const bool is_for_host = target == nullptr || target->size() == 0;
  if (!is_for_host && !IsNamed(*target, kernels.private_core)) {
    message_.Clear().Add("the Plan is for ").AddName(target->c_str());
    message_.Add(", but this firmware is for ").AddName(kernels.private_core);
    return PREHEAT_UNSUPPORTED;
  }
  size_t count = 0;
  for (const flatbuffers::String* name : *plan_.tables().kernels()) {
    if (count == kMaxKernels) return Report(Failure(Code::kUnsupported, kTooManyKernels, kMaxKernels));
    const Kernel* kernel = FindKernel(*name, kernels);
    if (kernel == nullptr) {
      message_.Clear().Add("this firmware was built without the kernel ").AddName(name->c_str());
      if (is_for_host) message_.Add(": the Plan is for the host, not for ").AddName(kernels.private_core);
      return PREHEAT_UNSUPPORTED;
    }
    kernels_[count++] = kernel;
  }
  return PREHEAT_OK;
}

preheat_status Session::CheckDTypes() {
  for (const plan::Method* method : *plan_.tables().methods()) {
    if (method->code() == nullptr) continue;
    for (const plan::Tensor* tensor : *method->code()->tensors()) {
      const auto dtype = static_cast<DType>(tensor->dtype());
      if (IsKept(dtype)) continue;
      return Report(Failure(Code::kUnsupported, "this firmware was built without the dtype "), DTypeName(dtype));
    }
  }
  return PREHEAT_OK;
}

Status Session::MeasureMemory() {
  uint64_t arena_bytes = 0;
  uint64_t with_inputs = 0;
  for (const plan::Method* method : *plan_.tables().methods()) {
    if (method->code() == nullptr) continue;
    arena_bytes = std::max<uint64_t>(arena_bytes, ArenaBytesWithoutInputs(MethodCode(*method->code())));
    with_inputs = std::max(with_inputs, method->code()->arena_bytes());
  }
  const uint64_t state_bytes = plan_.tables().state_bytes();
  if (std::max(with_inputs, state_bytes) > PTRDIFF_MAX) {
    return Failure(Code::kOutOfMemory, "an arena of {} bytes and a state of {} are beyond this core", with_inputs,
                   state_bytes);
  }
  arena_bytes_ = static_cast<size_t>(std::min(arena_bytes, with_inputs));
  return Ok();
}

size_t Session::StateBytes() const {
  if (!IsKept(Part::kState)) return 0;
  const uint64_t bytes = is_open_ ? plan_.tables().state_bytes() + UndoLogBytes(plan_) : 0;
  return static_cast<size_t>(std::min<uint64_t>(bytes, SIZE_MAX));
}

Status Session::CheckOpen() const { return is_open_ ? Ok() : Invalid("no Plan is open"); }

Status Session::CheckBlock(const char* too_small, Span<std::byte> block, size_t needed) const {
  PREHEAT_TRY(CheckOpen());
  const size_t given = block.data() != nullptr ? block.size() : 0;
  if (given < needed) return Failure(Code::kOutOfMemory, too_small, given, needed);
  if (const uintptr_t excess = AddressOf(block.data()) % kAlignment; excess != 0) {
    return Invalid("the arena and the state must be aligned to {} bytes, but this address is {} past that", kAlignment,
                   excess);
  }
  return Overlap(block, plan_.bytes().subspan(0, plan_.header().total_bytes))
             ? Invalid("the arena and the state may not overlap the Plan")
             : Ok();
}

preheat_status Session::SetArena(Span<std::byte> arena) {
  PREHEAT_FW_TRY(Report(CheckBlock("the arena has {} bytes, but needs {}", arena, arena_bytes_)));
  arena_ = arena;
  last_method_ = nullptr;
  return PREHEAT_OK;
}

preheat_status Session::ResetState(Span<std::byte> state) {
  const size_t needed = StateBytes();
  PREHEAT_FW_TRY(Report(CheckBlock("the state has {} bytes, but needs {}", state, needed)));
  if (!IsKept(Part::kState)) return PREHEAT_OK;
  state_ = state.subspan(0, needed);
  undo_needs_of_ = UndoNeedsOf;
  std::fill(state_.begin(), state_.end(), std::byte{0});
  plan_.InitializeState(state_.data());
  is_state_partly_updated_ = false;
  return PREHEAT_OK;
}

preheat_status Session::FindMethod(const char* name, const plan::Method*& method) {
  PREHEAT_FW_TRY(Report(CheckOpen()));
  const auto& methods = *plan_.tables().methods();
  for (const plan::Method* candidate : methods) {
    method = candidate;
    if (SelectsMethod(name, method->name()->string_view(), methods.size()) && method->code() != nullptr)
      return PREHEAT_OK;
  }
  return Report(Invalid("the Plan has no method "), name != nullptr ? name : "forward");
}

preheat_status Session::InputType(const char* name, size_t index, preheat_fw_tensor& type) {
  const plan::Method* method = nullptr;
  PREHEAT_FW_TRY(FindMethod(name, method));
  const Ports& ports = *method->inputs();
  if (index >= ports.size()) return Report(Invalid("there is no input {}, only {}", index, ports.size()));
  const plan::Port& port = *ports[index];
  const MethodCode code(*method->code());
  type = IsLiteral(port)
             ? DescribeLiteral(port)
             : Describe(*port.type(), code.Listed(code.tensors[code.inputs[BufferOf(ports, index)].tensor()]));
  return PREHEAT_OK;
}

preheat_status Session::FindPort(const char* method_name, bool is_input, const char* name, size_t& index) {
  const plan::Method* method = nullptr;
  PREHEAT_FW_TRY(FindMethod(method_name, method));
  const Ports& ports = is_input ? *method->inputs() : *method->outputs();
  for (index = 0; index < ports.size(); ++index) {
    if (ports[index]->name() != nullptr && IsNamed(*ports[index]->name(), name)) return PREHEAT_OK;
  }
  return Report(Invalid(is_input ? "no input is named " : "no output is named "), name);
}

preheat_status Session::CheckAxes(const plan::Method& method, Span<const preheat_fw_input> inputs) {
  const CallAxes call{method, inputs.data()};
  const AxisFault fault = FindAxisFault(call, inputs.size());
  if (fault.status.ok()) return PREHEAT_OK;
  message_.Clear().Add(Invalid("input {}: ", fault.input));
  message_.Add(call.IsTensor(fault.input) ? Invalid("axis {} has size ", fault.axis) : Invalid("it is "));
  message_.Add(Invalid("{}, but ", fault.size)).Add(fault.status);
  return PREHEAT_INVALID_ARGUMENT;
}

Status Session::PassInput(Executor& executor, size_t index, size_t buffer, const preheat_fw_input& input) const {
  const MethodCode& code = executor.code();
  const plan::Tensor& entry = code.tensors[code.inputs[buffer].tensor()];
  const Tensor type = code.Listed(entry);
  const bool is_static = !IsKept(Part::kDynamicShapes) || entry.locate() == plan::Locate::Static;
  const int64_t* sizes = input.sizes != nullptr ? input.sizes : type.sizes;
  if (const size_t axis = FirstWrongAxis(type.shape(), !is_static, sizes); axis < type.shape().size()) {
    return Invalid(is_static ? "input {}: axis {} has size {}, but the model fixes it at {}"
                             : "input {}: axis {} has size {}, but must be from 0 to {}",
                   index, axis, sizes[axis], type.sizes[axis]);
  }
  const Tensor tensor = executor.ShapeInput(buffer, {sizes, static_cast<size_t>(type.rank)});
  const auto element_bytes = static_cast<size_t>(ElementBytes(tensor.dtype));
  const uint64_t needed = tensor.ElementCount() * element_bytes;
  const size_t given = input.data != nullptr ? input.bytes : 0;
  if (given < needed) return Invalid("input {} has {} bytes, but needs {}", index, given, needed);
  const Bytes elements(static_cast<const std::byte*>(input.data), static_cast<size_t>(needed));
  if (Overlap(elements, arena_) || Overlap(elements, state_)) {
    return Invalid("input {} lies in the arena or the state, where the call would overwrite it", index);
  }

  if (CanReadInPlace(elements, given, tensor.dtype)) {
    executor.BindInput(buffer, input.data);
  } else if (arena_.size() >= code.arena_bytes) {
    if (!elements.empty()) std::memcpy(tensor.data, elements.data(), elements.size());
  } else {
    return Failure(Code::kOutOfMemory,
                   "input {} needs {} bytes with its padding, aligned to {}, or else an arena of {} to be copied into",
                   index, needed + kOverreadBytes, element_bytes, code.arena_bytes);
  }
  return Ok();
}

Status Session::CheckState() const {
  if (state_.size() < plan_.tables().state_bytes())
    return Invalid("no state has been set: call preheat_fw_reset_state");
  if (is_state_partly_updated_) return Invalid(kPartlyUpdatedStateMessage);
  return Overlap(arena_, state_) ? Invalid("the arena and the state overlap") : Ok();
}

preheat_status Session::Run(const char* name, Span<const preheat_fw_input> inputs) {
  last_method_ = nullptr;
  const plan::Method* method = nullptr;
  PREHEAT_FW_TRY(FindMethod(name, method));
  const Ports& ports = *method->inputs();
  const size_t count = inputs.data() != nullptr ? inputs.size() : 0;
  if (count != ports.size()) return Report(Invalid("the method takes {} inputs, not {}", ports.size(), count));
  if (arena_.empty()) return Report(Invalid("no arena has been set: it needs {} bytes", arena_bytes_));
  if (IsKept(Part::kState)) PREHEAT_FW_TRY(Report(CheckState()));
  if (IsKept(Part::kDynamicShapes) || IsKept(Part::kScalarPorts)) {
    PREHEAT_FW_TRY(CheckAxes(*method, {inputs.data(), count}));
  }

  Executor& executor = executor_.emplace(plan_, *method->code());
  // The arena may end before the inputs' own buffers, which PassInput then leaves unused.
  PREHEAT_FW_TRY(
      Report(executor.Begin({arena_.data(), static_cast<size_t>(executor.code().arena_bytes)}, state_.data())));
  for (size_t index = 0, buffer = 0; index < count; ++index) {
    if (!IsLiteral(*ports[index])) {
      PREHEAT_FW_TRY(Report(PassInput(executor, index, buffer++, inputs[index])));
    } else if (!HasFixedValue(*ports[index], inputs[index])) {
      return Report(Invalid("input {} differs from the value that the export fixed", index));
    }
  }
  const Status status = IsKept(Part::kState) ? RunOrRollBack(executor) : RunWithLog(executor, nullptr);
  if (status.ok()) last_method_ = method;
  return ReportAtNode(status, method->code());
}

Status Session::RunWithLog(Executor& executor, UndoLog* undo_log) {
  Environment environment;
  environment.random_state = random_state_;
  environment.undo_log = undo_log;
  const Status status = executor.Run(environment);
  if (status.ok()) random_state_ = environment.random_state;
  return status;
}

// The undo log lies in the state block, after the model's own state. It is cleared after each call, so that the block's
// contents depend on the state alone.
Status Session::RunOrRollBack(Executor& executor) {
  const auto own_bytes = static_cast<size_t>(plan_.tables().state_bytes());
  const UndoNeeds needs = state_.size() > own_bytes ? undo_needs_of_(plan_, executor.code()) : UndoNeeds();
  UndoLog undo_log(needs, state_.subspan(0, own_bytes), state_.subspan(own_bytes, state_.size() - own_bytes));
  const Status status = RunWithLog(executor, &undo_log);
  if (!status.ok()) is_state_partly_updated_ = !undo_log.RollBack(status.code);
  std::fill(undo_log.used().begin(), undo_log.used().end(), std::byte{0});
  return status;
}

preheat_status Session::Output(size_t index, preheat_fw_tensor& output) {
  if (last_method_ == nullptr) return Report(Invalid(kNoOutputsMessage));
  const Ports& ports = *last_method_->outputs();
  if (index >= ports.size()) return Report(Invalid("there is no output {}, only {}", index, ports.size()));
  const plan::Port& port = *ports[index];
  output = IsLiteral(port) ? DescribeLiteral(port) : Describe(*port.type(), executor_->Output(BufferOf(ports, index)));
  return PREHEAT_OK;
}

}  // namespace preheat::firmware
