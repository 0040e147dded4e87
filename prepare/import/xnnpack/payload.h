// The framing of an XNNPACK payload: a verified graph, and the bytes of its constants.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "prepare/import/aligned_bytes.h"
#include "schema/xnnpack_generated.h"
#include "support/error.h"

namespace preheat {

class XnnpackPayload {
 public:
  using DataFinder = std::function<Expected<Bytes>(std::string_view key)>;

  static Expected<XnnpackPayload> Open(Bytes payload);

  const xnn::Graph& graph() const { return *xnn::GetGraph(flatbuffer_.data()); }
  size_t graph_bytes() const { return flatbuffer_.size(); }

  // Constant and BytesOf return bytes that point into the file, even if the graph was copied for alignment.
  Expected<Bytes> Constant(uint32_t index, const DataFinder& find_data) const;
  template <typename T>
  Bytes BytesOf(const flatbuffers::Vector<T>* vector) const {
    return flatbuffer_.InFile(vector);
  }

 private:
  AlignedBytes flatbuffer_;
  bool has_header_ = false;
  Bytes constant_area_;
};

// Widens a vector of numbers to int64_t. An absent vector counts as empty.
inline std::vector<int64_t> Numbers(const flatbuffers::Vector<uint32_t>* vector) {
  return vector == nullptr ? std::vector<int64_t>() : std::vector<int64_t>(vector->begin(), vector->end());
}

}  // namespace preheat
