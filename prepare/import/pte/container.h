// The outer layers of .pte, .ptd and .bpte files: headers, a verified flatbuffer, and the segments behind it.
#pragma once

#include <cstring>
#include <string_view>
#include <vector>

#include "prepare/import/aligned_bytes.h"
#include "schema/bundled_program_generated.h"
#include "schema/flat_tensor_generated.h"
#include "schema/program_generated.h"
#include "support/error.h"

namespace preheat::pte {

bool IsProgram(Bytes file);
bool IsBundle(Bytes file);
bool IsArchive(Bytes file);

// FlatBuffers omits empty fields. Items and Text read an absent field as empty.
template <typename T>
const flatbuffers::Vector<T>& Items(const flatbuffers::Vector<T>* vector) {
  static constexpr flatbuffers::uoffset_t kEmpty[2] = {};
  return vector != nullptr ? *vector : *reinterpret_cast<const flatbuffers::Vector<T>*>(kEmpty);
}
inline std::string_view Text(const flatbuffers::String* text) {
  return text != nullptr ? std::string_view(text->c_str(), text->size()) : std::string_view();
}
// Returns the table at `index`, or null if the index is out of range.
template <typename Table>
const Table* ItemAt(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables, uint64_t index) {
  return index < Items(tables).size() ? tables->Get(static_cast<flatbuffers::uoffset_t>(index)) : nullptr;
}

// Reads an item by memcpy, because the FlatBuffers verifier does not check the alignment of items wider than 4 bytes.
template <typename Number>
Number WideItem(const flatbuffers::Vector<Number>& numbers, size_t index) {
  Number number = 0;
  std::memcpy(&number, numbers.Data() + index * sizeof(number), sizeof(number));
  return flatbuffers::EndianScalar(number);
}

// Limits the work that a file can cause. A flatbuffer may refer to one long list or string many times, so readers spend
// budget on each item that they visit.
class Budget {
 public:
  explicit Budget(size_t flatbuffer_bytes) : left_(4 * uint64_t{flatbuffer_bytes} + (1 << 16)) {}
  Error Spend(size_t items);

 private:
  uint64_t left_;
};

// The segments of a file, each checked to lie within it.
class Segments {
 public:
  using List = flatbuffers::Vector<flatbuffers::Offset<wire::Segment>>;

  static Expected<Segments> Locate(Bytes file, uint64_t base, const List* list);

  // Returns the bytes of a segment from `offset` to its end.
  Expected<Bytes> Get(uint32_t index, uint64_t offset = 0) const;

 private:
  std::vector<Bytes> segments_;
};

struct ProgramFile {
  const wire::Program* root;
  AlignedBytes flatbuffer;
  Segments segments;
};

struct ArchiveFile {
  const flatbuffers::Vector<flatbuffers::Offset<wire::ptd::Entry>>* entries;
  const flatbuffers::Vector<flatbuffers::Offset<wire::ptd::LegacyTensor>>* legacy_tensors;
  AlignedBytes flatbuffer;
  Segments segments;
};

// Opens a .pte, or the program inside a .bpte.
Expected<ProgramFile> OpenProgram(Bytes file);
Expected<ArchiveFile> OpenArchive(Bytes file);
// The result points into `file`.
Expected<const wire::bpte::Bundle*> OpenBundle(const AlignedBytes& file);

// Decodes a tensor's type. On success the type is valid and static.
Expected<TensorType> DecodeType(int8_t scalar_type, const flatbuffers::Vector<int32_t>* sizes,
                                const flatbuffers::Vector<uint8_t>* dim_order);

}  // namespace preheat::pte
