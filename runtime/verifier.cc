#include "runtime/verifier.h"

#include <algorithm>

#include "runtime/axis_rules.h"
#include "runtime/instruction.h"
#include "runtime/limits.h"

namespace preheat {
namespace {

constexpr auto kWeights = static_cast<uint32_t>(plan::Space::Weights);
constexpr auto kArena = static_cast<uint32_t>(plan::Space::Arena);
constexpr auto kState = static_cast<uint32_t>(plan::Space::State);
constexpr auto kPorts = static_cast<uint32_t>(plan::Space::Ports);

// Whether [offset, offset + count) lies within [0, limit).
bool Within(uint64_t offset, uint64_t count, uint64_t limit) { return offset <= limit && count <= limit - offset; }

// Whether a range lies within [0, limit), with room for a kernel to read past its end.
bool WithinPadded(uint64_t offset, uint64_t bytes, uint64_t limit) {
  return limit >= kOverreadBytes && Within(offset, bytes, limit - kOverreadBytes);
}

// FlatBuffers' verifier checks only the alignment of a vector's length.
template <typename T>
bool IsAligned(Span<const T> items) {
  return items.empty() || reinterpret_cast<uintptr_t>(items.data()) % alignof(T) == 0;
}

Status CheckMemory(uint64_t bytes) {
  if (bytes <= kMaxMemoryBytes) return Ok();
  return Failure(Code::kOutOfMemory, "it needs {} bytes of memory, beyond the limit of {}", bytes, kMaxMemoryBytes);
}

// Kernels multiply strides by sizes, also those of a tensor that is empty and so has no extent.
bool HasSaneStrides(const Tensor& tensor) {
  int64_t reach = 0;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    reach =
        SaturatingAdd(reach, SaturatingMultiply(std::max<int64_t>(tensor.sizes[axis] - 1, 0), tensor.strides[axis]));
  }
  return IsSize(reach);
}

// Whether no two elements share a place: each axis steps past all the axes within it.
bool HasDistinctElements(const Tensor& tensor) {
  for (int axis = 0; axis < tensor.rank; ++axis) {
    int64_t within = 0;
    for (int other = 0; other < tensor.rank; ++other) {
      if (other != axis && tensor.strides[other] <= tensor.strides[axis])
        within += (tensor.sizes[other] - 1) * tensor.strides[other];
    }
    if (tensor.sizes[axis] > 1 && tensor.strides[axis] <= within) return false;
  }
  return true;
}

// A range of bytes in one space. A port counts as the part of the arena where it lies by default.
struct Range {
  uint32_t space;
  uint64_t offset;
  uint64_t bytes;

  bool Overlaps(const Range& other) const {
    return space == other.space &&
           std::max(offset, other.offset) < std::min(offset + bytes, other.offset + other.bytes);
  }
};

class CodeVerifier {
 public:
  CodeVerifier(const Plan& plan, const plan::Code& code, ScratchRule scratch)
      : plan_(plan), code_(code), scratch_rule_(scratch) {}

  Status Run() {
    if (!IsAligned(code_.instructions) || !IsAligned(code_.tensors) || !IsAligned(code_.numbers) ||
        !IsAligned(code_.inputs) || !IsAligned(code_.outputs) || code_.arena_bytes > kMaxBytes ||
        code_.table_words < code_.space_count() || !WithinPadded(0, table_bytes(), code_.arena_bytes)) {
      return Damaged("a method's tables are damaged");
    }
    PREHEAT_TRY(CheckMemory(code_.arena_bytes));
    PREHEAT_TRY(CheckPorts());
    next_word_ = code_.space_count();
    for (size_t i = 0; i < code_.tensors.size(); ++i) {
      if (!IsSound(code_.tensors[i])) return Damaged("tensor {} is damaged or out of range", i);
    }
    for (size_t i = 0; i < code_.instructions.size(); ++i) {
      Status status = CheckInstruction(i);
      if (status.ok()) continue;
      if (status.code == Code::kInvalidArgument) status.code = Code::kInvalidModel;
      status.instruction = static_cast<int32_t>(i);
      return status;
    }
    return Ok();
  }

