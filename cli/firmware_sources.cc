#include "cli/firmware_sources.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>
#include <utility>

#include "cli/source_text.h"
#include "cli/text.h"
#include "kernels/portable/list.h"
#include "prepare/targets/target.h"
#include "runtime/arena_size.h"
#include "runtime/instruction.h"
#include "runtime/undo_log.h"

namespace preheat::cli {
namespace {

constexpr char kApiSource[] = "platforms/baremetal/firmware.cc";

const Kernel* FindKernel(std::string_view name, const Target& target) {
  for (const KernelList list : {target.kernels(), PortableKernels()}) {
    for (const Kernel* kernel : list) {
      if (name == kernel->name) return kernel;
    }
  }
  return nullptr;
}

// Finds the parts of the runtime that a linked Plan needs.
std::set<Part> PartsUsedBy(const Plan& plan) {
  std::set<Part> parts;
  if (plan.tables().state_bytes() > 0) parts.insert(Part::kState);
  for (const plan::Method* method : *plan.tables().methods()) {
    if (method->code() == nullptr) continue;
    for (const auto* ports : {method->inputs(), method->outputs()}) {
      for (const plan::Port* port : *ports) {
        if (port->kind() != plan::Kind::Tensor) parts.insert(Part::kScalarPorts);
      }
    }
    const MethodCode code(*method->code());
    for (const plan::Tensor& tensor : code.tensors) {
      if (tensor.locate() != plan::Locate::Static) parts.insert(Part::kDynamicShapes);
    }
    for (const plan::Instruction& instruction : code.instructions) {
      if (instruction.input_count() + instruction.output_count() > kFewOperands) parts.insert(Part::kManyOperands);
      if (instruction.opcode() != plan::Opcode::Call) {
        parts.insert(Part::kControlFlow);
      } else if (ListedCall(plan.kernel(instruction.kernel()), code, instruction).call().sizes_are_bounds) {
        parts.insert(Part::kDynamicShapes);
      }
    }
  }
  return parts;
}

// Makes text from a model file safe for a C comment, by replacing everything that could end the comment or join its
// lines.
std::string CommentText(std::string_view text) {
  constexpr size_t kMaxLength = 64;
  std::string safe(text.substr(0, kMaxLength));
  const auto is_unsafe = [](unsigned char c) { return c > 'z' || (std::isalnum(c) == 0 && c != '.'); };
  std::replace_if(safe.begin(), safe.end(), is_unsafe, '_');
  return safe;
}

std::string PortText(const plan::Port& port) {
  if (port.type() == nullptr) return "fixed by the export";
  const TensorType type = ReadType(*port.type());
  const std::vector<int64_t> dim_order(type.dim_order, type.dim_order + type.rank);
  return type.IsRowMajor() ? ToString(type) : Format("{} in dim order {}", type, Span<const int64_t>(dim_order));
}

std::string PortName(const plan::Port& port) {
  return port.name() != nullptr ? Format(" ({})", CommentText(port.name()->string_view())) : "";
}

// Spells bytes as a C string literal, which compilers read many times faster than a list of numbers.
std::string BytesLiteral(Bytes bytes) {
  constexpr size_t kBytesPerLine = 28;
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i % kBytesPerLine == 0) text += i == 0 ? "    \"" : "\"\n    \"";
    text += '\\';
    for (const int shift : {6, 3, 0}) text += static_cast<char>('0' + (std::to_integer<int>(bytes[i]) >> shift & 7));
  }
  return text + '"';
}

}  // namespace

FirmwareSources::FirmwareSources(const SavedPlan& plan, std::string name, std::string core, bool takes_updates)
    : plan_(plan), name_(std::move(name)), core_(std::move(core)) {
  const Expected<const Target*> target = FindFirmwareTarget(core_);
  if (!target.ok()) throw std::runtime_error(target.error().message());
  const std::string prepared_for = flatbuffers::GetString(plan.tables().target());
  if (!prepared_for.empty() && prepared_for != core_) {
    throw std::runtime_error(Format("the Plan is for {}, not for {}", Quote(prepared_for), core_));
  }
  std::vector<const Kernel*> linked;
  for (const flatbuffers::String* kernel : *plan.tables().kernels()) {
    if (linked.emplace_back(FindKernel(kernel->string_view(), **target)) == nullptr) {
      throw std::runtime_error(
          Format("firmware has no kernel {}: prepare the model with --target {}", Quote(kernel->string_view()), core_));
    }
  }
  const Plan verified = plan.Link(linked);
  state_bytes_ = plan.tables().state_bytes() + UndoLogBytes(verified);
  for (const plan::Method* method : *plan.tables().methods()) {
    if (method->code() != nullptr)
      arena_bytes_ = std::max(arena_bytes_, ArenaBytesWithoutInputs(MethodCode(*method->code())));
  }
  parts_ = takes_updates ? std::set{Part::kUpdates} : PartsUsedBy(verified);
  for (const Kernel* kernel : linked) kernels_.push_back(FindKernelSource(kernel->name));
}

