#include "prepare/import/ptl/program.h"

#include <algorithm>

#include "prepare/import/ptl/interpreter.h"
#include "prepare/import/ptl/ports.h"
#include "prepare/import/ptl/states.h"
#include "support/large_stack.h"

namespace preheat::ptl {
namespace {

Error Lower(Module& module, const States& states, const Function& function, const Example& example, OpenNumbers open,
            Graph& graph, Method& method) {
  method.body = graph.AddRegion();
  module.heap.SetBudget(module.budget);
  const Heap::Scope scope(module.heap);
  Machine m(graph, *method.body, module.heap);
  Items arguments = TakeInputs(m, function, module.bytecode, example, open, method);
  arguments.insert(arguments.begin(), module.root);
  const Values before = states.Enter(m);

  Interpreter interpreter(m, module.bytecode, {{module.operator_version}, false, open != OpenNumbers::kNone});
  Values results = GiveOutputs(m, interpreter.Call(function, std::move(arguments)), method);
  const Values after = m.ok() ? states.Leave(m) : Values();
  PREHEAT_TRY(m.b.TakeError());

  // The results are yielded first, so that a state which is only returned, or only assigned to another, counts as used.
  Graph::SetInputs(*method.body->yield, results);
  std::map<const Value*, int> uses;
  for (const Value* value : after) ++uses[value];
  for (size_t i = 0; i < before.size(); ++i) {
    if (after[i] == before[i] && before[i]->users.empty() && uses[before[i]] == 1) continue;
    method.states.push_back(i);
    method.body->parameters.push_back(before[i]);
    results.push_back(after[i]);
  }
  interpreter.flow().KeepChecks(results);
  m.b.Yield(results);
  return m.b.TakeError();
}

// Lowers a method for one example. Number inputs remain run-time values if no shape or loop depends on them, so that
// another value needs no other Plan.
Method LowerExample(Module& module, const States& states, const Example& example, Graph& graph) {
  const auto is_named = [&](const Function* function) { return MethodName(*function) == example.method; };
  const auto found = std::find_if(module.methods.begin(), module.methods.end(), is_named);
  const auto has = [&](PortKind kind) {
    return std::any_of(example.inputs.begin(), example.inputs.end(),
                       [&](const Port& port) { return port.kind == kind; });
  };
  const bool has_integers = has(PortKind::kInt) || has(PortKind::kBool);
  Method method;
  for (const OpenNumbers open : {OpenNumbers::kAll, OpenNumbers::kReals, OpenNumbers::kNone}) {
    if ((open == OpenNumbers::kAll && !has_integers) || (open == OpenNumbers::kReals && !has(PortKind::kDouble)))
      continue;
    method = {};
    method.name = example.method;
    method.failure = found == module.methods.end() ? BadArgument("the file has no such method")
                                                   : Lower(module, states, **found, example, open, graph, method);
    if (method.failure.ok()) return method;
  }
  method.outputs.clear();
  return method;
}

Expected<std::unique_ptr<Graph>> ImportZip(const ImportSources& sources) {
  auto graph = std::make_unique<Graph>();
  PREHEAT_ASSIGN(const std::optional<Archive> archive, ReadArchive(sources.model, *graph, sources.check_crcs));
  if (!archive) return std::unique_ptr<Graph>();
  PREHEAT_ASSIGN(const std::unique_ptr<Module> module, LoadModule(*archive, sources, *graph));

  module->heap.SetBudget(module->budget);
  PREHEAT_ASSIGN(const Mutations mutations,
                 AnalyzeMutations(module->bytecode, module->methods, module->root, module->heap));
  PREHEAT_ASSIGN(const States states, States::Find(*module, mutations));
  for (const Function* function : module->methods) {
    Method& method = graph->methods.emplace_back();
    method.name = MethodName(*function);
    method.inputs = DeclaredInputs(*function, module->bytecode);
    method.needs_example = true;
    module->heap.Spend(method.inputs.size() * 2 * sizeof(Port));
    if (module->heap.exhausted()) return Unsupported("the module has too many methods");
  }
  for (const Example& example : sources.examples)
    graph->methods.push_back(LowerExample(*module, states, example, *graph));
  return graph;
}

}  // namespace

Expected<std::unique_ptr<Graph>> ImportProgram(const ImportSources& sources) {
  Expected<std::unique_ptr<Graph>> graph = std::unique_ptr<Graph>();
  // The interpreter recurses for each nested branch, loop and call, and takes about 400 KiB of stack at the limits.
  if (IsZip(sources.model)) RunOnLargeStack([&] { graph = ImportZip(sources); });
  return graph;
}

}  // namespace preheat::ptl