  // Checks that each port which is not a literal has a buffer of its type.
  bool Matches(const flatbuffers::Vector<flatbuffers::Offset<plan::Port>>& ports,
               Span<const plan::PortBuffer> buffers) const {
    size_t next = 0;
    for (const plan::Port* port : ports) {
      if (port->type() == nullptr) continue;
      if (next == buffers.size()) return false;
      const TensorType type = ReadType(*port->type());
      const plan::Tensor& entry = code_.tensors[buffers[next++].tensor()];
      const Tensor listed = code_.Listed(entry);
      const bool is_static = entry.locate() == plan::Locate::Static;
      if (listed.dtype != type.dtype || !SameShape(listed.shape(), type.shape()) || is_static != type.is_static() ||
          entry.bytes() != static_cast<uint64_t>(type.ByteSize()) ||
          !(is_static ? type.HasLayout(listed.strides)
                      : std::equal(type.dim_order, type.dim_order + type.rank, listed.strides))) {
        return false;
      }
    }
    return next == buffers.size();
  }
  const MethodCode& code() const { return code_; }

 private:
  uint64_t table_bytes() const { return uint64_t{code_.table_words} * sizeof(int64_t); }
  bool InArena(uint64_t offset, uint64_t bytes) const {
    return offset >= table_bytes() && WithinPadded(offset, bytes, code_.arena_bytes);
  }

  // Descriptors and loop counters take the table's words in order, so none is shared.
  bool TakeWords(uint32_t first, uint32_t count) {
    if (first < next_word_ || !Within(first, count, code_.table_words)) return false;
    next_word_ = uint64_t{first} + count;
    return true;
  }

  Status CheckPorts() const {
    for (size_t i = 0; i + kPorts < code_.space_count(); ++i) {
      const plan::PortBuffer& port = code_.port(i);
      const plan::Tensor* entry = port.tensor() < code_.tensors.size() ? &code_.tensors[port.tensor()] : nullptr;
      if (entry == nullptr || entry->space() != kPorts + i || entry->offset() != 0 ||
          entry->locate() == plan::Locate::View || port.arena_offset() % kAlignment != 0 ||
          !InArena(port.arena_offset(), entry->bytes())) {
        return Damaged("port {} is damaged or out of range", i);
      }
    }
    return Ok();
  }

  bool InItsSpace(const plan::Tensor& entry) const {
    switch (entry.space()) {
      case kWeights:
        return WithinPadded(entry.offset(), entry.bytes(), plan_.weights().size());
      case kArena:
        return InArena(entry.offset(), entry.bytes());
      case kState:
        return WithinPadded(entry.offset(), entry.bytes(), plan_.tables().state_bytes());
      default:
        return entry.space() < code_.space_count() && InItsPort(entry, entry.space() - kPorts);
    }
  }

  // The caller's buffer for a dynamic input ends with this call's elements, which only a descriptor can follow.
  bool InItsPort(const plan::Tensor& entry, size_t port) const {
    const plan::Tensor& whole = code_.tensors[code_.port(port).tensor()];
    const bool may_be_short = port < code_.inputs.size() && whole.locate() != plan::Locate::Static;
    return Within(entry.offset(), entry.bytes(), whole.bytes()) &&
           (!may_be_short || (entry.locate() != plan::Locate::Static && entry.offset() == 0));
  }

  bool IsSound(const plan::Tensor& entry) {
    if (entry.rank() > kMaxRank || !Within(entry.numbers(), uint64_t{2} * entry.rank(), code_.numbers.size()) ||
        entry.locate() > plan::Locate::View || !InItsSpace(entry)) {
      return false;
    }
    const Tensor listed = code_.Listed(entry);
    TensorType type = TensorType::Of(listed);
    if (!type.IsValid() || !std::all_of(listed.strides, listed.strides + listed.rank, IsSize)) return false;
    const int64_t part_bytes = ElementBytes(type.dtype) / (IsComplex(type.dtype) ? 2 : 1);
    if (entry.offset() % part_bytes != 0) return false;
    if (entry.locate() == plan::Locate::Static) {
      return HasSaneStrides(listed) && static_cast<uint64_t>(listed.ExtentBytes()) <= entry.bytes();
    }
    if (entry.locate() == plan::Locate::Bounded) {
      for (int i = 0; i < type.rank; ++i)
        type.dim_order[i] = static_cast<uint8_t>(std::min<int64_t>(listed.strides[i], kMaxRank));
      if (!type.IsValid() || static_cast<uint64_t>(type.ByteSize()) > entry.bytes()) return false;
    }
    return TakeWords(entry.descriptor(), DescriptorWords(entry.rank()));
  }

