// The only part of the firmware API that uses the heap and exceptions.
#include <preheat/firmware.h>

#include <exception>

#include "kernels/portable/list.h"
#include "platforms/baremetal/session.h"
#include "prepare/import/eager/operators/as_lowerings.h"
#include "prepare/import/foreign_file.h"
#include "prepare/import/pte/container.h"
#include "prepare/import/pte/program.h"
#include "prepare/prepare.h"
#include "runtime/call_rules.h"
#include "support/digest.h"
#include "support/write_plan.h"

// The composite operators are left out, since they and their interpreter would take too much flash.
const preheat::Operator* preheat::eager::CompositeLowerings::Find(std::string_view, bool) { return nullptr; }

namespace preheat::firmware {
namespace {

KernelList KernelsOfThisCore() {
  for (const Target& target : FirmwareTargets()) {
    if (std::string_view(target.name) == PREHEAT_CORE) return target.kernels();
  }
  return {};
}

const void* KernelAt(size_t index) {
  for (const KernelList list : {KernelsOfThisCore(), PortableKernels()}) {
    if (index < list.size()) return list[index];
    index -= list.size();
  }
  return nullptr;
}

Error CheckBuffers(Bytes model, Bytes plan) {
  constexpr uintptr_t kReaderAlignment = 16;
  if (AddressOf(model.data()) % kReaderAlignment != 0) {
    return BadArgument("the model must be aligned to {} bytes", kReaderAlignment);
  }
  if (AddressOf(plan.data()) % kAlignment != 0) return BadArgument("a Plan must be aligned to {} bytes", kAlignment);
  if (Overlap(model, plan)) return BadArgument("the Plan's buffer overlaps the model");
  return {};
}

Error PrepareInto(Bytes model, Span<std::byte> plan, size_t& plan_bytes) {
  PREHEAT_TRY(CheckBuffers(model, plan));
  if (!pte::IsProgram(model) && !pte::IsBundle(model)) return RefuseForeignFile(model, "a .pte model");
  PREHEAT_ASSIGN(const Target* const target, FindFirmwareTarget(PREHEAT_CORE));
  PREHEAT_ASSIGN(const std::unique_ptr<Graph> graph, pte::ImportProgram({model, {}, {}}));
  std::vector<Method*> methods;
  for (Method& method : graph->methods) methods.push_back(&method);
  const PlanStamp stamp{graph->states.empty() ? 0 : Digest().Add(model).value()};
  PREHEAT_ASSIGN(const PlanImage image, Prepare(*graph, methods, PrepareOptions(*target), stamp));

  plan_bytes = static_cast<size_t>(std::min<uint64_t>(image.total_bytes, SIZE_MAX));
  if (static_cast<uint64_t>(image.total_bytes) > plan.size()) {
    return Error(Code::kOutOfMemory, "the Plan's buffer has {} bytes, but needs {}", plan.size(), image.total_bytes);
  }
  return WritePlanToBuffer(image, plan.data());
}

}  // namespace
}  // namespace preheat::firmware

const preheat_fw_kernels preheat_fw_all_kernels = {PREHEAT_CORE, preheat::firmware::KernelAt, nullptr, 0, 0};

preheat_status preheat_fw_prepare(preheat_fw* fw, const void* model, size_t model_bytes, void* plan, size_t capacity,
                                  size_t* plan_bytes) {
  preheat::firmware::Session& session = preheat::firmware::Session::Of(fw);
  session.Close();  // The open Plan may lie in the buffer that is about to be overwritten.
  *plan_bytes = 0;
  try {
    const preheat::Error error =
        preheat::firmware::PrepareInto({static_cast<const std::byte*>(model), model != nullptr ? model_bytes : 0},
                                       {static_cast<std::byte*>(plan), plan != nullptr ? capacity : 0}, *plan_bytes);
    if (!error.ok()) return session.Report(error.code(), error.message().c_str());
  } catch (const std::exception&) {  // Only the standard containers throw.
    return session.Report(preheat::Code::kOutOfMemory, "the heap is too small to prepare this model");
  }
  return preheat_fw_open(fw, plan, *plan_bytes, &preheat_fw_all_kernels);
}
