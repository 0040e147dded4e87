// A file's objects, tensors and code, as they are when PyTorch has loaded it.
#pragma once

#include <memory>

#include "prepare/import/ptl/file/bytecode.h"
#include "prepare/import/ptl/weights.h"

namespace preheat::ptl {

struct Module {
  explicit Module(Graph& graph) : loader(graph, *graph.AddRegion(), heap) {}

  Heap heap;
  Machine loader;  // Owns the views of the module's tensors.
  Bytecode bytecode;
  int64_t operator_version = 0;
  Item root;
  std::vector<const Function*> methods;  // The methods of the root module.
  Holders holders;
  int64_t budget = 0;  // The work budget of each run over the code.
};

// Returns a function's name without that of its class.
std::string_view MethodName(const Function& function);

// Adds the weights and the extra files to the graph.
Expected<std::unique_ptr<Module>> LoadModule(const Archive& archive, const ImportSources& sources, Graph& graph);

}  // namespace preheat::ptl