  Range RangeOf(uint32_t tensor) const {
    const plan::Tensor& entry = code_.tensors[tensor];
    if (entry.space() < kPorts) return {entry.space(), entry.offset(), entry.bytes()};
    return {kArena, code_.port(entry.space() - kPorts).arena_offset() + entry.offset(), entry.bytes()};
  }

  bool IsScalar(uint32_t tensor, DType dtype) const {
    return tensor < code_.tensors.size() && code_.tensors[tensor].rank() == 0 &&
           static_cast<DType>(code_.tensors[tensor].dtype()) == dtype;
  }

  bool IsWritable(uint32_t tensor) const {
    const plan::Tensor& entry = code_.tensors[tensor];
    const bool is_input = entry.space() >= kPorts && entry.space() - kPorts < code_.inputs.size();
    if (entry.space() == kWeights || is_input) return false;
    if (entry.locate() != plan::Locate::Static) return entry.locate() == plan::Locate::Bounded;
    const Tensor listed = code_.Listed(entry);
    return listed.ElementCount() == 0 || HasDistinctElements(listed);
  }

  Status CheckInstruction(size_t index) {
    const plan::Instruction& instruction = code_.instructions[index];
    const uint64_t count = instruction.input_count() + instruction.output_count() + 2U * instruction.binding_count();
    if (!Within(instruction.operands(), count, code_.operands.size()) ||
        instruction.origin() >= plan_.tables().origins()->size()) {
      return Damaged("its operands are out of range");
    }
    const Operands operands(code_, instruction);
    const size_t target = instruction.target();
    const bool forward = target > index && target <= code_.instructions.size();
    const auto reads = [&](DType dtype) { return operands.inputs.size() == 1 && IsScalar(operands.inputs[0], dtype); };
    bool sound = false;
    switch (instruction.opcode()) {
      case plan::Opcode::Call:
        return CheckCall(instruction, operands);
      case plan::Opcode::Jump:
        sound = forward;
        break;
      case plan::Opcode::JumpIfFalse:
        sound = forward && reads(DType::kBool);
        break;
      case plan::Opcode::LoopBegin:
        sound = forward && reads(DType::kI64) && operands.outputs.size() == 1 &&
                IsScalar(operands.outputs[0], DType::kI64) && IsWritable(operands.outputs[0]) &&
                TakeWords(instruction.words(), kLoopWords);
        break;
      case plan::Opcode::LoopEnd:
        sound = target < index && code_.instructions[target].opcode() == plan::Opcode::LoopBegin;
        break;
    }
    return sound ? Ok() : Damaged("it is not a sound jump or loop");
  }

  Status CheckCall(const plan::Instruction& instruction, const Operands& operands) const {
    const auto exists = [&](uint32_t tensor) { return tensor < code_.tensors.size(); };
    const auto absent_or_exists = [&](uint32_t tensor) { return tensor == kNoTensor || exists(tensor); };
    if (instruction.kernel() >= plan_.tables().kernels()->size() || operands.inputs.size() > kMaxInputs ||
        operands.outputs.size() > kMaxOutputs || instruction.word_count() > kMaxAttributeWords ||
        !Within(instruction.words(), instruction.word_count(), code_.numbers.size()) ||
        !std::all_of(operands.inputs.begin(), operands.inputs.end(), absent_or_exists) ||
        !std::all_of(operands.outputs.begin(), operands.outputs.end(), exists)) {
      return Damaged("its kernel, operands or attributes are out of range");
    }
    for (size_t i = 0; i < operands.bindings.size(); i += 2) {
      if (operands.bindings[i] >= instruction.word_count() || !IsScalar(operands.bindings[i + 1], DType::kI64)) {
        return Damaged("binding {} is damaged", i / 2);
      }
    }
    const Kernel& kernel = plan_.kernel(instruction.kernel());
    if (kernel.view != nullptr) return CheckView(operands);
    PREHEAT_TRY(CheckOverlaps(kernel, instruction, operands));
    return CheckIfStatic(kernel, instruction, operands);
  }

