#include "prepare/import/pte/container.h"

#include <algorithm>
#include <cstring>

#include "prepare/import/foreign_file.h"
#include "prepare/import/operators/op_call.h"

namespace preheat::pte {
namespace {

constexpr size_t kIdentifierAt = 4;
constexpr size_t kHeaderAt = 8;  // The header has four letters, its own length as a u32, and then u64 fields.
constexpr size_t kFieldsAt = 16;

bool HasMark(Bytes file, size_t offset, std::string_view mark) {
  return file.size() >= offset + mark.size() && std::memcmp(file.data() + offset, mark.data(), mark.size()) == 0;
}

template <typename Number>
Number NumberAt(Bytes file, size_t offset) {
  Number number = 0;
  std::memcpy(&number, file.data() + offset, sizeof(number));
  return flatbuffers::EndianScalar(number);
}

uint64_t HeaderField(Bytes file, size_t index) {
  return NumberAt<uint64_t>(file, kFieldsAt + index * sizeof(uint64_t));
}

uint64_t ClampedSum(uint64_t a, uint64_t b) { return a + std::min(b, UINT64_MAX - a); }

Error RequireBytes(Bytes file, uint64_t needed) {
  if (needed <= file.size()) return {};
  return BadModel("the file is cut short: it has {} bytes, but needs at least {}", file.size(), needed);
}

// Checks the header's length, and returns the number of its u64 fields.
Expected<size_t> CheckHeader(Bytes file, size_t min_fields) {
  const size_t min_end = kFieldsAt + min_fields * sizeof(uint64_t);
  PREHEAT_TRY(RequireBytes(file, min_end));
  const uint64_t end = kHeaderAt + uint64_t{NumberAt<uint32_t>(file, kHeaderAt + 4)};
  if (end < min_end) return BadModel("the file is damaged: its header has only {} bytes", end - kHeaderAt);
  PREHEAT_TRY(RequireBytes(file, end));
  return static_cast<size_t>((end - kFieldsAt) / sizeof(uint64_t));
}

template <typename Root>
Expected<const Root*> Verify(const AlignedBytes& buffer) {
  if (buffer.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return BadModel("the file is damaged: its tables exceed 2 GiB");
  const auto* start = buffer.data();
  flatbuffers::Verifier::Options options;
  // A table and its reference take at least 8 bytes. Only shared tables can exceed this count, and those could make
  // verifying take unbounded time.
  options.max_tables = static_cast<flatbuffers::uoffset_t>(buffer.size() / 8 + 1024);
  flatbuffers::Verifier verifier(start, buffer.size(), options);
  if (!verifier.VerifyBuffer<Root>(nullptr)) {
    return BadModel("the file is damaged or cut short: its tables do not fit together within {} bytes", buffer.size());
  }
  return flatbuffers::GetRoot<Root>(start);
}

Expected<ProgramFile> OpenBareProgram(Bytes file) {
  Bytes flatbuffer = file;
  uint64_t segment_base = 0;
  if (HasMark(file, kHeaderAt, "eh00")) {
    PREHEAT_ASSIGN(const size_t fields, CheckHeader(file, 2));
    segment_base = HeaderField(file, 1);
    const uint64_t segment_bytes = fields > 2 ? HeaderField(file, 2) : 0;
    const uint64_t segments_end = segment_bytes > 0 ? ClampedSum(segment_base, segment_bytes) : 0;
    PREHEAT_TRY(RequireBytes(file, std::max(HeaderField(file, 0), segments_end)));
    flatbuffer = file.subspan(0, HeaderField(file, 0));
  }
  const AlignedBytes tables(flatbuffer);
  PREHEAT_ASSIGN(const wire::Program* root, Verify<wire::Program>(tables));
  if (root->version() != 0) return Unsupported("version {} of the .pte format is not supported", root->version());
  PREHEAT_ASSIGN(Segments segments, Segments::Locate(file, segment_base, root->segments()));
  return ProgramFile{root, tables, std::move(segments)};
}

}  // namespace

bool IsProgram(Bytes file) { return HasMark(file, kIdentifierAt, wire::ProgramIdentifier()); }
bool IsBundle(Bytes file) { return HasMark(file, kIdentifierAt, wire::bpte::BundleIdentifier()); }
bool IsArchive(Bytes file) { return HasMark(file, kIdentifierAt, wire::ptd::ArchiveIdentifier()); }

Error Budget::Spend(size_t items) {
  if (items > left_) return BadModel("the file repeats its parts out of all proportion to its size");
  left_ -= items;
  return {};
}

Expected<Segments> Segments::Locate(Bytes file, uint64_t base, const List* list) {
  uint64_t end = 0;
  for (const wire::Segment* segment : Items(list)) {
    if (segment->size() > 0) end = std::max(end, ClampedSum(ClampedSum(base, segment->offset()), segment->size()));
  }
  if (end > 0 && base == 0) return BadModel("the file is damaged: no header says where its segments are");
  PREHEAT_TRY(RequireBytes(file, end));
  Segments located;
  for (const wire::Segment* segment : Items(list)) {
    located.segments_.push_back(file.subspan(segment->size() > 0 ? base + segment->offset() : 0, segment->size()));
  }
  return located;
}

Expected<Bytes> Segments::Get(uint32_t index, uint64_t offset) const {
  if (index >= segments_.size()) return BadModel("there is no segment {}", index);
  const Bytes segment = segments_[index];
  if (offset > segment.size()) {
    return BadModel("offset {} is outside segment {}, of {} bytes", offset, index, segment.size());
  }
  return segment.subspan(offset, segment.size() - offset);
}

Expected<ProgramFile> OpenProgram(Bytes file) {
  if (!IsBundle(file)) return OpenBareProgram(file);
  const AlignedBytes tables(file);
  PREHEAT_ASSIGN(const wire::bpte::Bundle* bundle, OpenBundle(tables));
  const Bytes program = tables.InFile(bundle->program());
  Expected<ProgramFile> opened = IsProgram(program) ? OpenBareProgram(program) : RefuseForeignFile(program, "a .pte");
  return opened.ok() ? opened : opened.error().In("the bundled program");
}

Expected<ArchiveFile> OpenArchive(Bytes file) {
  if (!IsArchive(file)) return RefuseForeignFile(file, "a .ptd data file");
  PREHEAT_TRY(CheckHeader(file, 4).error());
  if (!HasMark(file, kHeaderAt, "FH01")) return BadModel("the file is damaged: it lacks the header of a .ptd");
  const uint64_t flatbuffer_end = ClampedSum(HeaderField(file, 0), HeaderField(file, 1));
  const uint64_t segment_base = HeaderField(file, 2);
  const uint64_t segments_end = HeaderField(file, 3) > 0 ? ClampedSum(segment_base, HeaderField(file, 3)) : 0;
  PREHEAT_TRY(RequireBytes(file, std::max(flatbuffer_end, segments_end)));
  const AlignedBytes flatbuffer(file.subspan(0, flatbuffer_end));

  // Only the legacy root table has a fourth field, which lists its segments.
  const Expected<const wire::ptd::LegacyArchive*> legacy = Verify<wire::ptd::LegacyArchive>(flatbuffer);
  if (legacy.ok() && (*legacy)->segments() != nullptr) {
    PREHEAT_ASSIGN(Segments segments, Segments::Locate(file, segment_base, (*legacy)->segments()));
    return ArchiveFile{(*legacy)->entries(), (*legacy)->tensors(), flatbuffer, std::move(segments)};
  }
  PREHEAT_ASSIGN(const wire::ptd::Archive* root, Verify<wire::ptd::Archive>(flatbuffer));
  if (root->version() != 0) return Unsupported("version {} of the .ptd format is not supported", root->version());
  PREHEAT_ASSIGN(Segments segments, Segments::Locate(file, segment_base, root->segments()));
  return ArchiveFile{root->entries(), nullptr, flatbuffer, std::move(segments)};
}

Expected<const wire::bpte::Bundle*> OpenBundle(const AlignedBytes& file) {
  PREHEAT_ASSIGN(const wire::bpte::Bundle* root, Verify<wire::bpte::Bundle>(file));
  if (root->version() != 2) return Unsupported("version {} of the .bpte format is not supported", root->version());
  return root;
}

Expected<TensorType> DecodeType(int8_t scalar_type, const flatbuffers::Vector<int32_t>* sizes,
                                const flatbuffers::Vector<uint8_t>* dim_order) {
  TensorType type;
  type.dtype = DTypeOfScalarType(scalar_type);
  if (type.dtype == DType::kNone) {
    constexpr std::pair<int8_t, const char*> kNames[] = {
        {16, "quint4x2"},      {17, "quint2x4"},        {22, "bits16"},          {23, "float8_e5m2"},
        {24, "float8_e4m3fn"}, {25, "float8_e5m2fnuz"}, {26, "float8_e4m3fnuz"},
    };
    for (const auto& [number, name] : kNames) {
      if (number == scalar_type) return Unsupported("dtype {}", name);
    }
    return Unsupported("dtype number {}", scalar_type);
  }
  const size_t rank = Items(sizes).size();
  if (rank > kMaxRank) return Unsupported("a tensor of more than {} axes", kMaxRank);
  if (Items(dim_order).size() > 0 && dim_order->size() != rank) {
    return BadModel("a tensor has {} axes, but a dim order of {}", rank, dim_order->size());
  }
  type.rank = static_cast<int>(rank);
  std::copy(Items(sizes).begin(), Items(sizes).end(), type.sizes);
  std::copy(Items(dim_order).begin(), Items(dim_order).end(), type.dim_order);
  if (!type.IsValid()) return BadModel("a tensor of sizes {} has an impossible size or dim order", type.shape());
  return type;
}

}  // namespace preheat::pte
