#pragma once

#include <memory>
#include <string>
#include <vector>

#include "prepare/graph/graph.h"
#include "prepare/import/operators/op_call.h"

namespace preheat {

struct DataFile {
  std::string name;  // For messages.
  Bytes bytes;
};

struct ImportSources {
  Bytes model;  // Told apart by content. At least 16-byte aligned, as are the data files.
  std::vector<DataFile> data_files;
  OperatorTable custom_operators;  // Looked up first.
};

// Lifts every method of a file into one graph, whose slots point into the sources. A method that cannot be lifted keeps
// its `failure`, and leaves the others usable. A foreign or cut-short file is named for what it is.
Expected<std::unique_ptr<Graph>> Import(const ImportSources& sources);

}  // namespace preheat