  // A view's listed range must cover all the bytes of the tensor that it views.
  Status CheckView(const Operands& operands) const {
    if (operands.inputs.empty() || operands.inputs[0] == kNoTensor || operands.outputs.size() != 1) {
      return Damaged("a view has one result, of its first operand");
    }
    const plan::Tensor& base = code_.tensors[operands.inputs[0]];
    const plan::Tensor& view = code_.tensors[operands.outputs[0]];
    const bool covers = view.space() == base.space() && view.offset() <= base.offset() &&
                        base.offset() + base.bytes() <= view.offset() + view.bytes();
    return view.locate() == plan::Locate::View && covers ? Ok() : Damaged("a view lies apart from its operand");
  }

  // A kernel may trust an index that it has checked, or a pointer in its scratch, so nothing else may write there.
  Status CheckOverlaps(const Kernel& kernel, const plan::Instruction& instruction, const Operands& operands) const {
    const Range scratch{kArena, instruction.scratch_offset(), instruction.scratch_bytes()};
    if (scratch.offset % kAlignment != 0 || !InArena(scratch.offset, scratch.bytes))
      return Damaged("its scratch is out of range");
    for (size_t o = 0; o < operands.outputs.size(); ++o) {
      const Range output = RangeOf(operands.outputs[o]);
      if (!IsWritable(operands.outputs[o]) || output.Overlaps(scratch)) return Damaged("it may not write result {}", o);
      for (size_t earlier = 0; earlier < o; ++earlier) {
        if (output.Overlaps(RangeOf(operands.outputs[earlier])))
          return Damaged("results {} and {} overlap", earlier, o);
      }
      for (size_t i = 0; i < operands.inputs.size() && !kernel.reads_only_shapes; ++i) {
        if (operands.inputs[i] == kNoTensor) continue;
        const Range input = RangeOf(operands.inputs[i]);
        const bool in_place = o == 0 && (kernel.overwritable_inputs >> i & 1) != 0 && input.offset == output.offset &&
                              code_.tensors[operands.inputs[i]].locate() != plan::Locate::View;
        if ((output.Overlaps(input) && !in_place) || input.Overlaps(scratch))
          return Damaged("it would overwrite operand {}", i);
      }
    }
    return Ok();
  }

  Status CheckIfStatic(const Kernel& kernel, const plan::Instruction& instruction, const Operands& operands) const {
    const ListedCall listed(kernel, code_, instruction);
    const Call& call = listed.call();
    if (call.sizes_are_bounds) return Ok();
    Results results;
    PREHEAT_TRY(InferResults(call, results));
    if (results.size() != operands.outputs.size())
      return Damaged("it has {} results, not {}", results.size(), operands.outputs.size());
    for (size_t i = 0; i < results.size(); ++i)
      PREHEAT_TRY(CheckResult(code_, code_.tensors[operands.outputs[i]], results[i]));
    for (size_t i = 0; i < call.inputs.size() && !kernel.reads_only_shapes; ++i) {
      if (call.inputs[i].present() && RangeOf(operands.inputs[i]).Overlaps(RangeOf(operands.outputs[0]))) {
        PREHEAT_TRY(CheckInPlace(call.inputs[i], call.output()));
      }
    }
    PREHEAT_TRY(CheckUnitAxes(call));
    Scratch need;
    return scratch_rule_ == ScratchRule::kIgnored ? Ok() : CheckScratch(call, instruction, need);
  }

