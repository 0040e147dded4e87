#include "prepare/import/pte/program.h"

#include "prepare/import/pte/ports.h"
#include "prepare/import/pte/states.h"

namespace preheat::pte {
namespace {

// Delegate graphs may add up to this much more than the file, because an unrolled recurrent network calls the same
// payload at every step.
constexpr size_t kSpareDelegateBytes = size_t{32} << 20;

Error Analyze(const wire::Method& stored, const DecodeContext& context, AnalyzedMethod& method) {
  PREHEAT_TRY(DecodeMethod(stored, context, method.code));
  PREHEAT_ASSIGN(method.body, RecoverControlFlow(method.code));
  PREHEAT_ASSIGN(method.aliases, FindAliases(method.code, method.body));
  return {};
}

}  // namespace

Expected<std::unique_ptr<Graph>> ImportProgram(const ImportSources& sources) {
  PREHEAT_ASSIGN(const ProgramFile file, OpenProgram(sources.model));
  PREHEAT_ASSIGN(const StoredData data, StoredData::Open(file, sources));
  if (Items(file.root->methods()).size() == 0) return BadModel("the program has no methods");

  auto graph = std::make_unique<Graph>();
  Budget budget(file.flatbuffer.size());
  Budget delegate_budget(sources.model.size() + kSpareDelegateBytes);
  Callees callees(sources.custom_operators);
  const DecodeContext context{data, callees, budget, delegate_budget};
  std::vector<AnalyzedMethod> analyzed;
  std::set<std::string_view> names;
  for (const wire::Method* stored : *file.root->methods()) {
    const std::string_view name = Text(stored->name());
    PREHEAT_TRY(budget.Spend(name.size()));
    if (!names.insert(name).second) return BadModel("the program has two methods named {}", Quote(name));
    Method& method = graph->methods.emplace_back();
    method.name = name;
    method.failure = Analyze(*stored, context, analyzed.emplace_back());
    DescribePorts(analyzed.back().code, method);
  }
  LinkStates(*file.root, analyzed, data, *graph);
  for (size_t i = 0; i < analyzed.size(); ++i) {
    Method& method = graph->methods[i];
    if (method.failure.ok()) method.failure = LowerMethod(analyzed[i], data, callees, *graph, method);
  }
  return graph;
}

}  // namespace preheat::pte
