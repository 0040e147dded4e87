// The framing of an XNNPACK payload: a verified graph, and the bytes of its constants.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "schema/xnnpack_generated.h"
#include "support/error.h"

namespace preheat {

class XnnpackPayload {
 public:
  using DataFinder = std::function<Expected<Bytes>(std::string_view key)>;

  static Expected<XnnpackPayload> Open(Bytes payload);

  const xnn::Graph& graph() const { return *xnn::GetGraph(Root()); }
  size_t graph_bytes() const { return flatbuffer_.size(); }

  // Both give bytes that live as long as the file does.
  Expected<Bytes> Constant(uint32_t index, const DataFinder& find_data) const;
  template <typename T>
  Bytes BytesOf(const flatbuffers::Vector<T>* vector) const {
    if (vector == nullptr) return {};
    return flatbuffer_.subspan(vector->Data() - Root(), size_t{vector->size()} * sizeof(T));
  }

 private:
  const uint8_t* Root() const;

  Bytes flatbuffer_;
  std::vector<uint64_t> aligned_copy_;  // Of a flatbuffer that cannot be read where it lies.
  bool has_header_ = false;
  Bytes constant_area_;
};

// An absent vector is an empty one.
inline std::vector<int64_t> Numbers(const flatbuffers::Vector<uint32_t>* vector) {
  return vector == nullptr ? std::vector<int64_t>() : std::vector<int64_t>(vector->begin(), vector->end());
}

}  // namespace preheat
