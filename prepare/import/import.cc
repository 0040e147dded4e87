#include "prepare/import/import.h"

#include "prepare/import/foreign_file.h"
#include "prepare/import/pt2/program.h"
#include "prepare/import/pte/container.h"
#include "prepare/import/pte/program.h"
#include "prepare/import/ptl/program.h"

namespace preheat {
namespace {

Expected<std::unique_ptr<Graph>> ImportByContent(const ImportSources& sources) {
  if (pte::IsProgram(sources.model) || pte::IsBundle(sources.model)) return pte::ImportProgram(sources);
  Expected<std::unique_ptr<Graph>> graph = pt2::ImportProgram(sources);
  if (graph.ok() && *graph == nullptr) graph = ptl::ImportProgram(sources);
  if (!graph.ok() || *graph != nullptr) return graph;
  return RefuseForeignFile(sources.model, "a .pte model");
}

int64_t TotalBytes(const ImportSources& sources) {
  uint64_t bytes = sources.model.size();
  for (const DataFile& file : sources.data_files) bytes += file.bytes.size();
  for (const auto& [name, replacement] : sources.replacements) bytes += replacement.bytes.size();
  return static_cast<int64_t>(bytes);
}

}  // namespace

Expected<std::unique_ptr<Graph>> Import(const ImportSources& sources) {
  PREHEAT_ASSIGN(std::unique_ptr<Graph> graph, ImportByContent(sources));
  graph->work_budget.source_bytes = TotalBytes(sources);
  return graph;
}

}  // namespace preheat
