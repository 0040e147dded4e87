#include "cli/saved_plan.h"

#include <stdexcept>

#include "runtime/checksums.h"

namespace preheat::cli {
namespace {

Memory MapOrThrow(const std::string& path) {
  Expected<MappedFile> file = MapFile(DefaultPlatform(), path);
  if (!file.ok()) throw std::runtime_error(file.error().In("cannot open " + Quote(path)).message());
  return std::move(file->memory);
}

}  // namespace

SavedPlan::SavedPlan(const std::string& path) : memory_(MapOrThrow(path)) {
  Error error = plan_.Open(memory_);
  if (error.ok()) error = CheckHeaderAndTables(plan_);
  if (error.ok()) error = CheckWeights(plan_);
  if (!error.ok()) throw std::runtime_error(error.In(Quote(path)).message());
}

bool SavedPlan::IsPlan(const std::string& path) { return Plan::HasMagic(MapOrThrow(path)); }

std::set<std::string> SavedPlan::KernelNames() const {
  std::set<std::string> names;
  for (const flatbuffers::String* name : *tables().kernels()) names.insert(name->str());
  return names;
}

Plan SavedPlan::Link(KernelList kernels) const {
  Plan linked = plan_;
  const Error error = linked.Link(kernels);
  if (!error.ok()) throw std::runtime_error(error.In("the Plan is not sound").message());
  return linked;
}

}  // namespace preheat::cli
