#include "api/snapshot.h"

#include <cstring>

#include "kernels/common/elements.h"
#include "kernels/common/local_tensor.h"
#include "support/digest.h"

namespace preheat {
namespace {

constexpr char kMagic[8] = {'P', 'R', 'E', 'S', 'T', 'A', 'T', 'E'};
constexpr uint64_t kVersion = 1;

struct Header {
  char magic[8];
  uint64_t version;
  uint64_t model_hash;
  uint64_t payload_bytes;
  uint64_t payload_checksum;
};

// Calls visit(live, stored) with each state tensor's place in the state block and in the payload. The payload holds
// the tensors in row-major order, without gaps.
template <typename Visit>
void ForEachState(const Plan& plan, const std::byte* state, const std::byte* payload, Visit visit) {
  for (const plan::StateEntry* entry : *plan.tables().states()) {
    const TensorType type = ReadType(*entry->type());
    visit(LocalTensor(type, const_cast<std::byte*>(state) + entry->offset()),
          LocalTensor(TensorType::Of(type.dtype, type.shape()), const_cast<std::byte*>(payload)));
    payload += type.ByteSize();
  }
}

}  // namespace

size_t SnapshotBytes(const Plan& plan) {
  size_t bytes = sizeof(Header);
  for (const plan::StateEntry* entry : *plan.tables().states()) bytes += ReadType(*entry->type()).ByteSize();
  return bytes;
}

Error WriteSnapshot(const Plan& plan, const std::byte* state, Span<std::byte> snapshot) {
  const size_t bytes = SnapshotBytes(plan);
  if (snapshot.size() < bytes) return {Code::kOutOfMemory, "a snapshot needs {} bytes, not {}", bytes, snapshot.size()};
  const Bytes payload = snapshot.subspan(sizeof(Header), bytes - sizeof(Header));
  ForEachState(plan, state, payload.data(),
               [](const Tensor& live, const Tensor& stored) { CopyElements(live, stored); });
  Header header{{}, kVersion, plan.tables().model_hash(), payload.size(), Digest().Add(payload).value()};
  std::memcpy(header.magic, kMagic, sizeof(kMagic));
  std::memcpy(snapshot.data(), &header, sizeof(header));
  return {};
}

Error ReadSnapshot(const Plan& plan, Bytes snapshot, std::byte* state) {
  Header header{};
  if (snapshot.size() >= sizeof(header)) std::memcpy(&header, snapshot.data(), sizeof(header));
  if (std::memcmp(header.magic, kMagic, sizeof(kMagic)) != 0) return BadArgument("this is not a state snapshot");
  if (header.version != kVersion) {
    return Unsupported("the snapshot has format version {}, but this release reads up to {}", header.version, kVersion);
  }
  const size_t bytes = SnapshotBytes(plan);
  if (header.model_hash != plan.tables().model_hash() || header.payload_bytes != bytes - sizeof(header)) {
    return BadArgument("the snapshot is of another model");
  }
  if (snapshot.size() < bytes)
    return BadArgument("the snapshot is cut short: it has {} of {} bytes", snapshot.size(), bytes);
  const Bytes payload = snapshot.subspan(sizeof(header), bytes - sizeof(header));
  if (Digest().Add(payload).value() != header.payload_checksum)
    return BadArgument("the snapshot is damaged: its checksum is wrong");
  ForEachState(plan, state, payload.data(),
               [](const Tensor& live, const Tensor& stored) { CopyElements(stored, live); });
  return {};
}

}  // namespace preheat
