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

// Which of a Plan's states a payload holds. The first release wrote none of those that are marked as added.
enum class Held : uint8_t { kAll, kOriginal };

bool Holds(Held held, const plan::StateEntry& entry) { return held == Held::kAll || !entry.is_added(); }

size_t PayloadBytes(const Plan& plan, Held held) {
  size_t bytes = 0;
  for (const plan::StateEntry* entry : *plan.tables().states()) {
    if (Holds(held, *entry)) bytes += ReadType(*entry->type()).ByteSize();
  }
  return bytes;
}

// Returns the hash in a snapshot's header, which is 0 if the snapshot holds no state.
uint64_t ModelHash(const Plan& plan, Held held) {
  for (const plan::StateEntry* entry : *plan.tables().states()) {
    if (Holds(held, *entry)) return plan.tables().model_hash();
  }
  return 0;
}

// Calls visit(live, stored) with each held state tensor's place in the state block and in the payload. The payload
// holds the tensors in row-major order, without gaps.
template <typename Visit>
void ForEachState(const Plan& plan, Held held, const std::byte* state, const std::byte* payload, Visit visit) {
  for (const plan::StateEntry* entry : *plan.tables().states()) {
    if (!Holds(held, *entry)) continue;
    const TensorType type = ReadType(*entry->type());
    visit(LocalTensor(type, const_cast<std::byte*>(state) + entry->offset()),
          LocalTensor(TensorType::Of(type.dtype, type.shape()), const_cast<std::byte*>(payload)));
    payload += type.ByteSize();
  }
}

}  // namespace

size_t SnapshotBytes(const Plan& plan) { return sizeof(Header) + PayloadBytes(plan, Held::kAll); }

Error WriteSnapshot(const Plan& plan, const std::byte* state, Span<std::byte> snapshot) {
  const size_t bytes = SnapshotBytes(plan);
  if (snapshot.size() < bytes) return {Code::kOutOfMemory, "a snapshot needs {} bytes, not {}", bytes, snapshot.size()};
  const Bytes payload = snapshot.subspan(sizeof(Header), bytes - sizeof(Header));
  ForEachState(plan, Held::kAll, state, payload.data(),
               [](const Tensor& live, const Tensor& stored) { CopyElements(live, stored); });
  Header header{{}, kVersion, ModelHash(plan, Held::kAll), payload.size(), Digest().Add(payload).value()};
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
  const auto fits = [&](Held held) {
    return header.model_hash == ModelHash(plan, held) && header.payload_bytes == PayloadBytes(plan, held);
  };
  const Held held = fits(Held::kAll) ? Held::kAll : Held::kOriginal;
  if (!fits(held)) return BadArgument("the snapshot is of another model");
  const size_t bytes = sizeof(header) + PayloadBytes(plan, held);
  if (snapshot.size() < bytes)
    return BadArgument("the snapshot is cut short: it has {} of {} bytes", snapshot.size(), bytes);
  const Bytes payload = snapshot.subspan(sizeof(header), bytes - sizeof(header));
  if (Digest().Add(payload).value() != header.payload_checksum)
    return BadArgument("the snapshot is damaged: its checksum is wrong");
  if (held != Held::kAll) plan.InitializeState(state);
  ForEachState(plan, held, state, payload.data(),
               [](const Tensor& live, const Tensor& stored) { CopyElements(stored, live); });
  return {};
}

}  // namespace preheat
