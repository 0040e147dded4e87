// Finds the bytes that a program refers to, in its own file or in its data files. It reads none of them.
#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "prepare/import/import.h"
#include "prepare/import/pte/container.h"

namespace preheat::pte {

class StoredData {
 public:
  // `program` and `sources` must outlive the result.
  static Expected<StoredData> Open(const ProgramFile& program, const ImportSources& sources);

  // Looks up named data. The program and all data files share one namespace of keys.
  Expected<Bytes> Find(std::string_view key) const;
  // Returns the bytes of a constant, or the initial bytes of a state. `type` is the decoded type of `tensor`.
  Expected<Bytes> Contents(const wire::Tensor& tensor, const TensorType& type) const;
  // Adds a constant with these contents to the graph and returns it, or returns the caller's replacement for `name`.
  // `name` may be empty.
  Value* AddWeight(Graph& graph, const TensorType& type, Bytes contents, std::string_view name) const;
  Expected<Bytes> Payload(const wire::Delegate& delegate) const;

 private:
  struct Entry {
    Bytes bytes;
    std::optional<TensorType> type;
    std::string_view file;
  };

  StoredData(const ProgramFile& program, const ImportSources& sources) : program_(&program), sources_(&sources) {}
  Error Add(std::string_view key, const Entry& entry, Budget& budget);
  Error AddDataFile(const DataFile& file);
  Expected<Bytes> External(std::string_view key, const TensorType& type) const;
  Expected<Bytes> Internal(const wire::Tensor& tensor) const;

  const ProgramFile* program_;
  const ImportSources* sources_;
  std::map<std::string_view, Entry> entries_;
  std::vector<AlignedBytes> data_tables_;  // The keys of the data files point into these.
};

}  // namespace preheat::pte
