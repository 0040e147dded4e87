#include "prepare/import/operator_names.h"

#include "prepare/import/pt2/program.h"
#include "prepare/import/pte/operator_names.h"

namespace preheat {

Expected<std::set<std::string>> OperatorNames(Bytes file) {
  std::set<std::string> names;
  PREHEAT_ASSIGN(const std::unique_ptr<Graph> graph, pt2::ImportProgram({file, {}, {}}, &names));
  if (graph == nullptr) return pte::OperatorNames(file);
  for (const std::string_view lowering : graph->lowerings) names.emplace(lowering);
  return names;
}

}  // namespace preheat