  const Plan& plan_;
  MethodCode code_;
  ScratchRule scratch_rule_;
  uint64_t next_word_ = 0;
};

Status VerifyStates(const Plan& plan) {
  const uint64_t state_bytes = plan.tables().state_bytes();
  uint64_t end = 0;
  for (const plan::StateEntry* entry : *plan.tables().states()) {
    const TensorType type = ReadType(*entry->type());
    if (!type.IsValid() || entry->offset() < end || entry->offset() % kAlignment != 0 ||
        !Within(entry->offset(), type.ByteSize(), state_bytes) ||
        (entry->initial() >= 0 && !Within(entry->initial(), type.ByteSize(), plan.weights().size()))) {
      return Damaged("a state is damaged or out of range");
    }
    end = entry->offset() + type.ByteSize();
  }
  return CheckMemory(state_bytes);
}

template <typename Item>
uint64_t BytesOf(const flatbuffers::Vector<Item>* items) {
  return uint64_t{flatbuffers::VectorLength(items)} * flatbuffers::IndirectHelper<Item>::element_stride;
}

// A flatbuffer may name one long list or string any number of times, which would make the work of verifying it, or the
// copies of its texts, quadratic in its size. No writer of Plans shares them.
bool RepeatsItsParts(const Plan& plan) {
  uint64_t bytes = 0;
  for (const plan::Method* method : *plan.tables().methods()) {
    bytes += method->name()->size();
    for (const auto* ports : {method->inputs(), method->outputs()}) {
      for (const plan::Port* port : *ports) {
        bytes += sizeof(flatbuffers::uoffset_t) + BytesOf<char>(port->text()) + BytesOf<char>(port->name());
        bytes += BytesOf(port->axes());
      }
    }
    for (uint32_t i = 0; i < flatbuffers::VectorLength(method->symbols()); ++i) {
      bytes += sizeof(flatbuffers::uoffset_t) + method->symbols()->Get(i)->name()->size();
    }
    if (const plan::Code* code = method->code()) {
      bytes +=
          BytesOf(code->instructions()) + BytesOf(code->tensors()) + BytesOf(code->inputs()) + BytesOf(code->outputs());
    }
  }
  uint64_t extra_bytes = 0;
  for (uint32_t i = 0; i < flatbuffers::VectorLength(plan.tables().extra_files()); ++i) {
    const plan::ExtraFile& file = *plan.tables().extra_files()->Get(i);
    bytes += file.name()->size();
    if (Within(file.offset(), file.bytes(), plan.weights().size())) extra_bytes += file.bytes();
  }
  return bytes > plan.header().table_bytes || extra_bytes > plan.weights().size();
}

bool IsSoundPort(const plan::Port* port) {
  if (port->type() == nullptr) return port->kind() != plan::Kind::Tensor && port->kind() <= plan::Kind::String;
  const TensorType type = ReadType(*port->type());
  const DType of_number = port->kind() == plan::Kind::Integer   ? DType::kI64
                          : port->kind() == plan::Kind::Real    ? DType::kF64
                          : port->kind() == plan::Kind::Boolean ? DType::kBool
                                                                : DType::kNone;
  return type.IsValid() && (port->kind() == plan::Kind::Tensor || (type.rank == 0 && type.dtype == of_number));
}

// Only an output can be a string that is computed, as a row of bytes.
bool IsSoundOutput(const plan::Port* port) {
  if (port->kind() != plan::Kind::String || port->type() == nullptr) return IsSoundPort(port);
  const TensorType type = ReadType(*port->type());
  return type.IsValid() && type.dtype == DType::kU8 && type.rank == 1;
}

bool HasValidTypes(const plan::Method& method) {
  return std::all_of(method.inputs()->begin(), method.inputs()->end(), IsSoundPort) &&
         std::all_of(method.outputs()->begin(), method.outputs()->end(), IsSoundOutput);
}

bool HasOnlyKinds(const plan::Method& method) {
  const auto is_bare = [](const plan::Port* port) {
    return port->type() == nullptr && port->kind() <= plan::Kind::String;
  };
  return method.outputs()->size() == 0 && std::all_of(method.inputs()->begin(), method.inputs()->end(), is_bare);
}

}  // namespace

Status Verify(const Plan& plan, ScratchRule scratch) {
  if (RepeatsItsParts(plan)) return Damaged("its tables repeat their parts");
  PREHEAT_TRY(VerifyStates(plan));
  for (const plan::Method* method : *plan.tables().methods()) {
    if (!HasSoundAxisRules(*method)) return Damaged("a port's type is damaged");
    if (method->needs_example() && method->code() == nullptr && HasOnlyKinds(*method)) continue;
    if (method->needs_example() || !HasValidTypes(*method)) return Damaged("a port's type is damaged");
    if (method->code() == nullptr) continue;
    CodeVerifier verifier(plan, *method->code(), scratch);
    PREHEAT_TRY(verifier.Run());
    if (!verifier.Matches(*method->inputs(), verifier.code().inputs) ||
        !verifier.Matches(*method->outputs(), verifier.code().outputs)) {
      return Damaged("a method's ports do not match their buffers");
    }
  }
  return Ok();
}

}  // namespace preheat
