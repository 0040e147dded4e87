#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "prepare/graph/graph.h"
#include "prepare/import/operators/op_call.h"
#include "support/axis_bound.h"

namespace preheat {

struct DataFile {
  std::string name;  // Error messages call the file by this name.
  Bytes bytes;
};

// Example inputs that give shapes to a method whose file has none. A tensor input has a static, row-major type, and
// every other input is a literal. Trailing arguments that have defaults may be omitted.
struct Example {
  std::string method;
  std::vector<Port> inputs;
};

// A tensor that the caller supplies in place of a named weight.
struct Replacement {
  TensorType type;
  Bytes bytes;
};

struct ImportSources {
  Bytes model;  // The format is detected from the bytes. They may lie at any address, as may those of the data files.
  std::vector<DataFile> data_files;
  OperatorTable custom_operators;  // These take precedence over the built-in operators.
  // Each example becomes one more method of the graph, after the file's own, with one input for each of the example's.
  // A number input stays a run-time value unless preparing the method needed its value.
  std::vector<Example> examples = {};
  std::map<std::string, Replacement, std::less<>> replacements = {};
  // Checking a .ptl's CRCs reads the whole file. A caller that has imported the same bytes before may skip that.
  bool check_crcs = true;
  // What ChooseBounds goes by: the caller's bounds, and the sizes that calls have needed so far.
  std::vector<MethodBound> bounds = {};
  SymbolBounds needed = {};
};

// Imports every method of a file into one graph, whose constants point into `sources`. A method that cannot be imported
// records its `failure`, and the other methods stay usable. The error for a truncated file or one of another format
// says so. The graph's states, weights and extra files do not depend on the examples.
Expected<std::unique_ptr<Graph>> Import(const ImportSources& sources);

}  // namespace preheat
