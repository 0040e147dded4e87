#include "prepare/import/xnnpack/payload.h"

#include <cstring>

namespace preheat {
namespace {

constexpr size_t kHeaderBytes = 30;

template <typename Field>
uint64_t FieldAt(Bytes header, size_t offset) {
  Field field;
  std::memcpy(&field, header.data() + offset, sizeof(field));
  return field;
}

Expected<Bytes> Part(Bytes whole, uint64_t offset, uint64_t size, const char* name) {
  if (size == 0) return Bytes();
  if (offset <= whole.size() && size <= whole.size() - offset) return whole.subspan(offset, size);
  return BadModel("{} takes {} bytes from byte {} on, but there are only {}", name, size, offset, whole.size());
}

}  // namespace

Expected<XnnpackPayload> XnnpackPayload::Open(Bytes payload) {
  XnnpackPayload opened;
  Bytes bytes = payload;
  opened.has_header_ = payload.size() >= kHeaderBytes && std::memcmp(payload.data() + 4, "XH00", 4) == 0;
  if (opened.has_header_) {
    PREHEAT_ASSIGN(bytes, Part(payload, FieldAt<uint32_t>(payload, 10), FieldAt<uint32_t>(payload, 14),
                               "the XNNPACK payload's graph"));
    PREHEAT_ASSIGN(opened.constant_area_, Part(payload, FieldAt<uint32_t>(payload, 18), FieldAt<uint64_t>(payload, 22),
                                               "the XNNPACK payload's constant area"));
  }
  if (bytes.size() < 8 || bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return BadModel("an XNNPACK graph cannot have {} bytes", bytes.size());
  }
  const std::string_view identifier(reinterpret_cast<const char*>(bytes.data()) + 4, 4);
  if (identifier != "XN00" && identifier != "XN01") {
    const Code code = identifier.substr(0, 2) == "XN" ? Code::kUnsupported : Code::kInvalidModel;
    return Error(code, "the XNNPACK graph has the identifier {}, not XN00 or XN01", Quote(identifier));
  }
  opened.flatbuffer_ = AlignedBytes(bytes);
  flatbuffers::Verifier verifier(opened.flatbuffer_.data(), bytes.size());
  if (!xnn::VerifyGraphBuffer(verifier)) return BadModel("the XNNPACK graph is damaged");
  return opened;
}

Expected<Bytes> XnnpackPayload::Constant(uint32_t index, const DataFinder& find_data) const {
  const auto* inline_constants = graph().inline_constants();
  const auto* constants = graph().constants();
  const size_t count = has_header_ ? flatbuffers::VectorLength(constants) : flatbuffers::VectorLength(inline_constants);
  if (index >= count) return BadModel("there is no constant {} among {}", index, count);
  if (!has_header_) return BytesOf(inline_constants->Get(index)->bytes());
  const xnn::Constant& constant = *constants->Get(index);
  if (constant.key() != nullptr && constant.key()->size() > 0) return find_data(constant.key()->string_view());
  return Part(constant_area_, constant.offset(), constant.size(), "a constant");
}

}  // namespace preheat
