#include "prepare/import/operator_names.h"

#include <algorithm>

#include "prepare/import/operators/list.h"
#include "prepare/import/pt2/program.h"
#include "prepare/import/pte/callees.h"
#include "prepare/import/pte/operator_names.h"
#include "prepare/import/pte/program.h"

namespace preheat {
namespace {

// Only importing shows which lowerings the composite operators use. If that fails, as it does without the program's
// data files, they may use any.
Expected<std::set<std::string>> NamesInPte(Bytes file) {
  PREHEAT_ASSIGN(std::set<std::string> names, pte::OperatorNames(file));
  pte::Callees callees({});
  const auto is_composite = [&](const std::string& name) {
    return name == pte::kCpuBackendName || callees.Find(name) != FindOperator(name);
  };
  if (std::none_of(names.begin(), names.end(), is_composite)) return names;
  names.emplace(pte::kCompositesName);
  PREHEAT_ASSIGN(const std::unique_ptr<Graph> graph, pte::ImportProgram({file, {}, {}}));
  for (const std::string_view lowering : graph->lowerings) names.emplace(lowering);
  const auto has_failed = [](const Method& method) { return !method.failure.ok(); };
  if (std::none_of(graph->methods.begin(), graph->methods.end(), has_failed)) return names;
  for (const Operator* op : AllOperators()) names.emplace(op->name);
  return names;
}

}  // namespace

Expected<std::set<std::string>> OperatorNames(Bytes file) {
  std::set<std::string> names;
  PREHEAT_ASSIGN(const std::unique_ptr<Graph> graph, pt2::ImportProgram({file, {}, {}}, &names));
  if (graph == nullptr) return NamesInPte(file);
  for (const std::string_view lowering : graph->lowerings) names.emplace(lowering);
  return names;
}

}  // namespace preheat