std::string FirmwareSources::Macro(const std::string& suffix, uint64_t value) const {
  std::string prefix = name_;
  for (char& c : prefix) c = static_cast<char>(std::toupper(c));
  return Format("#define {}_{} {}\n", prefix, suffix, value);
}

std::string FirmwareSources::MethodText(const plan::Method& method, bool is_default) const {
  std::string text = Format("\n/* Method {}\n", CommentText(method.name()->string_view()));
  std::string macros;
  for (uint32_t i = 0; i < method.inputs()->size(); ++i) {
    const plan::Port& port = *method.inputs()->Get(i);
    text += Format(" *   input {}{}: {}", i, PortName(port), PortText(port));
    if (port.type() != nullptr) {
      const int64_t bytes = ReadType(*port.type()).ByteSize() + kOverreadBytes;
      text += Format(", {} bytes with its padding", bytes);
      if (is_default) macros += Macro(Format("INPUT_{}_BYTES", i), bytes);
    }
    text += '\n';
  }
  for (uint32_t i = 0; i < method.outputs()->size(); ++i) {
    const plan::Port& port = *method.outputs()->Get(i);
    text += Format(" *   output {}{}: {}\n", i, PortName(port), PortText(port));
  }
  return text + " */\n" + macros;
}

std::string FirmwareSources::Header() const {
  const auto& methods = *plan_.tables().methods();
  std::string methods_text;
  bool has_default = false;
  for (const plan::Method* method : methods) {
    if (method->code() == nullptr) continue;
    const bool is_default = !has_default && (methods.size() == 1 || method->name()->string_view() == "forward");
    has_default = has_default || is_default;
    methods_text += MethodText(*method, is_default);
  }
  return Format(R"(/* Written by `preheat embed`, for {}. */
#pragma once

#include <preheat/firmware.h>

{}{}{}{}
#ifdef __cplusplus
extern "C" {
#endif

extern const unsigned char {}_plan[];
extern const preheat_fw_kernels {}_kernels;

#ifdef __cplusplus
}
#endif
)",
                core_, Macro("PLAN_BYTES", plan_.bytes().size()), Macro("ARENA_BYTES", arena_bytes_),
                Macro("STATE_BYTES", state_bytes_), methods_text, name_, name_);
}

std::string FirmwareSources::Source() const {
  uint32_t part_bits = 0;
  for (const Part part : parts_) part_bits |= PartBits({static_cast<int>(part)});
  return Format(R"(// Written by `preheat embed`.
#include "{}.h"

{}
static const void* KernelAt(size_t index) { return kKernels[index]; }

const preheat_fw_kernels {}_kernels = {"{}", KernelAt, {}_plan, {}, {}};

PREHEAT_FW_ALIGNED const unsigned char {}_plan[] =
{};
)",
                name_, KernelArrayText(kernels_, "kKernels"), name_, core_, name_, arena_bytes_, part_bits, name_,
                BytesLiteral(plan_.bytes()));
}

std::string FirmwareSources::FileList() const {
  std::set<DType> dtypes;
  for (const plan::Method* method : *plan_.tables().methods()) {
    if (method->code() == nullptr) continue;
    for (const plan::Tensor* tensor : *method->code()->tensors()) dtypes.insert(static_cast<DType>(tensor->dtype()));
  }
  std::vector<std::string_view> roots = {kApiSource};
  for (const KernelSource* kernel : kernels_) roots.push_back(kernel->path);
  const SourceFiles files = FilesNeededBy(roots);

  std::string text =
      Format("# Written by `preheat embed`, for platforms/baremetal/preheat.mk.\nPREHEAT_MODELS += {}\n", name_);
  for (const DType dtype : dtypes) text += Format("# {}\nPREHEAT_DTYPES += {}\n", dtype, static_cast<int>(dtype));
  for (const Part part : parts_) text += Format("PREHEAT_PARTS += {}\n", static_cast<int>(part));
  for (const std::string& path : files.preheat) text += Format("PREHEAT_SOURCES += {}\n", path);
  for (const std::string& path : files.xnnpack) text += Format("PREHEAT_XNNPACK_SOURCES += {}\n", path);
  return text;
}

}  // namespace preheat::cli
