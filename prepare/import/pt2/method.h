#pragma once

#include "prepare/import/pt2/callees.h"
#include "prepare/import/pt2/weights.h"

namespace preheat::pt2 {

// What all programs of an archive share while they are imported.
struct Importer {
  const ImportSources& sources;
  Graph& graph;
  Heap& heap;
  Callees& callees;
  size_t method_count;
};

// Fills in a method, which has its name, from an ExportedProgram. What is wrong with the program becomes the method's
// `failure`. The result is an error only if the caller's bounds do not fit it.
Error ImportMethod(const Importer& importer, const Json& program, const Weights::ByName& weights, Method& method);

}  // namespace preheat::pt2
