#pragma once

#include <memory>
#include <vector>

#include "api/preparer.h"
#include "prepare/import/import.h"

namespace preheat {

// All that a model's graph is made from: its file, its data files, and what replaces its weights.
class ModelFiles {
 public:
  // The arguments are kept.
  ModelFiles(Platform& platform, Source& source, const Options& options, const CustomOperators& custom);

  // Maps the files that the options name.
  Error Open();

  // Lists the model, then the data files, then the .safetensors files.
  std::vector<Source*> Sources();

  // Fails if a file has been overwritten since it was opened. Call it before and after reading a graph's constants.
  Error CheckUnchanged();

  // Returns the hash that ties a snapshot to the model. It does not depend on the order of the files, or on where the
  // replacements come from.
  Expected<uint64_t> HashContents();

  // Fails if writing a Plan to `path` would replace one of the files.
  Error CheckNoneIsAt(const std::string& path);

  // Has later imports plan the methods that can grow for these sizes.
  void SetNeededBounds(SymbolBounds needed) { needed_ = std::move(needed); }

  // Imports the model with the options' bounds and replacements. Each variant adds a method after the file's own.
  Expected<std::unique_ptr<Graph>> Import(const std::vector<Preparer::Variant>& variants);

 private:
  Error ReadReplacements(ImportSources& sources) const;
  Error ApplyOptionBounds(Graph& graph, size_t method_count) const;

  Platform& platform_;
  Source& source_;
  const Options& options_;
  const CustomOperators& custom_;
  std::vector<Source> others_;  // The data files, and then the .safetensors files.
  SymbolBounds needed_;
  bool has_been_imported_ = false;
};

}  // namespace preheat
